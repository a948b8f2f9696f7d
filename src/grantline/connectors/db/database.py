"""One `sql` resource, open: its engine behind its guard."""

import asyncio
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, Literal

from msgspec.json import encode

from grantline.connectors.api import Call, Context, Finding, Found, Withheld
from grantline.connectors.db.capabilities import DescribeTable, Query
from grantline.connectors.db.engine import Engine
from grantline.connectors.db.exposure import Exposure, names
from grantline.connectors.db.failures import suggestion
from grantline.connectors.db.guard import Guard, SchemaChanged, UnknownTable, Verdict, wanted_by, widened
from grantline.connectors.db.named import named
from grantline.connectors.db.page import Page
from grantline.connectors.db.schema import MYSQL_SYSTEM_SCHEMAS, Name, Relation, Schema, Wanted, ascii_lower
from grantline.connectors.db.scopes import Shape
from grantline.connectors.db.seeding import Seeder
from grantline.connectors.db.settings import SqlSettings, parts_of
from grantline.connectors.db.statement import parse
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.result import Item, Redaction

_KEPT_VERDICTS = 512
_KEPT_SQL = 16_000
_SHORT_SQL = 1000  # parses in about a millisecond; longer text is checked on a thread
_NO_TABLES = 'The resource\'s `tables` setting is empty, which allows nothing. List tables there, or write ["*"].'


class Database:
    def __init__(self, settings: SqlSettings, context: Context) -> None:
        self.resource, self.settings = context.resource, settings
        self.exposure = Exposure(settings, context.objects)
        self.engine = _engine(settings, context.folder)
        self.seeder = Seeder(self.resource, self.engine, self.table)
        self._verdicts: dict[str, Verdict] = {}

    async def query(self, arguments: Query, call: Call) -> Found:
        sql = arguments.sql
        for _ in range(3):
            verdict = await self.verdict(sql, call)
            page = Page(verdict, call)
            try:
                await self.engine.read(verdict, verdict.template.values(arguments.params), page, call)
            except SchemaChanged:
                self._verdicts.pop(sql, None)
                continue
            position, count = page.finish(), len(page.rows)
            item = Item(
                object_type="query_result",
                object_id=verdict.evidence or "query",
                updated_at=None,
                evidence_url_or_path=f"{self.resource}: {verdict.evidence}" if verdict.evidence else self.resource,
                summary=f"rows {page.first + 1}-{page.first + count}" if count else "no rows",
                fields={"columns": page.columns, "rows": page.rows},
            )
            masked = [Redaction("items.0.fields.rows", kind, count) for kind, count in page.masked.items()]
            return Found([item], position, redactions=masked)
        raise CallError("conflict", "The database's schema keeps changing. Try again when the migration has ended.")

    async def verdict(self, sql: str, call: Call) -> Verdict:
        return self._verdicts.get(sql) or await self._judge(sql, call)

    async def list_tables(self, _: object, call: Call) -> Found:
        if not self.settings.tables:
            raise CallError("denied", _NO_TABLES)
        schema = await self._whole_schema(call)

        def page() -> list[Relation]:
            later = (each for each in self._allowed(schema) if not call.position or schema.label(each) > call.position)
            return list(islice((each for each in later if not self._obstacle(each, schema)), call.limit + 1))

        found = await asyncio.to_thread(page)
        items = [self._item(relation, schema) for relation in found[: call.limit]]
        return Found(items, items[-1].object_id if len(found) > call.limit else None)

    async def describe_table(self, arguments: DescribeTable, call: Call) -> Found:
        relation, shape, schema = await self.table(arguments.table, call)
        keys = await self.engine.keys(relation, call)
        own = [key for key in keys.foreign if key.table == (relation.schema, relation.name)]
        targets = await self.engine.schema(Wanted(frozenset(key.target for key in own)), call) if own else schema
        masked = {output.name for output in shape.outputs + shape.hidden if output.mask}
        first: int = call.position or 0
        columns = [
            {
                "name": column.name,
                "type": column.type,
                "nullable": column.nullable,
                "default": None if column.name in masked else column.default,
                "masked": column.name in masked,
                "comment": column.comment,
            }
            for column in relation.columns[first : first + call.limit]
        ]
        foreign_keys = [
            {"columns": list(key.columns), "table": targets.label(target), "references": list(key.references)}
            for key in own
            if (target := targets.find(key.target)) and self.exposure.allows(target, targets)
        ]
        indexes = [{"name": each.name, "columns": list(each.columns), "unique": each.unique} for each in keys.indexes]
        details = {"primary_key": list(keys.primary), "foreign_keys": foreign_keys, "indexes": indexes}
        room = call.max_bytes * 0.9 - len(encode(self._item(relation, schema, **details)))  # the rest is for masks
        fitting = max(1, bisect(list(accumulate(len(encode(column)) + 1 for column in columns)), room))
        item = self._item(relation, schema, columns=columns[:fitting], **details)
        return Found([item], first + fitting if first + fitting < len(relation.columns) else None)

    async def check(self, call: Call) -> list[Finding]:
        settings = self.settings
        try:
            schema = await self._whole_schema(call)
            powers = await self.engine.powers(call)
        except CallError as error:
            return [Finding("error", error.message)]
        if settings.environment == "test" and "write" in settings.allow and not settings.write_user:
            powers = [power for power in powers if power != "write"]
        findings = [] if settings.tables else [Finding("warning", _NO_TABLES)]
        if powers:
            mend = "Connect as a role that can only SELECT, so that the database itself refuses anything else."
            findings.append(Finding("warning", f"The database role can {' and '.join(powers)}. {mend}"))
        for each in named(self.resource, settings):
            try:
                if isinstance(each, Withheld):
                    findings.append(Finding("error", each.reason))
                else:
                    await each.check(self, call)
            except CallError as error:
                findings.append(Finding("error", error.message))
        return findings + await asyncio.to_thread(lambda: list(self._idle_entries(schema)))

    async def table(self, written: str, call: Call) -> tuple[Relation, Shape, Schema]:
        """An allowed table, named as db.list_tables gives it or as SQL would."""
        dotted = Name(*["", *parts_of(written)][-2:])
        spellings = [Name("", written), dotted, Name(*map(ascii_lower, dotted))]
        if "\0" in written:
            raise UnknownTable(dotted)
        schema, _ = await self._schema_for(Wanted(frozenset(spellings)), call)
        name = next((each for each in spellings if schema.find(each)), dotted)
        try:
            shape = Guard(self.exposure, schema).shape(name)
        except UnknownTable as error:
            raise await self._with_suggestion(error, call) from None
        relation = schema.find(name)
        assert relation
        return relation, shape, schema

    async def _judge(self, sql: str, call: Call) -> Verdict:
        if not self.settings.tables:
            raise CallError("denied", _NO_TABLES)
        dialect, short = self.settings.dialect, len(sql) < _SHORT_SQL
        statement = parse(sql, dialect) if short else await asyncio.to_thread(parse, sql, dialect)
        schema, wanted = await self._schema_for(wanted_by(statement), call)
        judge = Guard(self.exposure, schema).judge
        try:
            verdict = judge(statement, wanted) if short else await asyncio.to_thread(judge, statement, wanted)
        except UnknownTable as error:
            raise await self._with_suggestion(error, call) from None
        if len(sql) < _KEPT_SQL:
            self._verdicts[sql] = verdict
        if len(self._verdicts) > _KEPT_VERDICTS:
            del self._verdicts[next(iter(self._verdicts))]
        return verdict

    async def _schema_for(self, wanted: Wanted, call: Call) -> tuple[Schema, Wanted]:
        while True:
            schema = await self.engine.schema(wanted, call)
            if (wider := widened(wanted, schema)) == wanted:
                return schema, wanted
            wanted = wider

    async def _whole_schema(self, call: Call) -> Schema:
        """Every table, and what is known of the functions that views call."""
        schema = await self.engine.schema(None, call)
        views = frozenset(Name(each.schema, each.name) for each in self._allowed(schema) if each.kind == "view")
        if not views:
            return schema
        functions = (await asyncio.to_thread(widened, Wanted(views), schema)).functions
        called = await self.engine.schema(Wanted(frozenset(), functions), call)
        return replace(schema, unsafe_functions=called.unsafe_functions)

    async def _with_suggestion(self, error: UnknownTable, call: Call) -> CallError:
        schema = await self.engine.schema(None, call)
        mend = suggestion(str(error.name), map(schema.label, self._allowed(schema)), schema.dialect)
        return CallError("not_found", error.message + (mend or " db.list_tables gives what can be read."))

    def _allowed(self, schema: Schema) -> Iterable[Relation]:
        return sorted((each for each in schema.relations if self.exposure.allows(each, schema)), key=schema.label)

    def _obstacle(self, relation: Relation, schema: Schema) -> str | None:
        """Why an allowed view still cannot be read."""
        try:
            if relation.kind in ("view", "virtual"):
                Guard(self.exposure, schema).shape(Name(relation.schema, relation.name))
        except CallError as error:
            return error.message
        except RecursionError:
            return f"The view `{relation.name}` is defined in a circle."
        return None

    def _idle_entries(self, schema: Schema) -> Iterator[Finding]:
        settings, relations = self.settings, schema.relations
        for entry in settings.tables:
            if not any(self.exposure.admits(entry, each, schema) for each in relations) and not (
                schema.dialect == "mysql" and parts_of(entry)[0].lower() in MYSQL_SYSTEM_SCHEMAS
            ):
                mend = did_you_mean(entry, (schema.label(each) for each in relations if each.kind != "system"))
                yield Finding("warning", f"`{entry}` in `tables` matches no table.{mend}")
        columns = [(each, column) for each in relations if each.kind != "system" for column in each.columns]
        for key, entries in (("mask", settings.mask), ("unmask", settings.unmask)):
            for entry in entries:
                if not any(names(entry, *column) for column in columns):
                    mend = did_you_mean(entry, (f"{each.name}.{column.name}" for each, column in columns))
                    # A misspelt mask leaves its column in view.
                    level: Literal["error", "warning"] = "error" if key == "mask" else "warning"
                    yield Finding(level, f"`{entry}` in `{key}` matches no column.{mend}")
        for relation in self._allowed(schema):
            if obstacle := self._obstacle(relation, schema):
                yield Finding("warning", obstacle)

    def _item(self, relation: Relation, schema: Schema, **details: Any) -> Item:
        label, kind = schema.label(relation), "view" if relation.kind == "view" else "table"
        return Item(
            object_type=kind,
            object_id=label,
            updated_at=None,
            evidence_url_or_path=f"{self.resource}: {label}",
            summary=f"{kind} with {len(relation.columns)} columns",
            fields={"name": label, "kind": kind, "engine": self.engine.name, "comment": relation.comment, **details},
        )


def _engine(settings: SqlSettings, folder: Path) -> Engine:
    try:
        match settings.dialect:
            case "sqlite":
                from grantline.connectors.db.sqlite import Sqlite

                return Sqlite(settings.file(folder))
            case "postgres":
                from grantline.connectors.db.postgres import Postgres

                return Postgres(settings, folder)
            case "mysql":
                from grantline.connectors.db.mysql import Mysql

                return Mysql(settings, folder)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("asyncpg", "asyncmy"):
            raise
        mend = f"pip install 'grantline[{settings.dialect}]'"
        raise CallError("source_unavailable", f"This database's driver is not installed. Run `{mend}`.") from None
