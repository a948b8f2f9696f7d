"""Calls that a framework makes for the project, and front-end functions that are defined but not used."""

import pytest

from tests.graph.sample import Sample

SQLALCHEMY = """
from sqlalchemy import Column, Integer
from sqlalchemy.orm import DeclarativeBase, Session
class Base(DeclarativeBase): pass
class User(Base):
    __tablename__ = "user"
    seen = Column(Integer)
db = Session()
"""


def test_flasks_current_user_is_loaded_by_a_loader_in_the_factory():
    text = """
from flask import Flask
from flask_login import LoginManager, current_user
app, logins = Flask("a"), LoginManager()
@app.put("/seen")
def seen(): current_user.seen = 1
@app.get("/me")
def me(): return current_user.seen
def create_app():
    @logins.user_loader
    def load(key): return db.get(User, key)
"""
    found = Sample({"app.py": SQLALCHEMY + text})
    assert (found.tables("PUT /seen"), found.tables("GET /me")) == ("> user", "~ user")


def test_a_fastapi_dependency_that_takes_a_token_is_indirect():
    text = """
from fastapi import Depends, FastAPI
app = FastAPI()
def member(token=Depends(bearer)): return db.get(User, token)
@app.get("/me")
def me(who=Depends(member)): pass
"""
    assert Sample({"app.py": SQLALCHEMY + text}).tables("GET /me") == "~ user"


SPRING = """
    import graphql.GraphQL;
    import java.util.List;
    import org.springframework.data.jpa.repository.JpaRepository;
    import com.baomidou.mybatisplus.extension.service.IService;
    @Entity class Review { @Id Long id; }
    @Entity class Item { @Id Long id; @OneToMany(mappedBy = "item") List<Review> reviews; }
    @Entity class Rule { @Id Long id; }
    class Note {}
    interface Summary { @Value("#{target.reviews.size()}") Integer getCount(); }
    interface Items extends JpaRepository<Item, Long> { List<Summary> findAllBy(); }
    interface Rules extends JpaRepository<Rule, Long> {}
    interface Notes extends IService<Note> {}
    class Voter implements AccessDecisionManager { Rules rules; public void decide() { rules.count(); } }
    @RestController class Api {
        Items items; Notes notes; GraphQL graph;
        void wire(Builder builder) { builder.dataFetcher("items", given -> items.count()); }
        @GetMapping("/summary") void summary() { items.findAllBy(); }
        @PostMapping("/graph") void graph(String query) { graph.execute(query); }
        @PutMapping("/note") void note(Note note) { notes.saveOrUpdate(note); }
    }
"""


@pytest.mark.parametrize(
    ("route", "expected"), [("GET /summary", "item review"), ("POST /graph", "item"), ("PUT /note", "note > note")]
)
def test_spring_runs_projections_fetchers_and_decision_managers(route, expected):
    assert Sample({"Api.java": SPRING}).tables(route) == f"{expected} ~ rule"


SERVER = "import express from 'express'; const app = express(); app.get('/a/x', f); app.get('/a/y', f)"


def test_a_page_reaches_only_the_actions_that_it_takes_and_a_layout_is_a_page():
    found = Sample(
        {
            "api/app.js": SERVER,
            "web/hook.jsx": """
                import { useCallback, useMemo } from 'react'
                export function useThings() {
                  const x = useCallback(() => fetch('/a/x'), []), y = useCallback(() => fetch('/a/y'), [])
                  return useMemo(() => [1, { x, y }], [x, y])
                }
            """,
            "web/Home.jsx": "import { useThings } from './hook'\n"
            "export default function Home() { const [, { x }] = useThings(); return <b onClick={x} /> }",
            "web/Layout.jsx": "export default function Layout() { fetch('/a/y') }",
            "web/App.jsx": "import Home from './Home'; import Layout from './Layout'\n"
            "export default function App() { return <Route path='/' element={<Layout><Home /></Layout>} /> }",
        }
    )
    assert (found.pages("GET /a/x"), found.pages("GET /a/y")) == ("Home.jsx", "Layout.jsx")


def test_an_id_that_may_be_empty_is_still_a_parameter():
    page = "const id = useQuery('id') ?? ''; fetch(`/a/${id}`)"
    found = Sample(
        {"api/app.js": SERVER + "; app.get('/a/:id', f)", "web/page.js": f"import {{ useQuery }} from 'a'; {page}"}
    )
    assert found.callers("GET /a/{id}") == "page.js"


def test_a_function_that_is_injected_and_called_makes_its_requests():
    head = "import { inject, provide } from 'vue'; import Home from './Home.vue'"
    found = Sample(
        {
            "api/app.js": SERVER,
            "web/main.js": head + "; provide('load', () => fetch('/a/x')); const to = [{ path: '/', component: Home }]",
            "web/Home.vue": "<script setup>import { inject } from 'vue'; const load = inject('load'); load()</script>",
        }
    )
    assert found.pages("GET /a/x") == "Home.vue"


def test_generouted_pages_are_found_by_where_they_lie():
    page = "export default function Page() { fetch('/a/x') }"
    files = {f"web/src/pages/{name}.tsx": page for name in ("home", "_layout", "_parts/list")}
    files["web/package.json"] = '{"dependencies": {"@generouted/react-router": "1"}}'
    assert Sample(files | {"api/app.js": SERVER}).pages("GET /a/x") == "_layout.tsx home.tsx"
