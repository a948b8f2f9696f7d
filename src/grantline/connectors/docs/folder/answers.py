"""Searching and reading, for documents and cards alike."""

from typing import Any

from grantline.connectors.api import Call, Finding, Found
from grantline.connectors.docs.capabilities import GetDocument, Search
from grantline.connectors.docs.folder import versions
from grantline.connectors.docs.folder.document import Document
from grantline.connectors.docs.folder.library import View
from grantline.connectors.docs.folder.ranking import Match, Ranking
from grantline.connectors.docs.paging import page_of_ranked, page_of_text, wanted
from grantline.connectors.docs.scopes import Audience
from grantline.connectors.pages import masks_in, when
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.contract.times import timestamp

_MAX_FINDINGS = 20


def search(view: View, arguments: Search, call: Call) -> Found:
    return ranked(view, arguments.query, Audience(call.principal), call)


def ranked(view: View, query: str, audience: Audience, call: Call) -> Found:
    ranking = Ranking(view.segments, query, audience.admits)
    best = ranking.best(wanted(call))
    matches, following = page_of_ranked(best, [match.document.path for match in best], call)
    items = audience.filter(_hit(view, ranking, match) for match in matches)
    notes = [f"The index matched the files at {timestamp(view.checked_at)}.", *view.problems(audience)]
    return Found(items, following, view.commit, masks_in(items, "passage"), notes)


def get_document(view: View, arguments: GetDocument, call: Call) -> Found:
    audience = Audience(call.principal)
    found, target = view.find(arguments.id, audience)
    version = view.version(found)
    if arguments.version and arguments.version != version:
        found, version = versions.earlier(view, found, target, arguments.version, call)
    return page_of_text(whole(view, found, version), call)


def whole(view: View, found: Document, version: str) -> Item:
    if found.problem:
        raise CallError(*found.problem)
    return _item(view, found, found.path, found.title, {"text": found.text, "version": version})


def check(view: View, call: Call) -> list[Finding]:
    problems = view.problems(Audience(call.principal))
    if len(problems) > _MAX_FINDINGS:
        problems[_MAX_FINDINGS:] = [f"{len(problems) - _MAX_FINDINGS} more files cannot be read."]
    if not any(len(segment.searchable) for segment in view.segments):
        problems.append("Nothing can be searched. Check `path` and `deny`, and of cards their `status`.")
    return [Finding("warning", problem) for problem in problems]


def _hit(view: View, ranking: Ranking, match: Match) -> Item:
    found, passage = match.document, match.passage
    start, end = ranking.excerpt(match)
    fields: dict[str, Any] = {"passage": found.text[start:end]}
    if passage.heading:
        fields["heading"] = passage.heading
    if passage.page:
        fields["page"], place = passage.page, f"#page={passage.page}"
    else:
        fields["line"] = found.line_at(start)
        # A Word document has neither lines nor pages until it is laid out, so `line` counts in its text.
        place = "" if found.path.lower().endswith(".docx") else f"#L{fields['line']}-L{found.line_at(end - 1)}"
    fields |= {"version": view.version(found), "score": round(match.score, 4)}
    return _item(view, found, found.path + place, passage.heading or found.title, fields)


def _item(view: View, found: Document, evidence: str, summary: str, fields: dict[str, Any]) -> Item:
    fields = {"title": found.title} | fields
    if scopes := [found.scope] if found.scope else view.settings.scopes:
        fields["scopes"] = list(scopes)
    return Item(
        object_type=view.rules.object_type,
        object_id=found.path,
        updated_at=when(found.modified),
        evidence_url_or_path=evidence,
        summary=summary,
        fields=fields | {name: found.labels[name] for name in view.rules.shown_labels if name in found.labels},
    )
