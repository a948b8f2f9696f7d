"""What test tools print that the road's redaction cannot know for a secret: labelled values, and typed text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import re2

from grantline.guards.redaction import Redactor, Span, mask

Range = tuple[int, int]

SECRET = mask("secret")
_MAX_ECHOES = 100

# pytest and Surefire spell out the escape character, which XML cannot hold.
_COLOUR = re.compile(r"(?:\x1b|#x1B|&#27;|&amp#27;|\ufffd)\[[0-9;]{0,20}[mK]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|pwd|secret|token|(?:api|access|private)[-_ ]?key|sess(?:ion)?[-_]?id|密码|口令)"
)
_SECRET_NAME = re.compile(
    rf"{_NAME}|authorization|credential|signature|cookie|[cx]srf|jwt|one-time-code|验证码"
    r"|(?<![a-z])(?:pass|pw|pin|otp|totp|cvv|cvc|sid|sig|auth|session)(?![a-z])",
    re.IGNORECASE,
)
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_TYPING = r"(?:fill|type|press_?sequentially|insert_?text|send_?keys)"
_QUOTED = r"""(?P<quote>\\?["'`])(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\])){1,4096}+)(?P=quote)"""
_IS = r"""(?:\\?["'])?\]?[ \t]{0,4}(?:[:：]|=>?)[ \t]{0,4}"""
_RULES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:{_NAME}|cookie){_IS}b?{_QUOTED}",
        # Unquoted, a short word is prose, and a name that is called or indexed is code.
        rf"{_NAME}{_IS}(?![a-z_.]{{1,40}}[(\[]|(?<= )[a-z_.]{{1,11}}(?![^\s,;)}}]))"
        r"""(?P<value>[^\s"'`\\,;&=<>(){}\[\]][^\s"'`\\,;&<>]{3,}+)""",
        r"cookie:[ \t]{0,4}(?P<value>[\w.-]{1,100}=[^\r\"']*+)",
        rf"""\.{_TYPING}\((?:(?:"[^"]{{0,200}}"|'[^']{{0,200}}'), ?)?{_QUOTED}""",
        # Playwright's call log and step titles, which escape nothing.
        r'^[\s-]*+(?:fill|type|elementHandle\.type)[( ]"(?P<value>.+)"',
    )
)
# The rules are slow, and would hold up other threads on a long log, so RE2 picks out the lines that need them.
_SUSPECT_LINE = re2.compile(rf"""(?i)[^\n]*(?:(?:{_NAME}|cookie)[\\"'\] \t]*[:：=]|{_TYPING}[( ]["'`])[^\n]*""")
_PASSWORD_FIELD_VALUE = re.compile(r'type="password"[^\n]{0,300}\n[^\n]{0,40}unexpected value "([^\n]{1,4096})"')


@lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(_HUMP.sub(" ", name)))


def plain(text: str) -> str:
    """Without colours, which could split a secret, and without halves of characters, which JSON cannot carry."""
    text = _COLOUR.sub("", text) if "[" in text else text
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _labelled(text: str) -> Iterator[Range]:
    for line in _SUSPECT_LINE.finditer(text) if _SUSPECT_LINE.search(text) else ():
        for match in (match for rule in _RULES for match in rule.finditer(line[0])):
            yield line.start() + match.start("value"), line.start() + match.end("value")
    if 'type="password"' in text:
        yield from (match.span(1) for match in _PASSWORD_FIELD_VALUE.finditer(text))


def labelled_values(text: str) -> Iterator[str]:
    text = plain(text)
    return (text[start:end] for start, end in _labelled(text))


def echoes(texts: Iterable[str]) -> tuple[str, ...]:
    """The labelled values that are unusual enough to be masked also where they stand without a label."""
    values = (value for text in texts for value in labelled_values(text) if len(value) >= 6 and not value.isalpha())
    chosen = list(dict.fromkeys(values))[:_MAX_ECHOES]
    return tuple({*chosen, *(json.dumps(value, ensure_ascii=False)[1:-1] for value in chosen)})


def occurrences(secrets: Iterable[str], text: str) -> Iterator[Range]:
    for secret in secrets:
        end = 0
        while (start := text.find(secret, end)) >= 0:
            yield start, (end := start + len(secret))


def masked(text: str, redactor: Redactor, more: Callable[[str], Iterable[Range]] = lambda text: ()) -> str:
    """Every rule reads the whole text. Run in turn, one could mask the part by which another knows the rest."""
    text = plain(text)
    spans = [*redactor.spans(text), *(Span(*each, "secret") for each in (*_labelled(text), *more(text)))]
    pieces: list[str] = []
    shown_from = 0
    for start, end, kind in sorted(spans, key=lambda span: (span.start, span.kind != "secret")):
        if start >= shown_from:
            pieces += text[shown_from:start], mask(kind)
        shown_from = max(shown_from, end)
    return "".join(pieces) + text[shown_from:]


def shortened(text: str, length: int) -> str:
    """Of text that is already masked."""
    return text if len(text) <= length else text[:length] + "…"
