import json

import pytest

from tests.graph.sample import Sample


def sample(routes, files):
    lines = "".join(f"app.{each.split()[0].lower()}('{each.split()[1]}', () => {{}});" for each in routes)
    server = f"const app = require('express')(); {lines}"
    web = {f"web/{name}": text for name, text in files.items()}
    return Sample({"api/package.json": "{}", "api/server.js": server, "web/package.json": "{}", **web})


def test_the_caller_is_the_file_that_chooses_the_address():
    found = sample(
        ["GET /api/maps", "GET /api/owls", "GET /api/cats", "DELETE /api/cats/:id", "GET /api/dogs", "GET /api/own"],
        {
            "src/urls.js": "export const URLS = { maps: '/api/maps' }",
            "src/mixin.js": "export default { created() { fetch(this.url) } }",
            "src/views/Owls.vue": """
                <script>
                import mixin from '../mixin'
                import { URLS } from '../urls'
                export default {
                  mixins: [mixin], data: () => ({ url: '/api/owls' }),
                  mounted() { fetch(URLS.maps); fetch('/api/own') }
                }
                </script>
            """,
            "src/base.ts": """
                export class Base {
                  constructor(protected name: string) {}
                  all() { return fetch(`/api/${this.name}`) }
                  drop(id) { return fetch(`/api/${this.name}/${id}`, { method: 'DELETE' }) }
                }
                export const crud = (name) => ({ all: () => fetch(`/api/${name}`) })
            """,
            "src/cats.ts": "import {Base} from './base'; class Cats extends Base { constructor() { super('cats') } }",
            "src/dogs.ts": "import {crud} from './base'; export default crud('dogs')",
        },
    )
    assert {route: found.callers(route) for route in found.routes} == {
        "GET /api/maps": "Owls.vue",
        "GET /api/owls": "Owls.vue",
        "GET /api/own": "Owls.vue",
        "GET /api/cats": "cats.ts",
        "DELETE /api/cats/{id}": "cats.ts",
        "GET /api/dogs": "dogs.ts",
    }


def test_an_address_may_come_from_a_computed_value_a_ref_a_helper_on_the_client_or_an_uploaders_settings():
    page = """
        <template><a :href="download">x</a></template>
        <script>
        import { ref } from 'vue'
        import axios from 'axios'
        const http = axios.create()
        http.whole = (path) => '/api' + path
        const kept = ref('/api/kept')
        export default {
          computed: { download() { return '/api/export?id=' + this.id } },
          mounted() { http.get(http.whole('/helped')); http.get(kept.value); new Editor({upload: {url: '/api/image'}}) }
        }
        </script>
    """
    found = sample(["GET /api/export", "GET /api/helped", "GET /api/kept", "POST /api/image"], {"src/A.vue": page})
    assert [found.callers(route) for route in found.routes] == ["A.vue"] * 4


def test_an_address_may_come_from_a_function_in_a_template_or_a_field_or_from_a_table_of_endpoints():
    found = sample(
        ["GET /api/photos/:id", "POST /api/login", "PUT /api/cats/:id"],
        {
            "src/A.vue": """
                <template><img :src="photoOf(item)"></template>
                <script setup>const photoOf = (item) => `/api/photos/${item.id}`</script>
            """,
            "src/auth.js": "export default { login: { url: '/api/login', method: 'post' } }",
            "src/cats.ts": """
                abstract class Base { abstract item(id): string; save(id) { return this.http.put(this.item(id)) } }
                const one = (id) => `/api/cats/${id}`
                class Cats extends Base { item = one }
            """,
        },
    )
    assert [found.callers(route) for route in found.routes] == ["cats.ts", "auth.js", "A.vue"]


def test_a_dispatch_reaches_the_action_of_its_own_module_with_its_payload():
    def page(action):
        return f"<script>export default {{ mounted() {{ this.$store.dispatch({action}) }} }}</script>"

    found = sample(
        ["POST /api/users/:id/follow", "POST /api/users/:id/block", "POST /api/teams"],
        {
            "build/webpack.base.conf.js": "module.exports = { resolve: { alias: { '@v': resolve('src/screens') } } }",
            "src/a.js": "export default { actions: { save: (_, p) => axios.post(`/api/users/${p.id}/${p.how}`) } }",
            "src/b.js": "export default { actions: { save: debounce(() => axios.post('/api/teams'), 5) } }",
            "src/all.js": "import a from './a'; import b from './b'; new Store({ modules: { user: a, team: b } })",
            "src/screens/User.vue": page("'user/save', { id: this.id, how: 'follow' }"),
            "src/screens/Team.vue": page("'team/save'"),
            "src/router.js": """
                export default [
                  { path: '/u', component: () => import('@v/User.vue') },
                  { path: '/t', component: () => import('@v/Team.vue') },
                ]
            """,
        },
    )
    assert found.pages("POST /api/teams") == "Team.vue"
    assert found.pages("POST /api/users/{id}/follow") == "User.vue"
    assert found.pages("POST /api/users/{id}/block") == ""


def test_what_a_client_asks_for_itself_belongs_to_no_page():
    found = sample(
        ["GET /api/feed", "PUT /api/tokens"],
        {
            "src/client.js": """
                export async function request(url) {
                  if ((await fetch(url)).status === 401) await fetch('/api/tokens', { method: 'PUT' })
                }
            """,
            "src/Feed.jsx": "import {request} from './client'; export default function Feed() { request('/api/feed') }",
            "src/main.jsx": """
                createBrowserRouter([{ path: '/', lazy: async () => {
                  const { default: Feed } = await import('./Feed')
                  return { element: <Private Component={Feed} /> }
                } }])
            """,
        },
    )
    assert found.pages("GET /api/feed") == "Feed.jsx"
    assert (found.callers("PUT /api/tokens"), found.pages("PUT /api/tokens")) == ("client.js", "")


def test_a_query_without_a_function_fetches_its_key():
    files = {
        "src/a.js": "useQuery({ queryKey: ['/api/cats', id] })",
        "src/b.js": "useQuery({ queryKey: ['cats', id] })",
    }
    assert sample(["GET /api/cats/:id"], files).callers("GET /api/cats/{id}") == "a.js"


def test_the_caller_of_a_plain_constant_is_the_file_that_sends_it():
    files = {
        "src/urls.js": "export const WAIT = 5, CATS = '/api/cats', OWLS = '/api' + '/owls'",
        "src/pets.js": "import { CATS, OWLS } from './urls'; export const all = (id) => fetch(CATS) + fetch(OWLS)",
    }
    found = sample(["GET /api/cats", "GET /api/owls"], files)
    assert [found.callers(route) for route in found.routes] == ["pets.js"] * 2


def test_an_empty_id_does_not_make_its_giver_the_caller():
    files = {
        "src/api.js": "export const rename = (url) => axios.patch('/api/cats/' + url + '/name')",
        "src/form.js": "import { rename } from './api'; const form = { id: '' }; rename(form.id)",
    }
    assert sample(["PATCH /api/cats/:id/name"], files).callers("PATCH /api/cats/{id}/name") == "api.js"


def test_a_lazy_page_may_be_a_named_export():
    files = {
        "src/Cats.jsx": "export function Cats() { fetch('/api/cats') }; export function Owls() { fetch('/api/owls') }",
        "src/App.jsx": """
            import { lazy } from 'react'
            const Cats = lazy(() => import('./Cats').then((loaded) => ({ default: loaded.Cats })))
            export default function App() { return <Route path="/cats" element={<Guard><Cats /></Guard>} /> }
        """,
    }
    found = sample(["GET /api/cats", "GET /api/owls"], files)
    assert [found.pages(route) for route in found.routes] == ["Cats.jsx", ""]


def test_an_action_of_a_zustand_store_reaches_those_that_it_gets():
    files = {
        "src/store.js": """
            import { create } from 'zustand'
            import { persist } from 'zustand/middleware'
            export const usePets = create()(persist((set, get) => ({
              start: () => get().cats(), cats: () => fetch('/api/cats'), owls: () => fetch('/api/owls'),
            })))
        """,
        "src/Home.jsx": "import { usePets } from './store'; export default function Home() { usePets().start() }",
        "src/main.jsx": "import Home from './Home'; createBrowserRouter([{ path: '/', element: <Home /> }])",
    }
    found = sample(["GET /api/cats", "GET /api/owls"], files)
    assert [found.pages(route) for route in found.routes] == ["Home.jsx", ""]


def test_a_page_reaches_the_handlers_in_its_data():
    files = {
        "src/Cats.vue": """
            <script>export default { data() {
              return { table: { url: '/api/cats', onNew: (row) => this.$axios.post(this.table.url, row) } }
            } }</script>
        """,
        "src/router.js": "import Cats from './Cats.vue'; export default [{ path: '/cats', component: Cats }]",
    }
    assert sample(["POST /api/cats"], files).pages("POST /api/cats") == "Cats.vue"


@pytest.mark.parametrize(
    ("library", "file", "address"),
    [
        ("next", "pages/index.tsx", "/"),
        ("next", "pages/orders/index.tsx", "/orders"),
        ("next", "app/page.tsx", "/"),
        ("next", "app/(shop)/page.tsx", "/"),
        ("next", "app/(shop)/orders/[order-id]/page.tsx", "/orders/:order"),
        ("next", "app/help/[...slug]/page.tsx", "/help/*slug"),
        ("nuxt", "pages/index.vue", "/"),
        ("@generouted/react-router", "src/pages/index.tsx", "/"),
    ],
)
def test_a_file_route_has_the_address_that_its_place_gives(library, file, address):
    found = Sample({"package.json": json.dumps({"dependencies": {library: "1"}}), file: ""})
    assert [page.paths for page in found.map.pages] == [[address]]
