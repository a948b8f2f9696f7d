"""Inserts rows into a test database, and takes exactly those out again."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

import msgspec

from grantline.connectors.api import Call, Found
from grantline.connectors.db.capabilities import SeedRows
from grantline.connectors.db.engine import Engine, Transaction
from grantline.connectors.db.parameters import Template
from grantline.connectors.db.schema import ForeignKey, Name, Relation, Schema
from grantline.connectors.db.scopes import Shape
from grantline.connectors.db.settings import Dialect
from grantline.connectors.db.tokens import quoted
from grantline.connectors.db.values import bindable, exact, exact_rows
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.result import Item, Redaction
from grantline.contract.schemas import digest
from grantline.guards.redaction import mask

MAX_SEED_BYTES = 1 << 20

_ROW_ADDRESS = {"sqlite": ("_rowid_",), "postgres": ("tableoid", "ctid")}  # stands in for a missing primary key
_VALUE = "\0"  # marks a placeholder in the SQL built here; no name can hold it


class Made(msgspec.Struct):
    """What undoing a seeding needs."""

    table: str
    key_columns: tuple[str, ...]
    rows: list[tuple[list[Any], str]]
    """Each row's key, and a digest of the row as it was committed."""


class Seeder:
    def __init__(
        self, resource: str, engine: Engine, find: Callable[[str, Call], Awaitable[tuple[Relation, Shape, Schema]]]
    ) -> None:
        self._resource, self._engine, self._find = resource, engine, find

    async def seed(self, arguments: SeedRows, call: Call) -> Found:
        if len(msgspec.json.encode(arguments.rows)) > MAX_SEED_BYTES:
            raise CallError("too_large", f"The rows are over {MAX_SEED_BYTES >> 20} MiB. Send them in several calls.")
        relation, shape, schema = await self._find(arguments.table, call)
        label, primary = schema.label(relation), (await self._engine.keys(relation, call)).primary
        if relation.kind != "table" or not relation.transactional:
            raise CallError("denied", f"`{label}` is not an ordinary table with transactions, so it cannot be seeded.")
        if not (key_columns := primary or _ROW_ADDRESS.get(schema.dialect)):
            raise CallError("denied", f"`{label}` has no primary key, so seeded rows could not be undone. Add one.")
        table = _Table(relation, key_columns, schema.dialect)
        rows = [table.checked(row) for row in arguments.rows]

        async with self._engine.writing(call) as transaction:
            keys = []
            for number, row in enumerate(rows, 1):
                try:
                    keys.append(await table.insert(transaction, row, returning=self._engine.name != "mysql"))
                except CallError as error:
                    raise CallError(error.code, f"Nothing was inserted. Row {number}: {error.message}") from None
            # Read back last, since a trigger on one row may change another.
            stored = [await table.select(transaction, key) for key in keys]
            if any(len(found) != 1 for found in stored):
                raise CallError("source_rejected", "Nothing was inserted: a row could not be found again by its key.")
        made = Made(label, key_columns, [(key, _digest(found)) for key, found in zip(keys, stored, strict=True)])
        return self._receipt(made, shape, call, has_key=bool(primary))

    async def undo(self, saved: Any, call: Call) -> None:
        made = msgspec.convert(saved, Made)
        relation, _, schema = await self._find(made.table, call)
        table = _Table(relation, made.key_columns, schema.dialect)
        links = [
            key for key in (await self._engine.keys(relation, call)).foreign if schema.find(key.target) is relation
        ]
        async with self._engine.writing(call) as transaction:
            for key, expected in reversed(made.rows):
                for link in links:
                    if await table.is_referred_to(transaction, key, link):  # deleting could cascade to those rows
                        raise CallError("conflict", "Nothing was removed: other rows now refer to a seeded row.")
                if _digest(await table.delete(transaction, key)) != expected:
                    raise CallError("conflict", "Nothing was removed: a seeded row has since been changed or deleted.")

    def _receipt(self, made: Made, shape: Shape, call: Call, *, has_key: bool) -> Found:
        masks = {output.name: output.mask.kind for output in shape.outputs + shape.hidden if output.mask}
        columns = list(made.key_columns) if has_key else []
        keys, room = [], call.max_bytes // 2  # the rest is for what redaction adds
        for key, _ in made.rows if has_key else ():
            shown = [mask(masks[name]) if name in masks else value for name, value in zip(columns, key, strict=True)]
            if (room := room - len(msgspec.json.encode(shown)) - 1) < 0:
                break
            keys.append(shown)
        item = Item(
            object_type="seeded_rows",
            object_id=made.table,
            updated_at=None,
            evidence_url_or_path=f"{self._resource}: {made.table}",
            summary=f"inserted {len(made.rows)} row(s)",
            fields={"table": made.table, "inserted": len(made.rows), "key_columns": columns, "keys": keys},
        )
        return Found(
            [item],
            redactions=[Redaction("items.0.fields.keys", masks[name], len(keys)) for name in columns if name in masks],
            notes=[f"Only the first {len(keys)} keys fit here."] if has_key and len(keys) < len(made.rows) else (),
            undo=msgspec.json.decode(msgspec.json.encode(made)),
        )


class _Table:
    """The statements on one table. Names come from the catalogue, and values are always parameters."""

    def __init__(self, relation: Relation, key_columns: tuple[str, ...], dialect: Dialect) -> None:
        self._relation, self._key_columns, self._dialect = relation, key_columns, dialect
        self._columns = {column.name: column for column in relation.columns}
        self._name = self._qualified(Name(relation.schema, relation.name))
        self._where = " AND ".join(f"{self._name}.{quoted(name, dialect)} = {_VALUE}" for name in key_columns)

    def checked(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row under its columns' own names."""
        checked = {}
        for written, value in row.items():
            alike = (
                [written] if written in self._columns else [n for n in self._columns if n.lower() == written.lower()]
            )
            if len(alike) != 1:
                mend = did_you_mean(written, self._columns)
                raise CallError("not_found", f"`{self._relation.name}` has no column `{written[:100]}`.{mend}")
            if alike[0] in checked or self._columns[alike[0]].generated is not None:
                raise CallError("invalid_arguments", f"`{alike[0]}` is given twice, or is computed. Leave it out.")
            checked[alike[0]] = bindable(value)
        return checked

    async def insert(self, transaction: Transaction, row: dict[str, Any], *, returning: bool) -> list[Any]:
        # A SQLite table's own ON CONFLICT REPLACE would delete the row that is in the way.
        verb = "INSERT OR ABORT" if self._dialect == "sqlite" else "INSERT"
        values = f"({self._listed(row)}) VALUES ({', '.join(_VALUE * len(row))})"
        sql = f"{verb} INTO {self._name} {values if row or self._dialect == 'mysql' else 'DEFAULT VALUES'}"
        if returning:
            inserted = await _run(transaction, f"{sql} RETURNING {self._listed(self._key_columns)}", list(row.values()))
            if not inserted:
                raise CallError("source_rejected", "A trigger turned the row away.")
            return [exact(value) for value in inserted[0]]
        await _run(transaction, sql, list(row.values()))
        key = []
        for name in self._key_columns:
            if self._columns[name].automatic and row.get(name) in (None, 0, "0"):
                key.append(exact((await _run(transaction, "SELECT LAST_INSERT_ID()", []))[0][0]))
            elif name in row:
                key.append(exact(row[name]))
            else:
                raise CallError("invalid_arguments", f"MySQL does not tell the key that it chose. Give `{name}`.")
        return key

    async def select(self, transaction: Transaction, key: list[Any]) -> Sequence[Sequence[Any]]:
        lock = " FOR UPDATE" if self._dialect == "mysql" else ""
        return await _run(transaction, f"SELECT * FROM {self._name} WHERE {self._where}{lock}", _bound(key))

    async def delete(self, transaction: Transaction, key: list[Any]) -> Sequence[Sequence[Any]]:
        """Gives what it deleted."""
        sql = f"DELETE FROM {self._name} WHERE {self._where}"
        if self._dialect == "postgres":
            return await _run(transaction, f"{sql} RETURNING *", _bound(key))
        rows = await self.select(transaction, key)
        await _run(transaction, sql, _bound(key))
        return rows

    async def is_referred_to(self, transaction: Transaction, key: list[Any], link: ForeignKey) -> bool:
        own = link.table == (self._relation.schema, self._relation.name)  # then a row may refer to itself
        pairs = zip(link.columns, link.references, strict=True)
        on = " AND ".join(f"referrer.{self._listed([a])} = {self._name}.{self._listed([b])}" for a, b in pairs)
        chosen = ", ".join(f"referrer.{self._listed([name])}" for name in self._key_columns) if own else "1"
        source = f"{self._name} JOIN {self._qualified(link.table)} referrer ON {on}"
        rows = await _run(transaction, f"SELECT {chosen} FROM {source} WHERE {self._where} LIMIT 2", _bound(key))
        return any(not own or exact(list(row)) != key for row in rows)

    def _listed(self, names: Iterable[str]) -> str:
        return ", ".join(quoted(name, self._dialect) for name in names)

    def _qualified(self, name: Name) -> str:
        return ".".join(quoted(part, self._dialect) for part in name)


async def _run(transaction: Transaction, sql: str, values: list[Any]) -> Sequence[Sequence[Any]]:
    return await transaction.run(Template.joining(*sql.split(_VALUE)), values)


def _bound(key: list[Any]) -> list[Any]:
    return [bindable(value) for value in key]


def _digest(rows: Sequence[Sequence[Any]]) -> str:
    return digest(exact_rows(rows))[-24:]
