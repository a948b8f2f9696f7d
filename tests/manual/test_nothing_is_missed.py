"""An example cannot enter the manual without being run."""

from importlib import import_module
from pathlib import Path

import pytest

from scripts.examples import PAGES, ROOT, examples
from tests.manual.exceptions import NOT_RUN, RUN_ELSEWHERE
from tests.manual.reader import FOLLOWED
from tests.manual.reading import commands, steps

GRANTED = 'access = "tool"\nallow = ["read"]'


def test_every_page_with_an_example_has_a_reader():
    for file in Path(__file__).parent.glob("test_*_pages.py"):
        import_module(f"tests.manual.{file.stem}")

    assert [page.name for page in PAGES if steps(page) and page not in FOLLOWED] == [], "See CONTRIBUTING.md."


def test_every_exception_is_still_needed():
    written = [command.text for page in PAGES for example in examples(page) for command in commands(example)]

    assert [start for start in NOT_RUN if not any(text.startswith(start) for text in written)] == []
    assert RUN_ELSEWHERE.keys() <= {(page.name, example.language) for page in PAGES for example in examples(page)}
    assert all((ROOT / test).exists() for test in RUN_ELSEWHERE.values())


@pytest.mark.parametrize("reader", ["docs/security.md"], indirect=True, ids=[""])
@pytest.mark.parametrize(
    ("language", "example", "complaint"),
    [
        ("yaml", "a: 1", "Nothing runs this example"),
        ("sh", "false", "false"),
        ("sh", "grantline serve", "leaves_running"),
        ("sh", "echo https://wiki.example.com", "needs a stand-in"),
        ("sh", """grantline call code.search '{"query": "unheardof"}'""", "found nothing"),
        ("console", "$ echo yes\nno", "echo yes"),
        ("console", "$ echo yes; false\nyes", "echo yes"),
        ("toml", '[resources.hub]\nkind = "github"\ncredential.env = "A"\nrepositories = ["a/b"]', "needs a stand-in"),
        ("toml", f'[resources.notes]\nkind = "folder"\npath = "missing"\n{GRANTED}', "resources.notes"),
        ("toml", f'[resources.tracker]\nkind = "mcp"\ncommand = ["npx"]\ntools.get_issue = "R0"\n{GRANTED}', "`reads`"),
    ],
    ids=lambda value: value.split()[0],
)
def test_a_reader_stops_at_an_example_that_fails_or_cannot_be_run(reader, tmp_path, language, example, complaint):
    (page := tmp_path / "page.md").write_text(f"```{language}\n{example}\n```")
    reader.ahead = steps(page)
    reader.has_a_project()

    with pytest.raises(AssertionError, match=complaint):
        reader.follow()
