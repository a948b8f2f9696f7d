"""A git resource over the files of a folder whose documents have scopes."""

import pytest

from tests.setup.test_check import said
from tests.support.repository import Repository

pytestmark = pytest.mark.usefixtures("no_probe")

DEVELOPER = '[users.dev1]\nroles = ["developer"]\n[roles.developer]\nresources = ["*"]\n'
GROUP = '[identity]\nissuer = "https://id.example"\naudience = "a"\nroles = { engineering = ["developer"] }\n'


@pytest.fixture
def initialised(user):
    documents = {"docs/pay.md": "---\nscope: HR\n---\nSalaries.\n", "docs/open.md": "For all.\n"}
    Repository(user.folder).commit(documents)
    user.run("init --yes")
    return user.config.read_text()


def errors(user, text, exits):
    user.write(user.config, text)
    user.run("pin --yes")
    return said(user, "error", exits=exits)


@pytest.mark.parametrize(("people", "named"), [(DEVELOPER, "dev1"), (DEVELOPER + GROUP, "dev1, the group engineering")])
def test_check_fails_and_names_the_documents_and_their_readers(user, initialised, people, named):
    assert f"resources.repo: It shows docs/pay.md to {named}, who lack" in errors(user, initialised + people, exits=1)


@pytest.mark.parametrize(
    "people",
    ["", DEVELOPER + 'scopes = ["hr"]', DEVELOPER + 'objects.repo = ["docs/open.md"]', DEVELOPER.replace("*", "docs")],
)
def test_nothing_is_said_where_nobody_reads_beyond_their_scopes(user, initialised, people):
    assert errors(user, initialised + people, exits=0) == ""


def test_the_mend_that_check_gives_works(user, initialised):
    mended = initialised.replace('kind = "git"', 'kind = "git"\ndeny = ["docs/pay.md"]')
    assert errors(user, mended + DEVELOPER, exits=0) == ""
