from tests.graph.conftest import route, tables
from tests.graph.sample import Sample

SQLMODEL = {
    "main.py": """
        from fastapi import APIRouter, FastAPI
        from sqlmodel import Field, Session, SQLModel, select

        class HeroBase(SQLModel):
            name: str
        class Hero(HeroBase, table=True):
            id: int
        class Power(SQLModel, table=True):
            hero_id: int = Field(foreign_key="hero.id", ondelete="CASCADE")

        class Store:
            def __init__(self, model): self.model = model
            def all(self, session): return session.exec(select(self.model)).all()
        heroes, powers = Store(Hero), Store(Power)

        inner, outer = APIRouter(prefix="/heroes"), APIRouter()
        @inner.get("/")
        def every(session: Session): return heroes.all(session)
        @inner.get("/powers")
        def others(session: Session): return powers.all(session)
        @inner.post("/")
        def create(session: Session, given: HeroBase): session.add(Hero.model_validate(given))
        @inner.delete("/")
        def clear(session: Session):
            for hero in heroes.all(session):
                session.delete(hero)

        def build():
            app = FastAPI()
            for router in [inner]:
                outer.include_router(router, prefix="/v2")
            app.include_router(outer, prefix="/api")
    """
}


async def test_fastapi_and_sqlmodel(mapped):
    async with mapped(SQLMODEL).open() as gateway:
        assert (await route(gateway, "GET /heroes/"))["path"] == "/api/v2/heroes/"
        assert await tables(gateway, "GET /api/v2/heroes/") == ("hero", "", "")
        assert await tables(gateway, "GET /api/v2/heroes/powers") == ("power", "", "")
        assert await tables(gateway, "POST /api/v2/heroes/") == ("", "hero", "")
        assert await tables(gateway, "DELETE /api/v2/heroes/") == ("hero", "hero power", "")


FLASK = {
    "blog/__init__.py": """
        from flask import Flask
        from flask_sqlalchemy import SQLAlchemy
        db = SQLAlchemy()
        def create_app():
            app = Flask(__name__)
            from .views import bp
            app.register_blueprint(bp, url_prefix="/blog")
    """,
    "blog/views.py": """
        import sqlite3
        from flask import Blueprint
        from flask.views import MethodView
        from . import db
        bp = Blueprint("posts", __name__, url_prefix="/replaced")

        class Author(db.Model):
            id = db.Column()
        class BlogPost(db.Model):
            title = db.Column()
            author = db.relationship("Author", backref="posts")

        from flask_login import LoginManager, current_user, login_required
        fans = db.Table("fans")
        class Reader(db.Model):
            name = db.Column()
            fans = db.relationship("Reader", secondary=fans)
        logins = LoginManager()
        @logins.user_loader
        def load(id): return db.session.scalar(Reader.select())

        @bp.put("/me")
        @login_required
        def rename():
            current_user.name = current_user.fans

        def members_only(view):
            def checked(): sqlite3.connect("x").execute("SELECT 1 FROM members WHERE id = ?", [1])
            return checked

        @bp.route("/<int:id>", methods=["GET", "PUT"])
        @members_only
        def post(id):
            BlogPost.query.get_or_404(id).title = "x"

        class Authors(MethodView):
            def get(self): return Author.query.first().posts
            def delete(self): Author.query.filter(Author.id == 1).delete()
        bp.add_url_rule("/authors", view_func=Authors.as_view("authors"))
    """,
}


async def test_flask(mapped):
    async with mapped(FLASK).open() as gateway:
        assert (await route(gateway, "PUT /blog/1"))["path"] == "/blog/{id}"
        assert await tables(gateway, "PUT /blog/1") == ("blog_post", "blog_post", "members")
        assert await tables(gateway, "PUT /blog/me") == ("fans reader", "reader", "")
        assert await tables(gateway, "GET /blog/authors") == ("author blog_post", "", "")
        assert await tables(gateway, "DELETE /blog/authors") == ("", "author", "")


DJANGO = {
    "site_/urls.py": 'from django.urls import include, path\nurlpatterns = [path("api/", include("books.urls"))]\n',
    "books/models.py": """
        from django.db import models
        from django.db.models.signals import post_save
        from django.dispatch import receiver
        class Author(models.Model):
            class Meta:
                db_table = "people"
        class Tag(models.Model): pass
        class Book(models.Model):
            author = models.ForeignKey("Author", on_delete=models.CASCADE)
            tags = models.ManyToManyField(Tag)
            def delete(self, soft=True):
                if soft:
                    return self.save()
                super().delete()
        class Event(models.Model): pass
        @receiver(post_save, sender=Book)
        def saved(**kwargs): Event.objects.create()
    """,
    "books/urls.py": """
        from django.urls import re_path
        from rest_framework import routers, serializers, viewsets
        from rest_framework.decorators import action
        from .models import Author, Book

        class Brief(serializers.ModelSerializer):
            class Meta:
                model = Book
                fields = ["id"]
        class Full(Brief):
            class Meta(Brief.Meta):
                fields = ["author", "tags"]
        class Books(viewsets.ModelViewSet):
            queryset = Book.objects.all()
            authentication_classes = []
            def get_serializer_class(self):
                if self.action == "list":
                    return Brief
                return Full
            @action(detail=False, methods=["post"])
            def purge(self, request): Author.objects.filter(id=1).delete()
        def search(request, word): return Book.objects.filter(author__name=word)

        router = routers.DefaultRouter()
        router.register("books", Books)
        urlpatterns = [re_path(r"^search/(?P<word>\\w+)$", search)] + router.urls
    """,
}


async def test_django(mapped):
    async with mapped(DJANGO).open() as gateway:
        assert await tables(gateway, "GET /api/books/") == ("books_book", "", "")
        assert await tables(gateway, "GET /api/books/1/") == ("books_book books_book_tags books_tag", "", "")
        created = ("books_book_tags books_tag people", "books_book books_book_tags", "books_event")
        assert await tables(gateway, "POST /api/books/") == created
        assert await tables(gateway, "POST /api/books/purge/") == ("", "books_book books_book_tags people", "")
        assert await tables(gateway, "DELETE /api/books/1/") == ("books_book", "books_book", "books_event")
        assert await tables(gateway, "GET /api/search/x") == ("books_book people", "", "")


SCHEMAS = {
    "app.py": """
        from flask import Flask, request
        from flask_smorest import Blueprint
        from flask_sqlalchemy import SQLAlchemy
        from marshmallow import Schema, fields, validates
        db, app, bp = SQLAlchemy(), Flask(__name__), Blueprint("a", "a")
        app.register_blueprint(bp)

        class Maker(db.Model): pass
        class Review(db.Model): pass
        class Ban(db.Model): pass
        class Part(db.Model):
            cents = db.Column()
            maker = db.relationship("Maker")
            reviews = db.relationship("Review")
            @property
            def price(self): return self.cents / 100
            @price.setter
            def price(self, value): self.cents = value * 100

        class MakerSchema(Schema):
            name = fields.String()
        class PartSchema(Schema):
            made_by = fields.Nested("MakerSchema", attribute="maker", dump_only=True)
            stars = fields.Method("count_stars")
            def count_stars(self, part): return len(part.reviews)
            @validates("name")
            def allowed(self, value): Ban.query.first()

        @bp.get("/full")
        @bp.response(200, PartSchema)
        def full(): return Part.query.first()
        @bp.get("/brief")
        def brief(): return PartSchema(exclude=["stars"]).dump(Part.query.first())
        @bp.post("/decorated")
        @bp.arguments(PartSchema)
        def decorated(given): return given
        @bp.post("/called")
        def called(): return PartSchema().load(request.json)
        @bp.get("/unknown")
        def unknown(): return PartSchema().dump(request.part)
        def page_of(schema):
            class Page(Schema):
                rows = fields.Nested(schema)
            return Page
        @bp.get("/paged")
        def paged(): return page_of(PartSchema)().dump({"rows": Part.query.all()})
        class Loading(Schema):
            class Meta:
                load_instance = True
        @bp.post("/instance")
        def instance(): return Loading().load(request.json)
        @bp.put("/price")
        def reprice(): Part.query.first().price = 3
    """
}


async def test_a_schema_validates_what_it_loads_and_reads_the_relations_that_it_dumps(mapped):
    async with mapped(SCHEMAS).open() as gateway:
        assert await tables(gateway, "GET /full") == ("maker part review", "", "")
        assert await tables(gateway, "GET /brief") == ("maker part", "", "")
        assert await tables(gateway, "POST /decorated") == ("ban", "", "")
        assert await tables(gateway, "POST /called") == ("ban", "", "")
        assert "what PartSchema dumps is not known" in (await route(gateway, "GET /unknown"))["unresolved"][0]
        assert "chosen at run time" in (await route(gateway, "GET /paged"))["unresolved"][0]
        assert "rows itself" in (await route(gateway, "POST /instance"))["unresolved"][0]


async def test_assigning_to_a_property_runs_its_setter(mapped):
    async with mapped(SCHEMAS).open() as gateway:
        assert await tables(gateway, "PUT /price") == ("part", "part", "")


FLASK_APP = "from flask import Flask\napp = Flask('a')\n"


def test_a_method_that_begins_with_the_letters_of_pass_is_not_abstract():
    text = """
class Store:
    def wipe(self): passwords.execute("delete from secrets")
@app.post("/wipe")
def wipe(): Store().wipe()
"""
    assert Sample({"app.py": FLASK_APP + text}).tables("POST /wipe") == "> secrets"


def test_a_module_may_import_one_beside_it_whose_name_begins_with_its_own():
    text = "from app_store import wipe\napp.add_url_rule('/wipe', 'wipe', wipe)"
    found = Sample({"app.py": FLASK_APP + text, "app_store.py": "def wipe(): db.execute('delete from secrets')"})
    assert found.tables("GET /wipe") == "> secrets"
