"""From a file's text to its facts."""

import re
from functools import cache

import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Parser

from grantline.connectors.graph.languages import vue
from grantline.connectors.graph.languages.facts import NOTHING, Bind, Block, Source
from grantline.connectors.graph.languages.go import Go
from grantline.connectors.graph.languages.java import Java
from grantline.connectors.graph.languages.python import Python
from grantline.connectors.graph.languages.script import Script

_GRAMMARS = {
    "python": (tree_sitter_python.language, Python),
    "java": (tree_sitter_java.language, Java),
    "go": (tree_sitter_go.language, Go),
    "javascript": (tree_sitter_javascript.language, Script),
    "typescript": (tree_sitter_typescript.language_typescript, Script),
    "tsx": (tree_sitter_typescript.language_tsx, Script),
}
_TYPE_OF_TAG = re.compile(r"<(?:(?<=Raw<)|(?<=\bsql<))[^`]{1,2000}>(?=\s*`)")
"""The grammar cannot read a type between a tag and its template, as in a typed query."""


@cache
def _parser(grammar: str) -> Parser:
    return Parser(Language(_GRAMMARS[grammar][0]()))


def parse(language: str, text: str) -> Source:
    if language == "text":
        return Source(language, text=text)
    if language == "vue":
        script, grammar = vue.script_of(text)
        source = parse(grammar, script)
        source.body = Block([source.body or NOTHING, Bind(vue.TEMPLATE_FUNCTION, vue.template_of(text))])
        return source
    if language in ("typescript", "tsx"):
        text = _TYPE_OF_TAG.sub(lambda found: "\n" * found[0].count("\n"), text)
    return _GRAMMARS[language][1]().source(_parser(language).parse(text.encode(errors="replace")).root_node)
