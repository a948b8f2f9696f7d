"""Reads a file's bytes by its suffix. An error's message continues "`PATH` cannot be read: "."""

from contextlib import suppress
from importlib import import_module

from grantline.connectors.docs.folder import front_matter, html_text
from grantline.connectors.docs.folder.outline import Outline, markdown_headings, rst_headings
from grantline.connectors.docs.folder.settings import MARKDOWN
from grantline.connectors.docs.scopes import OWNER_ONLY
from grantline.contract.errors import CallError
from grantline.guards.text import decode


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def outline(path: str, data: bytes, encoding: str | None) -> Outline:
    suffix = f".{path.rpartition('.')[2].lower()}"
    if suffix in (".pdf", ".docx"):
        return _binary(suffix[1:], data)
    if not (decoded := decode(data, encoding)):
        raise CallError("source_rejected", "it is not text. Save it as UTF-8, or set the resource's `encoding`.")
    text = unix_lines(decoded.text)
    if suffix in MARKDOWN:
        labels, first = front_matter.parse(text)
        return Outline(text, markdown_headings(text.split("\n"), first), labels=labels, first_line=first)
    if suffix == ".rst":
        return Outline(text, rst_headings(text.split("\n")))
    return Outline(text) if suffix == ".txt" else html_text.outline(text)


def markdown_scope(data: bytes, encoding: str | None) -> str | None:
    with suppress(front_matter.Unreadable):
        if decoded := decode(data, encoding):
            return front_matter.parse(unix_lines(decoded.text))[0].get("scope")
    return OWNER_ONLY


def _binary(kind: str, data: bytes) -> Outline:
    try:
        reader = import_module(f"{__package__}.{kind}_text")
    except ImportError:
        raise CallError("source_unavailable", "PDF and DOCX need `pip install 'grantline[documents]'`.") from None
    found: Outline = reader.outline(data)
    return found
