"""Resolves a set of modules, and gathers what was found into a map."""

import re
from collections import defaultdict

from grantline.connectors.graph import frameworks, model
from grantline.connectors.graph.frameworks.findings import Message, Route, SqlScript, Table, found_in
from grantline.connectors.graph.indexing import front_ends
from grantline.connectors.graph.indexing.chains import Chains, place
from grantline.connectors.graph.indexing.schema import Schema
from grantline.connectors.graph.indexing.symbols import Symbols
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Module


def assemble(modules: list[Module]) -> model.CodeMap:
    program = Program(modules, frameworks.ALL)
    program.resolve()
    routes, schema = front_ends.in_use(program, _routes(program)), Schema(_scripts(program))
    tables = [each for each in program.findings if isinstance(each, Table)] + schema.tables
    symbols = Symbols(program, routes)
    chains = list(map(Chains(program.frames, tables, schema, symbols).of, routes))
    pages = front_ends.link(program, routes, chains, symbols)
    columns: dict[str, set[str]] = defaultdict(set)
    for table in tables:
        columns[table.name.lower()] |= {each.lower() for each in table.columns}
    messages = dict.fromkeys(
        (each.template, symbols.of(frame), each.line) for frame in program.frames for each in found_in(frame, Message)
    )
    problems = [f"{place(each, each.source.broken_at)} did not parse" for each in modules if each.source.broken_at]
    return model.CodeMap(
        [model.File(each.repo, each.path) for each in modules],
        symbols.all,
        chains,
        pages,
        {name: sorted(names) for name, names in columns.items()},
        [model.Message(*each) for each in messages],
        problems + [f"{each} could not be followed" for each in sorted(program.failed)],
    )


def _routes(program: Program) -> list[Route]:
    """By path. Of one that was found twice, the first."""
    distinct = {
        (each.path, each.method, each.module.repo, each.module.path, each.line): each
        for each in reversed(program.findings)
        if isinstance(each, Route) and not each.module.test
    }
    return [distinct[key] for key in sorted(distinct)]


def _scripts(program: Program) -> list[str]:
    """The SQL that declares the schema, a file at a time, in the order in which migrations run."""
    scripts = [SqlScript(each.path, each.source.text) for each in program.modules.all if each.path.endswith(".sql")]
    scripts += [each for each in program.findings if isinstance(each, SqlScript)]
    by_file: dict[str, str] = defaultdict(str)
    for script in dict.fromkeys(scripts):
        by_file[script.path] += f"{script.sql};\n"
    return [by_file[path] for path in sorted(by_file, key=_naturally)]


def _naturally(path: str) -> str:
    """So that migration 10 follows migration 9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)
