import pytest

from tests.graph.sample import Sample

SITE = {
    "site_/settings.py": "MIDDLEWARE = ['django.Gzip', 'club.models.Counter']\nAUTH_USER_MODEL = 'club.User'",
    "club/models.py": """
        from django.db import models
        class User(models.Model): pass
        class Visit(models.Model): pass
        class Option(models.Model): pass
        class Counter:
            def __call__(self, request): Visit.objects.create()
        class Profile(models.Model):
            user = models.OneToOneField(User, on_delete=models.CASCADE)
    """,
    "club/urls.py": """
        from django.urls import re_path
        from rest_framework import serializers
        from .models import Option
        class Stored(type):
            @timed_property(seconds=1)
            def title(cls): return Option.objects.get()
        class Options(metaclass=Stored): pass
        class Title(serializers.CharField):
            def to_internal_value(self, given): return Options.title
        class Form(serializers.Serializer):
            title = Title()
        def with_serializer(kind):
            def decorate(view):
                def checked(request):
                    kind().is_valid()
                    return view(request)
                return checked
            return decorate

        def title(request): return Options.title
        def avatar(request): request.user.profile.save()
        @with_serializer(Form)
        def rename(request): pass
        urlpatterns = [re_path(r"^title/?$", title), re_path("^avatars?$", avatar), re_path("^rename/$", rename)]
    """,
}


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("ANY /title", "club_option ~ club_visit"),
        ("ANY /avatars", "club_profile > club_profile ~ club_visit"),
        ("ANY /rename/", "club_option ~ club_visit"),
    ],
)
def test_optional_endings_middleware_metaclasses_and_validating_decorators(route, expected):
    assert Sample(SITE).tables(route) == expected
