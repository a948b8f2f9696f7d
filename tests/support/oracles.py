"""What vendors wrote about their own APIs, for stand-ins to be checked against. None of it is kept in the repository.

Each function skips the test, with the reason, if its oracle cannot be had.
"""

import json
import os
import re
import sys
import tarfile
from functools import cache
from pathlib import Path

import jsonschema_rs
import pytest

from tests.support import node as nodejs
from tests.support.fetching import cached_folder, run_or_skip


def spec(name) -> Path:
    """A file or folder under GRANTLINE_SPECS."""
    folder = os.environ.get("GRANTLINE_SPECS")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"GRANTLINE_SPECS does not name a folder that holds {name}")
    return Path(folder, name)


def npm(package, version, *only) -> Path:
    """The unpacked package, or `only` these files of it. None of its scripts is run."""

    def fetch(folder):
        nodejs.npm("pack", f"{package}@{version}", "--silent", cwd=folder)
        (packed,) = folder.glob("*.tgz")
        with tarfile.open(packed) as archive:
            for member in archive:
                name = member.name.partition("/")[2]
                if member.isfile() and ".." not in Path(name).parts and (not only or name in only):
                    target = folder / "package" / name.lstrip("/")
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(archive.extractfile(member).read())
        packed.unlink()

    return cached_folder("-".join(["npm", package, version, *only]), fetch) / "package"


def pypi(package, version, *, dependencies=False) -> Path:
    """A folder that holds the installed package, to read or to put on a path."""

    def fetch(folder):
        options = ["--quiet", "--python", sys.executable, "--target", folder, *([] if dependencies else ["--no-deps"])]
        run_or_skip(sys.executable, "-m", "uv", "pip", "install", *options, f"{package}=={version}")

    return cached_folder(f"pypi-{package}-{version}-{dependencies}-{sys.implementation.cache_tag}", fetch)


@cache
def openapi(file: Path, prefix="") -> "OpenApi":
    """Loaded once for each process. `prefix` is what our paths have before the document's."""
    return OpenApi(json.loads(file.read_bytes()), prefix)


class OpenApi:
    """An oracle from an OpenAPI 3 document. Of a request it also refuses any parameter or top-level key not named."""

    def __init__(self, document, prefix=""):
        self.document, self._validators = document, {}
        by_fewest_variables = sorted(document["paths"], key=lambda template: template.count("{"))
        self._paths = [(template_pattern(prefix + template), template) for template in by_fewest_variables]

    def request_problems(self, request):
        if not (operation := self.operation(request)):
            return ["the vendor describes no such operation"]
        declared = {each["name"]: each for each in operation["parameters"] if each["in"] == "query"}
        problems = [f"unknown parameter {name}" for name in request.query if name not in declared]
        for name, parameter in declared.items():
            if name in request.query:
                schema, text = parameter.get("schema", {}), request.query[name]
                problems += self.problems(schema, text) and self.problems(schema, _typed(text, self.resolved(schema)))
            elif parameter.get("required"):
                problems.append(f"missing parameter {name}")
        body = self.resolved(operation.get("requestBody", {}))
        if request.json is None:
            return problems + (["missing body"] if body.get("required") and not request.body else [])
        if (schema := _json_schema(body)) is None:
            return [*problems, "the operation takes no JSON body"]
        if known := self.resolved(schema).get("properties"):
            problems += [f"unknown key {key}" for key in request.json if key not in known]
        return problems + self.problems(schema, request.json)

    def reply_problems(self, request, reply):
        responses = (self.operation(request) or {}).get("responses", {})
        if (response := responses.get(str(reply.status))) is None:
            return [f"status {reply.status} is not described"] if reply.status < 300 else []
        schema = _json_schema(self.resolved(response))
        return self.problems(schema, reply.json) if schema and reply.json is not None else []

    def operation(self, request):
        for pattern, template in self._paths:
            item = self.document["paths"][template]
            if (operation := item.get(request.method.lower())) and pattern.fullmatch(request.path):
                parameters = [*item.get("parameters", ()), *operation.get("parameters", ())]
                return operation | {"parameters": list(map(self.resolved, parameters))}
        return None

    def problems(self, schema, value):
        key = json.dumps(schema)
        if key not in self._validators:
            definitions = {}
            root = {"allOf": [self._plain(schema, definitions)], "definitions": definitions}
            self._validators[key] = jsonschema_rs.Draft7Validator(root, validate_formats=False)
        return [f"{error.instance_path}: {error.message[:300]}" for error in self._validators[key].iter_errors(value)]

    def resolved(self, node):
        while "$ref" in node:
            steps, node = node["$ref"].split("/")[1:], self.document
            for step in steps:
                node = node[step.replace("~1", "/")]
        return node

    def _plain(self, node, definitions):
        """As JSON Schema, with only the definitions that it needs."""
        if isinstance(node, list):
            return [self._plain(each, definitions) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            name = re.sub(r"\W", "_", node["$ref"])
            if name not in definitions:
                definitions[name] = {}
                definitions[name] = self._plain(self.resolved(node), definitions)
            plain = {"$ref": f"#/definitions/{name}"}
        else:
            plain = {key: self._plain(each, definitions) for key, each in node.items() if key not in _NOT_SCHEMAS}
            plain |= {key: node[key] for key in ("enum", "const") if key in node}
            if "properties" in node:
                plain["properties"] = {key: self._plain(each, definitions) for key, each in node["properties"].items()}
        return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


_NOT_SCHEMAS = ("properties", "enum", "const", "example", "examples", "default", "description", "discriminator")


def template_pattern(template):
    """Matches the paths of `/issues/{key}`, with a group for each variable."""
    return re.compile("([^/]+)".join(map(re.escape, re.split(r"\{[^}]*\}", template))))


def _json_schema(holder):
    return next((each.get("schema") for kind, each in holder.get("content", {}).items() if "json" in kind), None)


def _typed(text, schema):
    if schema.get("type") == "array":
        return text.split(",")
    try:
        return json.loads(text)
    except ValueError:
        return text
