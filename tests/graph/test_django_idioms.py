"""One small library's site, written in as many of Django's ways as fit."""

from textwrap import dedent

import pytest

from tests.graph.sample import Sample

MODELS = """
    from django.conf import settings
    from django.contrib.auth.models import AbstractUser
    from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
    from django.db import models
    from django.db.models.signals import m2m_changed
    from django.dispatch import Signal, receiver
    from django_extensions.db.models import TimeStampedModel
    from safedelete.models import SafeDeleteModel
    class User(AbstractUser):
        class Meta: db_table = "user"
    class City(SafeDeleteModel):
        class Meta: db_table = "city"
    class Author(TimeStampedModel):
        city = models.ForeignKey(City, on_delete=models.PROTECT)
        class Meta: db_table = "author"
    class Tag(models.Model):
        class Meta: db_table = "tag"
    class Books(models.QuerySet):
        def local(self): return self.filter(author__city__name="x")
    class Shown(models.Manager):
        def get_queryset(self): return super().get_queryset().select_related("author")
    class Note(models.Model):
        about = GenericForeignKey()
        class Meta: db_table = "note"
    class Book(models.Model):
        author = models.ForeignKey("Author", on_delete=models.PROTECT, related_name="books")
        tags = models.ManyToManyField(Tag)
        notes = GenericRelation(Note)
        objects = models.Manager()
        listed = Books.as_manager()
        shown = Shown()
        class Meta: db_table = "book"
    class Place(models.Model):
        class Meta: db_table = "place"
    class Branch(Place):
        class Meta: db_table = "branch"
    class Checked(models.Model):
        class Meta: abstract = True
        def save(self, *args, **kwargs):
            self.full_clean()
            super().save(*args, **kwargs)
    class Loan(Checked):
        reader = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.PROTECT)
        class Meta: db_table = "loan"
        def clean(self): City.objects.exists()
    class Log(models.Model):
        class Meta: db_table = "log"
    class Shelf(models.Model):
        tags = models.ManyToManyField(Tag)
        class Meta: db_table = "shelf"
    lent = Signal()
    @receiver(lent)
    def on_lent(sender, **rest): Log.objects.create()
    @receiver(m2m_changed, sender=Shelf.tags.through)
    def on_tags(sender, **rest): Log.objects.create()
"""
IMPORTS = """
from celery import shared_task
from django.contrib import auth
from django.contrib.sites.models import Site
from django.db import connection, transaction
from django.db.models import Count, Exists, F, OuterRef, Prefetch, Q, Sum
from django.shortcuts import get_object_or_404
from django.urls import include, path, re_path
from django.utils.decorators import method_decorator
from django.views import View
from django_filters import rest_framework as filters
from rest_framework import generics, mixins, permissions, routers, serializers, viewsets
from rest_framework.decorators import action, api_view
from rest_framework.views import APIView
from .models import *
"""


def site(urls, settings='AUTH_USER_MODEL = "lib.User"', **more):
    files = {"conf/settings.py": settings, "lib/models.py": MODELS, "lib/urls.py": IMPORTS + dedent(urls)}
    return Sample(files | {f"lib/{name}.py": text for name, text in more.items()})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Book.listed.local()", "author book city"),
        ("Book.shown.all()", "author book"),
        ("Book.objects.filter(Q(author__name=1) | Q(tags__name=1))", "author book book_tags tag"),
        ("Book.objects.filter(~Q(author__name=1) & Q(tags__name=1))", "author book book_tags tag"),
        ("q = Q(); q |= Q(author__name=1); q &= Q(title=1); Book.objects.filter(q)", "author book"),
        ("where = {}; where['author__name'] = 1; Book.objects.filter(**where)", "author book"),
        ("Book.objects.annotate(n=F('author__age') + F('year'))", "author book"),
        ("Book.objects.values_list('tags__name')", "book book_tags tag"),
        ("Author.objects.annotate(n=Count('books'))", "author book"),
        ("Author.objects.filter(Exists(Book.objects.filter(author=OuterRef('pk'))))", "author book"),
        ("Author.objects.prefetch_related(Prefetch('books', Book.objects.all()))", "author book"),
        ("Book.tags.through.objects.filter(book=1).delete()", "> book_tags"),
        ("Book.objects.get().notes.all()", "book note"),
        ("Book.objects.get().delete()", "book > book book_tags note"),
        ("Book.objects.get().tags.create()", "book > book_tags tag"),
        ("Book.objects.get().tags.add(1)", "book > book_tags"),
        ("book, _ = Book.objects.get_or_create(); book.author.save()", "author book > author book"),
        ("rows = Book.objects.filter(a=1)\n    rows.update(b=1)", "> book"),
        ("Branch.objects.all()", "branch place"),
        ("Branch.objects.create()", "> branch place"),
        ("Loan.objects.create()", "city user > loan"),
        ("Site.objects.get_current()", "django_site"),
        ("request.user.groups.all()", "auth_group user_groups"),
        ("lent.send(sender=None)", "~ log"),
        ("Shelf().tags.set([1])", "> shelf_tags ~ log"),
        ("transaction.on_commit(lambda: Log.objects.create())", "> log"),
        ("Book.objects.raw('select * from book join tag on 1 = 1')", "book tag"),
        ("connection.cursor().execute(f'delete from {Book._meta.db_table}')", "> book"),
        ("for kind in (Tag, City): kind.objects.count()", "city tag"),
        ("raise Refused(); Tag.objects.count()", ""),
        ("Author.objects.all()[:5].values('city__name')", "author city"),
        ("for each in Paginator(Author.objects.all(), 1).page(1): each.city", "author city"),
        ("sync_to_async(Tag.objects.count)()", "tag"),
        ("hasattr(Book(), 'author')", "author"),
        ("prefetch_related_objects([Book()], 'author')", "author"),
        ("type(Tag()).objects.count()", "tag"),
        ("auth.authenticate(request)", "user"),
    ],
)
def test_a_query_touches_its_tables(body, expected):
    assert site(f"def view(request):\n    {body}\nurlpatterns = [path('x', view)]").tables("ANY /x") == expected


VIEWS = """
    class TagOut(serializers.ModelSerializer):
        class Meta:
            model = Tag
            fields = ["name"]
    class BookOut(serializers.ModelSerializer):
        class Meta:
            model = Book
            fields = ["title"]
    class BookFull(BookOut):
        tags = TagOut(many=True, read_only=True)
        class Meta(BookOut.Meta):
            fields = BookOut.Meta.fields + ["tags"]
    class BookIn(serializers.ModelSerializer):
        def create(self, data):
            Log.objects.create()
            return super().create(data)
        class Meta:
            model = Book
            fields = ["title"]
    class BookFilter(filters.FilterSet):
        city = filters.CharFilter(field_name="author__name")
        noted = filters.BooleanFilter(method="by_note")
        def by_note(self, queryset, name, value): return queryset.filter(notes__text=value)
    class Owner(permissions.BasePermission):
        def has_permission(self, request, view): return Place.objects.exists()
    class Lender(permissions.BasePermission):
        def has_object_permission(self, request, view, book): return book.author.active
    class Open:
        authentication_classes = []
    class Books(Open, viewsets.ModelViewSet):
        queryset = Book.objects.all()
        filterset_class = BookFilter
        def get_serializer_class(self):
            if self.request.method == "POST":
                return BookIn
            return BookFull if self.action == "retrieve" else BookOut
        def get_permissions(self):
            if self.action == "destroy":
                return [Owner()]
            return super().get_permissions()
        @action(detail=True, methods=["get", "post"], permission_classes=[permissions.IsAdminUser | Lender])
        def log(self, request, pk):
            if request.method == "GET":
                return self.get_object()
            Log.objects.create()
        @action(detail=False, methods=[HTTPMethod.PUT], url_path="by-hand")
        def by_hand(self, request):
            form = BookIn(Book(), data=request.data)
            form.is_valid()
            form.save()
    class Chosen(Open, viewsets.ReadOnlyModelViewSet):
        queryset = Book.objects.all()
        serializers = {"list": BookOut, "retrieve": BookFull}
        def get_serializer_class(self): return self.serializers.get(self.action, BookOut)
    class Matched(Chosen):
        def get_serializer_class(self):
            match self.action:
                case "retrieve": return BookFull
                case _: return BookOut
    class Tags(Open, generics.ListCreateAPIView):
        serializer_class = TagOut
        def get_queryset(self): return Tag.objects.all()
    class Mixed(Open, mixins.ListModelMixin, generics.GenericAPIView):
        queryset = Tag.objects.all()
        serializer_class = TagOut
        def get(self, request): return self.list(request)
    def audited(view):
        def inner(*given):
            Log.objects.create()
            return view(*given)
        return inner
    @method_decorator(audited, name="dispatch")
    class Plain(View):
        def get(self, request): Tag.objects.count()
    class Bare(routers.SimpleRouter):
        def __init__(self):
            super().__init__()
            self.trailing_slash = "/?"
    router, inner, bare = routers.DefaultRouter(), routers.SimpleRouter(), Bare()
    router.register("books", Books)
    inner.register("chosen", Chosen)
    bare.register("matched", Matched)
    router.registry.extend(inner.registry)
    urlpatterns = [path("tags/", Tags.as_view()), path("mixed/", Mixed.as_view()), *bare.urls]
    urlpatterns += router.urls
    urlpatterns.append(path("in/", include(([path("plain/", Plain.as_view())], "lib"))))
"""


@pytest.fixture(scope="module")
def views():
    return site(VIEWS)


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("GET /books/", "author book note"),
        ("POST /books/", "> book log"),
        ("GET /books/{pk}/", "book book_tags tag"),
        ("DELETE /books/{pk}/", "book > book book_tags note ~ place"),
        ("GET /books/{pk}/log/", "book ~ author"),
        ("POST /books/{pk}/log/", "> log ~ author"),
        ("PUT /books/by-hand/", "> book"),
        ("GET /chosen/", "book"),
        ("GET /chosen/{pk}/", "book book_tags tag"),
        ("GET /matched/", "book"),
        ("GET /matched/{pk}/", "book book_tags tag"),
        ("POST /tags/", "> tag"),
        ("GET /mixed/", "tag"),
        ("GET /in/plain/", "tag ~ log"),
    ],
)
def test_a_view_touches_what_its_action_and_method_choose(views, route, expected):
    assert views.tables(route) == expected


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ("extra = serializers.ListField(child=serializers.RelatedField(queryset=City.objects.all()))", "city > book"),
        ("extra = serializers.CharField(validators=[UniqueValidator(City.objects.all())])", "city > book"),
        ("def validate_author(self, author): author.city", "city > book"),
        ("def validate(self, data): self.context.get('request').user.loan_set.count()", "loan > book"),
        ("def create(self, data): data.pop('author').city.save()", "city > city"),
    ],
)
def test_a_serializer_validates_and_saves_the_rows_in_its_data(member, expected):
    found = site(f"""
        class Form(serializers.ModelSerializer):
            {member}
            class Meta:
                model = Book
                fields = ["author", "extra", "tags"]
                extra_kwargs = {{"tags": {{"read_only": True, "write_only": True}}}}
        class Make(generics.CreateAPIView):
            serializer_class = Form
        urlpatterns = [path("x", Make.as_view())]
    """)
    assert found.tables("POST /x") == f"author {expected} ~ user"


@pytest.mark.parametrize("serializer", ["Mixed", "from_elsewhere()"])
def test_saving_through_an_unknown_serializer_is_unresolved(serializer):
    found = site(f"""
        from rest_polymorphic.serializers import PolymorphicSerializer
        class Mixed(PolymorphicSerializer): pass
        class Make(generics.CreateAPIView):
            serializer_class = {serializer}
        urlpatterns = [path("x", Make.as_view())]
    """)
    assert found.tables("POST /x") == "~ user ?"


def test_a_view_may_choose_its_serializer_as_it_runs():
    found = site("""
        class Form(serializers.ModelSerializer):
            class Meta: model = Tag
        class Make(generics.CreateAPIView):
            serializer_class = serializers.Serializer
            def post(self, request):
                self.serializer_class = Form
                return self.create(request)
        urlpatterns = [path("x", Make.as_view())]
    """)
    assert found.tables("POST /x") == "> tag ~ user"


def test_a_view_deletes_the_object_that_it_fetches():
    found = site("""
        class Drop(generics.DestroyAPIView):
            queryset = Book.objects.all()
            def get_object(self): return City.objects.get()
        urlpatterns = [path("x", Drop.as_view())]
    """)
    assert found.tables("DELETE /x") == "city > city ~ user"


def test_patterns_that_are_imported_by_name_have_only_their_prefixed_path():
    inner = "from django.urls import path\nurlpatterns = [path('b', lambda request: 1)]"
    outer = "from .inner import urlpatterns as more\nurlpatterns = [path('a/', include(more)), path('c', lambda it: 1)]"
    assert list(site(outer, inner=inner).routes) == ["ANY /a/b", "ANY /c"]


def test_admin_classes_and_forms_are_not_tables():
    admin = "from django.contrib import admin\nclass BookAdmin(admin.ModelAdmin): pass"
    assert not [name for name in site("", admin=admin).map.tables if "admin" in name]


def test_settings_may_be_a_class_or_come_from_the_environment():
    settings = """
        from configurations import Configuration, values
        import environ
        env = environ.Env()
        class Base(Configuration):
            VERSION = "v1"
            ROOT = values.Value("api")
            AREA = env.str("AREA", default="east")
    """
    urls = "urlpatterns = [path(f'{settings.ROOT}/{settings.VERSION}/{settings.AREA}', lambda request: 1)]"
    assert list(site("from django.conf import settings\n" + urls, settings).routes) == ["ANY /api/v1/east"]


def test_authentication_backends_are_called_by_name_and_for_a_session():
    settings = 'AUTH_USER_MODEL = "lib.User"\nAUTHENTICATION_BACKENDS = ["lib.backends.Card"]'
    backends = """
        from .models import City, Place
        class Card:
            def authenticate(self, request): City.objects.get()
            def get_user(self, key): Place.objects.get()
    """
    urls = "@api_view(['POST'])\ndef enter(request): auth.authenticate(request)\nurlpatterns = [path('in', enter)]"
    assert site(urls, settings, backends=backends).tables("POST /in") == "city ~ place user"


def test_a_python_package_named_mock_is_part_of_the_application():
    urls = "from django.urls import path\nfrom mock.views import reply\nurlpatterns = [path('reply', reply)]"
    files = {"conf/urls.py": urls, "mock/views.py": "def reply(request): pass"}
    files["mock/server.js"] = "require('express')().get('/made-up', () => {})"
    assert list(Sample(files).routes) == ["ANY /reply"]


def test_a_method_that_a_view_set_does_not_map_is_listed_where_a_front_end_asks_for_it():
    urls = """
        from django.urls import path
        from rest_framework.viewsets import GenericViewSet
        class Cats(GenericViewSet):
            def list(self, request): pass
            def delete(self, request): pass
            def patch(self, request): pass
        urlpatterns = [path("cats/", Cats.as_view({"get": "list"}))]
    """
    found = Sample({"conf/urls.py": urls, "web/api.js": "fetch('/cats/', { method: 'DELETE' })"})
    assert list(found.routes) == ["DELETE /cats/", "GET /cats/"]
    assert found.callers("DELETE /cats/") == "api.js"


def test_a_librarys_model_may_be_named_through_its_module():
    urls = """
        from django_celery_beat import models as beat
        urlpatterns = [path("jobs", lambda request: beat.PeriodicTask.objects.all())]
    """
    assert site(urls).tables("ANY /jobs") == "django_celery_beat_periodictask"


@pytest.mark.parametrize(("fields", "expected"), [(["row", "number"], "seat > seat"), (["row"], "> seat")])
def test_a_serializer_checks_fields_that_are_unique_together_if_it_has_them_all(fields, expected):
    urls = f"""
        from django.db import models
        from django.urls import path
        from rest_framework import generics, serializers
        class Seat(models.Model):
            row = models.IntegerField()
            number = models.IntegerField()
            class Meta:
                db_table = "seat"
                unique_together = [("row", "number")]
        class Shown(serializers.ModelSerializer):
            class Meta:
                model = Seat
                fields = {fields}
        class Seats(generics.CreateAPIView):
            serializer_class = Shown
        urlpatterns = [path("seats", Seats.as_view())]
    """
    assert Sample({"conf/urls.py": urls}).tables("POST /seats") == f"{expected} ~ auth_user"
