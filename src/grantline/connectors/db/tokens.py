"""Splits SQL by each engine's own lexical rules.

Both the text that the engine runs and the text that the parser checks are rebuilt from these tokens, so the two
cannot disagree on where a string, a name or a comment ends. Whatever is in doubt is refused.
"""

import re
from typing import NamedTuple

from grantline.connectors.db.schema import ascii_lower
from grantline.connectors.db.settings import Dialect
from grantline.contract.errors import CallError

_POSTGRES_NAME_BYTES = 63

# A letter is A to Z, `_` or anything beyond ASCII. Listing what is not one compiles fifty times faster.
_LETTER, _LETTER_OR_DOLLAR = r"[^\0-@\[-^`{-\x7f]", r"[^\0-#%-@\[-^`{-\x7f]"
_ALPHANUMERIC, _IN_WORD = r"[^\0-/:-@\[-^`{-\x7f]", r"[^\0-#%-/:-@\[-^`{-\x7f]"
_WORD = rf"{_LETTER}{_IN_WORD}*+"
_NUMBER = rf"(?:0x[0-9a-fA-F]++|0b[01]++|(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+)(?!{_LETTER_OR_DOLLAR})"
_PLAIN, _ESCAPED = r"'(?:[^']++|'')*+'", r"'(?:[^'\\]++|''|\\.)*+'"
_DOUBLE, _BACKTICK = r'"(?:[^"]++|"")*+"', r"`(?:[^`]++|``)*+`"
_RULES = {
    "sqlite": {
        "comment": r"--[^\n]*+|/\*.*?(?:\*/|\Z)",
        "string": rf"[xX]'[^']*+'|{_PLAIN}",
        "quoted": rf"{_DOUBLE}|{_BACKTICK}|\[[^\]]*+\]",
        "parameter": rf"\?\d*+|[:@$]{_ALPHANUMERIC}++",
        "number": _NUMBER,
        "word": _WORD,
        "operator": r"->>?|\|\||<<|>>|[<>=!]=|<>|[-+*/%<>=&|~]",
    },
    "postgres": {
        "comment": r"--[^\n\r]*+",
        "nested": r"/\*",
        "doubtful": r'[uU]&"',
        "string": rf"[eE]{_ESCAPED}|[bBxX]'[^']*+'|(?:[nN]|[uU]&)?{_PLAIN}"
        rf"|(?P<tag>\$(?:{_LETTER}{_ALPHANUMERIC}*+)?\$).*?(?P=tag)",
        "quoted": _DOUBLE,
        "parameter": r"\$\d++",
        "number": _NUMBER,
        "word": _WORD,
        "operator": r"::|:=|[:\[\]%]|@\?|\?[|&]?|(?:(?!--|/\*)[-+*/<>=~!@#^&|])++",
    },
    "mysql": {
        "doubtful": r"/\*M?!",
        "comment": r"(?:--(?=[\x00-\x20\x7f]|\Z)|#)[^\n]*+|/\*.*?\*/",
        "string": rf"""[bBxX]'[^'\\]*+'|[nN]?{_ESCAPED}|"(?:[^"\\]++|""|\\.)*+\"""",
        "quoted": _BACKTICK,
        "parameter": r"\?\d*+|\$\d++",
        "number": _NUMBER,
        "word": rf"{_WORD}|\d++(?![eE][-+]?\d){_LETTER}{_IN_WORD}*+",
        "variable": r"@@?[\w.]*+",
        "operator": r"<=>|:=|->>?|\|\||&&|<<|>>|[<>!]=|<>|/(?!\*)|[-+*%<>=&|~^!]",
    },
}
_PATTERNS = {
    dialect: re.compile(
        "|".join(
            f"(?P<{kind}>{rule})" for kind, rule in ({"space": r"[ \t\n\r\f]++"} | rules | {"mark": "[(),;.]"}).items()
        ),
        re.DOTALL | re.ASCII,
    )
    for dialect, rules in _RULES.items()
}
# After an operand these are operators: `data ? 'key'`, `n %s`, `list[a:b]`.
_PLACEHOLDER = re.compile(rf"\?\d*+|:{_WORD}|%s\b|%\({_WORD}\)s", re.ASCII)
_BEFORE_OPERAND = re.compile(
    "select|distinct|all|where|and|or|not|in|i?like|regexp|rlike|glob|between|symmetric|limit|offset|case|when|then"
    "|else|by|on|having|from|for|zone|escape|to|first|next|interval|rows|range|groups|is|div|mod|binary|placing"
    "|leading|trailing|both"
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: str
    text: str
    space: str
    """What stood before it, with any comment made a blank."""
    name: str = ""
    """Of a word or a quoted name: the name as the engine takes it."""

    @property
    def keyword(self) -> str:
        return ascii_lower(self.text) if self.kind == "word" else ""


def split(sql: str, dialect: Dialect) -> list[Token]:
    if re.search(r"[\0\ud800-\udfff]", sql):
        raise CallError("invalid_arguments", "The SQL holds a NUL or a broken character. Remove it.")
    tokens: list[Token] = []
    at, space = int(sql.startswith("\ufeff")), ""
    while at < len(sql):
        placeholder = _PLACEHOLDER.match(sql, at) if sql[at] in "?:%" and _operand_is_due(tokens) else None
        match = placeholder or _PATTERNS[dialect].match(sql, at)
        if not match:
            problem = "a quote or comment that is never closed" if sql[at] in "'\"`$[/" else "text that is not SQL"
            raise CallError("invalid_arguments", f"The SQL has {problem}, at `{sql[at : at + 30]}`.")
        kind, text, at = match.lastgroup or "parameter", match[0], match.end()
        if kind == "nested":
            kind, at = "comment", _end_of_comment(sql, at)
        if kind in ("space", "comment"):
            space += text if kind == "space" else " "
            continue
        # PostgreSQL would carry the escapes of E'...' on into a string that follows it.
        continued = kind == "string" and tokens and tokens[-1].kind == "string" and tokens[-1].text[0] in "eE"
        if kind == "doubtful" or continued or (kind == "quoted" and "\\" in text):
            raise CallError("denied", f"`{text[:30]}` could be read in more than one way. Write it as plain SQL.")
        tokens.append(Token(kind, text, space, _name(kind, text, dialect)))
        space = ""
    return tokens


def unquoted(text: str) -> str:
    return text[1:-1] if text[0] == "[" else text[1:-1].replace(text[0] * 2, text[0])


def quoted(name: str, dialect: Dialect) -> str:
    quote = "`" if dialect == "mysql" else '"'
    return quote + name.replace(quote, quote * 2) + quote


def _name(kind: str, text: str, dialect: Dialect) -> str:
    if kind not in ("word", "quoted"):
        return ""
    name = unquoted(text) if kind == "quoted" else ascii_lower(text) if dialect == "postgres" else text
    return name.encode()[:_POSTGRES_NAME_BYTES].decode(errors="ignore") if dialect == "postgres" else name


def _operand_is_due(tokens: list[Token]) -> bool:
    if not tokens:
        return False
    last = tokens[-1]
    if last.text == "[":
        return len(tokens) > 1 and tokens[-2].keyword == "array"
    if last.kind == "word":
        return bool(_BEFORE_OPERAND.fullmatch(last.keyword))
    return last.kind in ("operator", "mark") and last.text not in (")", "]")


def _end_of_comment(sql: str, at: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, at):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise CallError("invalid_arguments", "The SQL has a comment that is never closed.")
