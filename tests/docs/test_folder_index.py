import asyncio
import os
import random
import shutil
import threading

import pytest

from grantline.connectors.docs.folder import document
from tests.docs.shelf import TOKEN, card, pdf, timeless, word
from tests.support.repository import Repository
from tests.support.watching import either_way  # noqa: F401


@pytest.mark.usefixtures("either_way")
async def test_every_kind_of_change_shows_in_the_next_search(shelf):
    docs = await shelf.write({"a.md": "wombat"}).open()
    assert await docs.ids("quokka") == []
    was = (shelf.docs / "a.md").stat()
    shelf.write({"a.md": "quokka"})
    os.utime(shelf.docs / "a.md", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert (await docs.ids("quokka"), await docs.ids("wombat")) == (["a.md"], [])
    shelf.write({"new/deep/b.md": "numbat"})
    assert await docs.ids("numbat") == ["new/deep/b.md"]
    (shelf.docs / "new").rename(shelf.docs / "moved")
    assert await docs.ids("numbat") == ["moved/deep/b.md"]
    shelf.write({"moved/deep/b.tmp": "bilby"})
    (shelf.docs / "moved/deep/b.tmp").replace(shelf.docs / "moved/deep/b.md")
    assert await docs.ids("bilby") == ["moved/deep/b.md"]
    (shelf.docs / "a.md").unlink()
    assert await docs.ids("quokka") == []
    shutil.rmtree(shelf.docs)
    assert await docs.error("docs.search", query="bilby") == "source_unavailable"
    shelf.write({"c.md": "bilby"})
    assert await docs.ids("bilby") == ["c.md"]
    shelf.write({"d.md": "bilby"})
    (other_name := shelf.project.folder / "elsewhere").hardlink_to(shelf.docs / "d.md")
    assert await docs.ids("dingo") == []
    other_name.write_text("dingo")
    assert await docs.ids("dingo") == ["d.md"]


async def test_an_index_that_followed_changes_ranks_as_a_new_one(shelf):
    chance, words = random.Random(7), ["退款", "对账", "refund", "ledger", "bank", "\n# Part\n", "\n"]
    docs = await shelf.open()
    for _ in range(150):
        name = f"{chance.randrange(40)}.md"
        if chance.random() < 0.25:
            (shelf.docs / name).unlink(missing_ok=True)
        else:
            shelf.write({name: " ".join(chance.choices(words, k=chance.randrange(30)))})
        followed = await docs.ok("docs.search", query="退款 bank", limit=40)
    shutil.rmtree(shelf.project.state / "cache")
    anew = await (await shelf.open()).ok("docs.search", query="退款 bank", limit=40)
    assert len(anew.items) > 10 and timeless(followed) == timeless(anew)


async def test_a_later_process_reads_only_what_changed_and_survives_a_damaged_cache(shelf, monkeypatch):
    shelf.write({"a.md": "quokka", "b.md": "quokka"})
    await asyncio.sleep(0.1)  # until then a file's stamp is not trusted
    await (await shelf.open()).ids("quokka")
    read, real = [], document.read
    monkeypatch.setattr(document, "read", lambda path, *rest: read.append(path) or real(path, *rest))
    shelf.write({"b.md": "wombat"})
    assert (await (await shelf.open()).ids("quokka"), read) == (["a.md"], ["b.md"])
    for file in shelf.project.state.glob("cache/*/docs/*/*/*"):
        file.write_bytes(file.read_bytes().replace(b"quokka", b"broken"))
    assert await (await shelf.open()).text("a.md") == "quokka"


async def test_a_first_build_that_outlasts_the_deadline_says_so_and_goes_on(shelf, monkeypatch):
    gate, real = threading.Event(), document.read
    monkeypatch.setattr(document, "read", lambda *given: gate.wait(30) and real(*given))
    docs = await shelf.write({"a.md": "quokka"}).open(more='timeout = "2s"')
    result = await docs.call("docs.search", query="quokka")
    gate.set()
    assert result.error.code == "timeout" and "still being built" in result.error.message
    assert await docs.ids("quokka") == ["a.md"]


async def test_a_secret_is_not_shown_found_or_stored_in_any_format(shelf):
    line = f"deploy with {TOKEN} today"
    files = {"a.md": f"---\ntitle: {TOKEN}\n---\n# {TOKEN}\n{line}", "a.html": f"<title>{TOKEN}</title>{line}"}
    files |= {"a.pdf": pdf(line), "a.docx": word(lambda document: document.add_paragraph(line))}
    reader = await shelf.write(files).write({"c.md": card(line, owner=TOKEN)}, "cards").open()
    found = await reader.ok("context.search", query="deploy")
    assert len(found.items) == len(found.redactions) == 5
    texts = [await reader.text(item.object_id, "context.get_document") for item in found.items]
    for probe in (TOKEN, TOKEN[4:], "ghp", "redacted secret"):
        assert await reader.ids(probe, "context.search") == []
    stored = b"".join(file.read_bytes() for file in shelf.project.state.rglob("*") if file.is_file())
    assert b"deploy with" in stored and TOKEN[4:] not in f"{timeless(found)}{texts}{stored}"


async def test_a_value_that_becomes_a_credential_leaves_the_cached_index(shelf):
    shelf.write({"a.md": "The word is marmalade7Sky42x."})
    await asyncio.sleep(0.1)
    assert await (await shelf.open()).ids("marmalade7Sky42x") == ["a.md"]
    secret = shelf.project.secret("hook", "marmalade7Sky42x")
    docs = await shelf.open(more=f'callback = {{ secret = {{ file = "{secret}" }} }}')
    assert await docs.ids("marmalade7Sky42x") == []
    assert not any(b"marmalade" in file.read_bytes() for file in shelf.project.state.glob("cache/*/docs/*/*/*"))


async def test_personal_data_is_unsearchable_once_it_is_masked(shelf):
    shelf.write({"a.md": "Write to quokka@shop-mail.cn"})
    assert await (await shelf.open()).ids("quokka") == ["a.md"]
    assert await (await shelf.open(more='personal_data = "mask"')).ids("quokka") == []
    (cached,) = shelf.project.state.glob("cache/*/docs/*/*/*")
    assert b"quokka" not in cached.read_bytes()


@pytest.mark.usefixtures("either_way")
async def test_a_document_is_found_in_a_folder_that_held_only_ignored_files(shelf):
    shelf.write({"a.md": "wombat", "drafts/deep/a.log": "", "built/b.md": "quokka", ".gitignore": "*.log\nbuilt/\n"})
    Repository(shelf.docs).commit()
    docs = await shelf.open()
    assert await docs.ids("quokka") == []
    shelf.write({"drafts/deep/c.md": "quokka"})
    assert await docs.ids("quokka") == ["drafts/deep/c.md"]
