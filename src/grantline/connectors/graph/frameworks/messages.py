"""Statements that log or raise a text."""

import re
from functools import cache

from grantline.connectors.graph.frameworks.findings import Message
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.values import HOLE, Frame, Value, entry, texts

_WRITES = re.compile(
    r"(?i:(?:log_?)?(?:trace|debug|verbose|info|warn(?:ing)?|error|exception|critical|fatal|severe|panic|success|log|msg"
    r"|print)(?:f|ln|w|Context)?|abort)|\w*(?:Exception|Error)|New"
)
_writes = cache(_WRITES.fullmatch)  # it is asked of every call


class Messages(Framework):
    languages = ("python", "java", "script", "go")

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        if not _writes(site.name):
            return
        given = [texts(entry(each, "message", "msg") or each) for each in site.arguments.all]
        found = next((each for each in given if each), [])
        if site.name in ("print", "log") and found:  # these join their arguments
            found = [HOLE.join(each[0] if each else "" for each in given)]
        for template in found:
            for passed in site.frame.given:  # what a caller passes in is not written here
                template = template.replace(passed, HOLE) if isinstance(passed, str) and len(passed) > 3 else template
            if any(map(str.isalpha, template)):
                site.frame.findings.append(Message(template, site.line))
