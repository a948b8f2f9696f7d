"""What a plain-language request asks for, in the terms in which tools describe themselves."""

import re

from grantline.gateway.search.vocabulary import IN_REQUESTS, phrases, stems

_SYNONYM, _IDIOM, _WITHIN_A_DETAIL = 0.8, 1.15, 0.4  # beside 1 for the word itself

# A particular thing, and what kind of thing it is. The first that fits counts.
_KINDS = {
    r'"[^"]+"|“[^”]+”': "text",
    r"https?://\S+|\b[\w-]+\.(?:com|org|net|io|dev)\b\S*": "url",
    r"[\w.+-]+@[\w.-]+\.\w+": "email",
    r"\b(?:GHSA|CVE)-[\w-]+": "advisory",
    r"#\d+": "issue pull request",
    r"\b[A-Z]{2,10}-\d+\b": "task",
    r"\bv\d+(?:\.\d+)+": "version tag",
    r"(?<!\S)/[\w/{}:-]+(?!\S)": "route path",
    r"[\w*/~.-]*\.[a-z]{1,4}\b": "file",
    r"\b\w+\.[a-z_]+\b": "symbol column",
    r"\b[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+\b": "symbol code",
    r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b": "commit",
    r"\b[\w-]+/[\w-]+\b": "repository",
}
_DETAIL = re.compile("|".join(f"({pattern})" for pattern in _KINDS))
_FIRST_WORD, _JOINT = re.compile(r"^[a-z][\w.]*(?!\S)"), re.compile(r"[_.]|(?<=[a-z])(?=[A-Z])")
_PREAMBLE = re.compile(
    r"(?:(?:please|also|now|then|just|(?:can|could|would) you|i (?:need|want) to|how (?:do|can) i) )*"
)
_RUNS_A_QUERY = re.compile(r"\b(?:run|execute) (?:\w+ ){0,2}(?:query|select|search)\b")

_FILLER = frozenset(
    stems("""
    a about an and any are as at be been but by can could did do does for from had has have how i if in into is it
    its just m me my need no not now of on or our out please re right s should so some t than that the their them
    then there these they this those to up us want was we were what when where which who why will with would you your
    """)
)
_ASKING = frozenset(
    stems("""
    all any anyone anything are can check compare count describe details did do does download explain fetch find get
    grep has have how inspect is latest list look read recent search see show summarise summarize view was were what
    when where which who whom whose why
    """)
)
_ORDERING = frozenset(
    stems("""
    abort accept add announce answer append approve archive ask assign attach block book bring build bump cancel change
    claim clear click clone close comment commit convert copy correct create decrease delete deploy diagnose disable
    discard dismiss dm draft drag drop edit email enable enter erase execute export file fill fix flag follow forget
    fork give go hover import increase insert invite kick label land launch leave let link lock lower make mark merge
    message modify move mute navigate new note notify overwrite pay pick pin ping post press publish purge push put
    raise react reassign rebase rebuild record reject release remember remove rename reopen reorder replace reply
    report request rerun reset resize resolve restart restore retry revert run save schedule seed select send set share
    ship sign squash star start stop store submit subscribe switch sync tag take tell trigger turn type unassign undo
    unlink unresolve unstar unsubscribe unwatch update upload watch wipe write
    """)
)


class Request:
    def __init__(self, text: str) -> None:
        # A request that begins `create_issue` or `createIssue` guesses at a tool's name.
        text = _FIRST_WORD.sub(lambda word: _JOINT.sub(" ", word[0]), text.strip())
        self.general = _DETAIL.sub(_kind, text)
        """With `file` in place of `setup.py`, and so on: a tool is about the kind of thing."""
        self.wishes = _wishes(text)
        """For each part of the request, the terms that would meet it, and how well."""
        self.reads = _reads(text.lower())
        """None if its wording does not tell."""


def _kind(detail: re.Match[str]) -> str:
    return list(_KINDS.values())[(detail.lastindex or 1) - 1]


def _wishes(text: str) -> list[dict[str, float]]:
    details = list(_DETAIL.finditer(text))
    wishes = [dict.fromkeys(stems(kind), _SYNONYM) for kind in dict.fromkeys(map(_kind, details))]
    words = stems(_DETAIL.sub(" ", text).lower())
    said, spent = dict.fromkeys(phrases(words)), set[str]()
    for phrase in said:
        lines = set(IN_REQUESTS.get(phrase, ())) - spent
        spent |= lines
        itself = {} if phrase in _FILLER else {phrase: 1.0}
        wishes.append(dict.fromkeys(lines, _IDIOM if " " in phrase else _SYNONYM) | itself)
    within = dict.fromkeys(term for detail in details for term in stems(detail[0]))
    return wishes + [{term: _WITHIN_A_DETAIL} for term in within if term not in said and term not in _FILLER]


def _reads(text: str) -> bool | None:
    first, second, *_ = [*stems(_PREAMBLE.sub("", text, count=1)), "", ""]
    if second == "me" and first in ("tell", "give"):
        return True
    if _RUNS_A_QUERY.search(text):
        return True
    if first in _ORDERING or second == "rid":
        return False
    return True if first in _ASKING or text.endswith("?") else None
