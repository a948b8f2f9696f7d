"""Writes docs/reference.md and the snapshots of the capabilities' contracts. A test holds both up to date."""

import json
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
import msgspec

from grantline.config.project import ProjectSettings
from grantline.config.settings import Reference, ResourceSettings, Settings
from grantline.connectors.api import Offer
from grantline.contract.capability import Capability
from grantline.contract.errors import Code
from grantline.gateway.actions.status import GET_STATUS
from grantline.gateway.registry import connector_for
from grantline.surfaces.cli import grantline
from grantline.surfaces.http.exchange import STATUS
from scripts.examples import PAGES, ROOT, resources

SNAPSHOTS = ROOT / "tests" / "snapshots"
KINDS = sorted(
    entry.name for entry in entry_points(group="grantline.connectors") if entry.value.startswith("grantline.")
)

VARIABLES = {
    "GRANTLINE_CONFIG": "The configuration, which is then trusted, as with `--config`",
    "GRANTLINE_STATE_DIR": "The folder of the store, its key and the caches",
    "GRANTLINE_TOKEN_FILE": "A file that holds a lease's token. stdio, the CLI and Python then act under that lease",
    "GRANTLINE_SEARCH_MODEL": "A folder that holds [tool search](tool-search.md)'s model, or `off`",
    "GRANTLINE_LOG": "The level of the log: `debug`, `info`, `warning` (the default) or `error`",
    "GRANTLINE_LOG_FORMAT": "`text` or `json`, as with `--log-format`",
}

_MEANINGS: dict[Code, str] = {
    "invalid_arguments": "The arguments do not fit. Mend them",
    "unknown_capability": "It does not exist, or is not granted to this caller",
    "unauthenticated": "The token is missing, wrong, expired or revoked",
    "denied": "A rule, a guard or a person refused this very call",
    "budget_exhausted": "The lease's budget is spent",
    "not_found": "No such object or resource, or none that this caller may see",
    "conflict": "The source has changed, or the call clashes with an earlier one",
    "definition_changed": "An outside tool differs from its pin. Review it with `pin`",
    "busy": "At the limit of concurrent calls. Nothing was done",
    "rate_limited": "The lease's rate, or the source's",
    "timeout": "No answer within the resource's `timeout`",
    "too_large": "Past a limit of size or nesting",
    "source_unavailable": "The source cannot be reached, or its credential cannot be used",
    "source_rejected": "The source answered with a refusal or a failure",
    "outcome_unknown": "A write was sent, and may or may not have happened",
    "audit_unavailable": "The ledger cannot be written, so nothing is released",
    "internal": "A fault in Grantline. Its log has the place",
}


def built_in() -> dict[Capability, set[str]]:
    """Each capability, with the kinds that offer it in the manual's examples."""
    found = defaultdict(set, {GET_STATUS: {"any with a write"}})
    for name, settings in (each for page in PAGES for each in resources(page)):
        for offer in connector_for(settings.kind).offers(name, settings, {}):
            if isinstance(offer, Offer) and offer.capability.raw_schema is None:
                found[offer.capability].add(settings.kind)
    return dict(sorted(found.items(), key=lambda entry: entry[0].versioned_id))


def snapshots() -> dict[Path, str]:
    families: dict[str, dict[str, Any]] = defaultdict(dict)
    for each in built_in():
        keys = ("name", "description", "risk", "operation", "scopes", "errors", "audited", "repeats", "input_schema")
        item = (each.output_schema or {})["properties"]["items"]["items"]["properties"]
        contract = {key: getattr(each, key) for key in (*keys, "schema_hash")} | {"fields": item["fields"]}
        families[each.id.partition(".")[0]][each.versioned_id] = contract
    return {
        SNAPSHOTS / f"{name}.json": json.dumps(family, indent=1, ensure_ascii=False) + "\n"
        for name, family in families.items()
    }


def _table(*heads: str) -> Iterator[str]:
    yield "\n" + _row(*heads)
    yield "|" + "---|" * len(heads)


def _row(*cells: object) -> str:
    return "| " + " | ".join(" ".join(str(cell).replace("|", "\\|").split()) for cell in cells) + " |"


def _capabilities() -> Iterator[str]:
    yield "\n## Capabilities\n\nRequired arguments are bold. Each also takes `resource`;"
    yield "a list takes `limit` and `cursor`, and a write `idempotency_key`. `grantline tools --json` has the schemas."
    yield from _table("Capability", "Risk", "Arguments", "Kinds", "Does")
    for capability, kinds in built_in().items():
        schema = capability.input_schema
        own = [name for name in schema.get("properties", ()) if name not in capability.added_arguments]
        arguments = ", ".join(f"**{name}**" if name in schema.get("required", ()) else name for name in own)
        yield _row(f"`{capability.id}`", capability.risk, arguments, ", ".join(sorted(kinds)), capability.description)


def tables() -> Iterator[tuple[str, Any]]:
    """Each table of the file, by the words that lead to it. One that stands in several places comes once."""
    seen = set()

    def within(place: str, path: str, model: Any) -> Iterator[tuple[str, Any]]:
        yield place, model
        for field in msgspec.structs.fields(model):
            for steps, inner in _tables_in(field.type):
                if inner not in seen:
                    seen.add(inner)
                    key = f"{path}{field.encode_name}{steps}"
                    if inner is Reference:
                        yield from within("any `credential`, secret or key", "credential.", inner)
                    else:
                        yield from within(f"`{key}`", f"{key}.", inner)

    yield from within("the top of the file", "", ProjectSettings)
    yield from within("`resources.NAME`", "resources.NAME.", ResourceSettings)
    for kind in KINDS:
        yield from within(f'`kind = "{kind}"`', f"{kind}: ", connector_for(kind).settings)


def _tables_in(annotation: Any, steps: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield steps, annotation
    for inner in get_args(annotation):
        yield from _tables_in(inner, steps + (".NAME" if get_origin(annotation) is dict else ""))


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    parts = () if get_origin(annotation) is dict else get_args(annotation)
    return [each for part in parts for each in _choices(part)]


def _keys(model: Any) -> str:
    def shown(field: msgspec.structs.FieldInfo) -> str:
        default, choices = field.default, "/".join(map(str, _choices(field.type)))
        words = f"**{field.encode_name}**" if field.required else field.encode_name
        if isinstance(default, str | int | float) or (isinstance(default, tuple) and default):
            words += f" = `{default:g}`" if isinstance(default, float) else f" = `{json.dumps(default)}`"
        return words + (f" ({choices})" if choices else "")

    is_kind = issubclass(model, ResourceSettings) and model is not ResourceSettings
    inherited = {field.name: field.default for field in msgspec.structs.fields(ResourceSettings)} if is_kind else {}
    return ", ".join(shown(f) for f in msgspec.structs.fields(model) if f.default != inherited.get(f.name, ...))


def _settings() -> Iterator[str]:
    yield "\n## Settings\n\nRequired keys are bold, and choices are in brackets. A duration is seconds, or text such as"
    yield '`"15m"`. A kind has the keys of `resources.NAME` too. `grantline schema` gives the schema.'
    yield from _table("Table", "Keys and defaults")
    yield from (_row(place, _keys(model)) for place, model in tables())
    yield "\n## Variables"
    yield from _table("Variable", "Names")
    yield from (_row(f"`{name}`", meaning) for name, meaning in VARIABLES.items())


def commands(group: click.Group = grantline, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        elif command:
            yield prefix + name, command


def _commands() -> Iterator[str]:
    yield "\n## Commands\n\nEach also takes `--config`, `--project-dir`, `--json` and `--help`."
    yield from _table("Command", "Options", "Does")
    for name, command in commands():
        context = click.Context(command)
        words = [each.make_metavar(context) for each in command.params if isinstance(each, click.Argument)]
        options = [max(each.opts, key=len) for each in command.params if isinstance(each, click.Option)]
        own = [each for each in options if each not in ("--config", "--project-dir", "--json")]
        yield _row(f"`{' '.join([name, *words])}`", " ".join(own), command.get_short_help_str(200))


def page() -> str:
    lines = [
        "# Reference\n\nGenerated from the code by `make reference`.",
        *_capabilities(),
        *_settings(),
        *_commands(),
    ]
    lines += ["\n## Errors", *_table("Code", "HTTP", "Meaning")]
    lines += [_row(f"`{code}`", STATUS[code], _MEANINGS[code]) for code in get_args(Code)]
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    return snapshots() | {ROOT / "docs" / "reference.md": page()}


if __name__ == "__main__":
    SNAPSHOTS.mkdir(exist_ok=True)
    for stale in SNAPSHOTS.glob("*.json"):
        stale.unlink()
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
