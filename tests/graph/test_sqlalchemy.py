from textwrap import dedent, indent

import pytest

from tests.graph.sample import Sample

MODELS = """
    from sqlalchemy import Column, ForeignKey, Table, event
    from sqlalchemy.ext.associationproxy import association_proxy
    from sqlalchemy.ext.hybrid import hybrid_property
    from sqlalchemy.orm import DeclarativeBase, Mapped, declared_attr, mapped_column, relationship
    class Base(DeclarativeBase): pass
    labels = Table("labels", Base.metadata)
    class Farm(Base):
        __tablename__ = "farm"
        id = Column()
        def delete(self): session.get(Tag, 1)
    class OnFarm:
        @declared_attr
        def farm_id(cls): return Column(ForeignKey("farm.id"))
        @declared_attr
        def farm(cls): return relationship("Farm")
    class Tag(Base):
        __tablename__ = "tag"
        name = Column()
    class Hive(OnFarm, Base):
        __tablename__ = "hive"
        id: Mapped[int] = mapped_column()
        notes: Mapped[dict] = mapped_column()
        bees: Mapped[list["Bee"]] = relationship()
        tags: Mapped["list[Tag]"] = relationship(secondary=lambda: labels)
        tag_names = association_proxy("tags", "name")
        @hybrid_property
        def size(self): return len(self.bees)
    class Bee(Base):
        __tablename__ = "bee"
        hive_id = Column(ForeignKey(Hive.id))
    class Queen(Bee):
        __tablename__ = "queen"
    class Drone(Bee):
        __tablename__ = "drone"
        __mapper_args__ = {"polymorphic_identity": "drone"}
    class Alarm(Base):
        __tablename__ = "alarm"
    @event.listens_for(Tag, "after_insert")
    def added(mapper, connection, tag): connection.execute(Alarm.__table__.insert())
"""
SERVICES = """
    from typing import Generic, Protocol, TypeVar
    from pydantic import BaseModel
    from sqlalchemy import select
    from app import models
    T = TypeVar("T", bound=models.Base)
    class Farm(BaseModel):
        id: int
    class HiveOut(BaseModel):
        farm: Farm | None
    class Page(BaseModel):
        rows: list[HiveOut]
    class Reply(BaseModel, Generic[T]):
        data: T
    class Store(Generic[T]):
        def __init__(self, model: type[T], session): self.model, self.session = model, session
        async def one(self) -> T | None: return (await self.session.execute(select(self.model))).scalars().first()
        async def drop(self): await self.session.delete(await self.one())
    class Finder(Protocol):
        def one(self): ...
    class Work:
        def __enter__(self):
            self.hives = Store(models.Hive, make_session())
            return self
    def show(db, full: bool = False, owner=None, kind="plain"):
        if full and db: db.query(models.Bee).all()
        if owner is not None: db.query(models.Farm).all()
        if kind in ("tagged", "both"): db.query(models.Tag).all()
    def find_or_add(db):
        try:
            return db.query(models.Farm).one()
        except LookupError:
            db.add(models.Farm())
    class Reflecting(Generic[T]):
        def all(self, db): return db.query(model_of(self)).all()
    class Farms(Reflecting[models.Farm]): pass
    class Tags:
        def all(self): return session.query(models.Tag).all()
    @inject
    def injected(tags: Tags = None): return tags.all()
    def get_current_farm(farm_id, db): return db.get(models.Farm, farm_id)
    def get_current_user(db): return db.get(models.Tag, 1)
    def drop(db, row): db.delete(row)
    def search(db, name): return db.query(registry[name]).all()
"""


def tables(body, parameters="", options=""):
    main = f"""
        from typing import Annotated
        from fastapi import BackgroundTasks, Depends, FastAPI
        from sqlalchemy import delete, exists, func, insert, select, update
        from sqlalchemy.orm import Session, noload, selectinload
        from app import models, services
        from app.models import *
        app = FastAPI()
        def tags(): return services.Store(Tag, make_session())
        @app.post("/", {options})
        async def handle(db: Session, {parameters}):
    """
    main = dedent(main) + indent(body, "    ")
    return Sample({"app/models.py": MODELS, "app/services.py": SERVICES, "main.py": main}).tables("POST /")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("db.get(Hive, 1).farm", "farm hive"),
        ("db.get(Hive, 1).size", "bee hive"),
        ("db.get(Hive, 1).tag_names", "hive labels tag"),
        ("db.scalars(select(Hive).options(selectinload(Hive.bees), noload(Hive.tags)))", "bee hive"),
        ("db.scalars(select(Hive).where(Hive.tags.any()))", "hive labels tag"),
        ("db.scalar(select(func.count(Hive.id)))", "hive"),
        ("if not db.scalar(select(func.count(Farm.id))): db.add(Farm())", "farm > farm"),
        ("if not db.query(exists().where(Farm.id == 1)).scalar(): db.add(Farm())", "farm > farm"),
        ("for key, each in {h.id: h for h in db.query(Hive)}.items(): each.farm", "farm hive"),
        ("list(map(lambda each: each.farm, db.query(Hive).all()))", "farm hive"),
        ("query = db.query(Farm).filter_by(id=1)\nquery.delete()", "> farm"),
        ("for each in db.query(Farm): db.delete(each)", "farm > farm"),
        ("services.Farms().all(db)", "farm"),
        ("await services.injected()", "tag"),
        ("db.get(Hive, 1).notes.update(a=1)", "hive > hive"),
        ("db.query(Drone).all()", "bee"),
        ("db.query(Queen).all()", "bee queen"),
        ("db.query(getattr(models, 'Farm')).all()", "farm"),
        ("services.search(db, 'Farm')", "farm"),
        ("services.search(db, unknown)", "?"),
        ("db.execute(select(labels).where(labels.c.id == 1))", "labels"),
        ("db.execute(labels.delete().where(labels.c.id == 1))", "> labels"),
        ("db.execute(update(Hive).where(Hive.id == 1).values(id=2))", "> hive"),
        ("db.query(Hive).filter(Hive.id == 1).update({Hive.id: 2})", "> hive"),
        ("db.get(Hive, 1).notes['a'] = 1", "hive > hive"),
        ("db.get(Hive, 1).bees = []", "hive > bee"),
        ("db.add(Hive(tags=chosen))", "> hive labels"),
        ("db.add_all([Bee() for each in wanted])", "> bee"),
        ("rows = []\nfor each in wanted: rows.append(Bee())\ndb.bulk_save_objects(rows)", "> bee"),
        ("db.add(Tag())", "> tag ~ alarm"),
        ("await services.Store(Hive, db).drop()", "hive > bee hive labels"),
        ("with services.Work() as work: await work.hives.one()", "hive"),
        ("services.find_or_add(db)", "farm > farm"),
    ],
)
def test_queries_and_changes_touch_their_tables(body, expected):
    assert tables(body) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("kind='plain'", ""),
        ("full=True, kind='plain'", "bee"),
        ("owner=someone, kind='plain'", "farm"),
        ("kind='tagged'", "tag"),
        ("kind=asked or 'plain'", "tag"),
        ("**asked", "bee farm tag"),
        ("*asked", "bee farm tag"),
    ],
)
def test_only_arguments_written_in_the_call_rule_branches_out(arguments, expected):
    assert tables(f"services.show(db, {arguments})") == expected


def test_a_dependency_gives_what_its_provider_made():
    assert tables("await store.one()", "store: services.Finder = Depends(tags)") == "tag"
    assert tables("await store.one()", "store: Annotated[services.Store, Depends(tags)]") == "tag"
    assert tables("await store.one()", "store=Depends(tags)") == "tag"


def test_a_dependency_that_fetches_what_the_path_names_is_not_indirect():
    assert tables("pass", "a=Depends(services.get_current_farm), b=Depends(services.get_current_user)") == "farm ~ tag"


def test_a_background_task_is_given_its_arguments():
    assert tables("tasks.add_task(services.drop, db, db.get(Farm, 1))", "tasks: BackgroundTasks") == "farm > farm"


@pytest.mark.parametrize(
    ("body", "model"),
    [
        ("return db.query(Hive).all()", "list[services.HiveOut]"),
        ("return {'rows': db.query(Hive).all()}", "services.Page"),
        ("return services.Page(rows=db.query(Hive).all())", "None"),
        ("return [services.HiveOut.model_validate(each) for each in db.query(Hive)]", "None"),
        ("return wrap(db.query(Hive).all())", "services.Reply[list[services.HiveOut]]"),
    ],
)
def test_a_schema_reads_the_relations_that_it_has_fields_for(body, model):
    assert tables(body, options=f"response_model={model}") == "farm hive"


FLASK = """
    from functools import wraps
    from flask import Flask, g
    from flask_marshmallow import Marshmallow
    from flask_restx import Api, Resource, fields
    from flask_sqlalchemy import SQLAlchemy
    app = Flask(__name__)
    db, ma, api = SQLAlchemy(app), Marshmallow(app), Api(app=app, prefix="/v1")
    class Owner(db.Model):
        name = db.Column()
        pets = db.relationship("Pet")
    class Pet(db.Model):
        name = db.Column()
        owner_id = db.Column(db.ForeignKey("owner.id"))
    class PetSchema(ma.SQLAlchemyAutoSchema):
        class Meta:
            model = Pet
            load_instance = True

    def token_required(view):
        @wraps(view)
        def checked(*args, **kwargs):
            g.owner = owner = Owner.query.first()
            return view(owner, *args, **kwargs)
        return checked
    def with_pet(strict=True):
        def decorate(view):
            def found(owner, id): return view(owner, Pet.query.get(id))
            return found
        return decorate

    @app.put("/me")
    @token_required
    def rename(me): me.name = "x"
    @app.get("/mine")
    @token_required
    def mine(_): return g.owner.pets
    @app.delete("/pets/<id>")
    @token_required
    @with_pet()
    def remove(me, pet): db.session.delete(pet)
    @app.post("/pets")
    def adopt(): db.session.add(PetSchema().load(given))
    @app.put("/pets")
    def change(): PetSchema().load(given, instance=Pet.query.first())
    @app.route("/both", methods=["GET", "PUT", "DELETE"])
    @token_required
    def both(me):
        if request.method == "PUT" and me:
            me.name = "x"
        elif request.method in ("DELETE",):
            Pet.query.delete()
    @app.route("/form", methods=["GET", "POST"])
    def form(page=None):
        if Form().validate_on_submit():
            return db.session.add(Pet())
        if page: Owner.query.all()
    def old(): return Pet.query.all()
    app.route("/old")(old)

    shown = api.model("Owner", {"pets": fields.List(fields.Nested(api.model("Pet", {"name": fields.String})))})
    @api.route("/owners")
    class Owners(Resource):
        method_decorators = [token_required]
        def post(self, me): me.pets.append(Pet())
        @api.marshal_list_with(shown)
        def get(self, me): return Owner.query.all()
"""


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("PUT /me", "> owner"),
        ("GET /mine", "pet ~ owner"),
        ("DELETE /pets/{id}", "pet > pet ~ owner"),
        ("POST /pets", "> pet"),
        ("PUT /pets", "pet > pet"),
        ("GET /old", "pet"),
        ("GET /both", "~ owner"),
        ("PUT /both", "> owner"),
        ("DELETE /both", "> pet ~ owner"),
        ("GET /form", "owner"),
        ("POST /form", "owner > pet"),
        ("POST /v1/owners", "pet > pet ~ owner"),
        ("GET /v1/owners", "owner pet"),
    ],
)
def test_a_flask_view_gets_what_its_decorators_and_schemas_load(route, expected):
    assert Sample({"app.py": FLASK}).tables(route) == expected


def test_routers_that_are_imported_by_a_pattern_are_mounted():
    main = """
        import importlib
        from fastapi import FastAPI
        app = FastAPI()
        for name in found:
            app.include_router(importlib.import_module(f"shop.api.{name}").router, prefix="/api")
        @app.middleware("http")
        def count(request, then): pool.execute("update hits set n = n + 1")
    """
    router = "from fastapi import APIRouter\nrouter = APIRouter()\n@router.get('/{0}')\ndef {0}(): pass"
    sample = Sample({"main.py": main, "shop/api/a.py": router.format("a"), "shop/api/b.py": router.format("b")})
    assert {route: sample.tables(route) for route in sample.routes} == {"GET /api/a": "~ hits", "GET /api/b": "~ hits"}


def test_a_factory_mounts_what_it_imports_from_its_own_package_under_a_configured_prefix():
    factory = """
        from flask import Flask, send_from_directory
        def create_app():
            app = Flask(__name__)
            from shop import views
            app.register_blueprint(views.bp, url_prefix=app.config["PREFIX"] + "/v1")
            @app.get("/<path:path>")
            def front_end(path): return send_from_directory("dist", path)
    """
    views = "from flask import Blueprint\nbp = Blueprint('a', 'a')\n@bp.get('/a')\ndef a(): pass"
    files = {"shop/__init__.py": factory, "shop/views.py": views, "config.py": "class Config:\n    PREFIX = '/api'"}
    assert list(Sample(files).routes) == ["GET /api/v1/a"]


def test_a_projects_own_decorator_registers_routes():
    fast = """
        from fastapi import APIRouter
        router = APIRouter(prefix="/roms")
        def protected_route(method, path, **kwargs):
            def decorate(view): return method(path, **kwargs)(requires("scope")(view))
            return decorate
        @protected_route(router.put, "/{id}")
        def change(): pass
    """
    flask = """
        from flask import Flask
        class Group:
            def __init__(self, name): self.name, self.rules = name, []
            def route(self, rule, **options):
                def decorate(view):
                    self.rules.append((view, rule, options))
                    return view
                return decorate
        books, app = Group("books"), Flask(__name__)
        @books.route("/new", methods=["POST"])
        def add(): pass
        for view, rule, options in books.rules:
            app.add_url_rule("/" + books.name + rule, view.__name__, view, **options)
    """
    assert list(Sample({"fast.py": fast, "shelf.py": flask}).routes) == ["POST /books/new", "PUT /roms/{id}"]


def test_a_librarys_names_may_come_by_a_wildcard_and_a_prefix_by_a_default():
    main = """
        import os
        from fastapi import FastAPI, APIRouter
        from sqlalchemy import *
        link, router = Table("link"), APIRouter(prefix=(os.environ.get("PREFIX") or "/api").lower())
        @router.post("/a")
        def a(db): db.execute(insert(link))
    """
    assert Sample({"main.py": main}).tables("POST /api/a") == "> link"
