"""The manual, the snapshots and the code say the same."""

import re

import msgspec
import pytest

from scripts import reference
from scripts.examples import PAGES, ROOT, resources

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_every_contract_matches_its_snapshot_and_the_reference_is_current():
    generated = reference.generated()

    stale = [path.name for path, text in generated.items() if not path.exists() or path.read_text() != text]

    assert stale == [], "Review the change, then run `make reference`. A released contract needs a new version."
    assert set(reference.SNAPSHOTS.iterdir()) <= generated.keys()


def test_every_kind_has_an_example():
    assert {settings.kind for page in PAGES for _, settings in resources(page)} >= set(reference.KINDS)


def test_every_setting_command_and_variable_is_explained_beside_the_reference():
    written = "".join(page.read_text() for page in PAGES if page.name != "reference.md")
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    names = {field.encode_name for _, model in reference.tables() for field in msgspec.structs.fields(model)}
    names |= {name for name, _ in reference.commands()}

    assert sorted(name for name in names if not re.search(rf"\b{name}\b", written)) == []
    assert set(re.findall(r"\"(GRANTLINE_\w+)\"", source)) <= reference.VARIABLES.keys()


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
