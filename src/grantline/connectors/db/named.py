"""Named queries and views: reviewed statements as capabilities of their own. They pass the guard that free SQL does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from grantline.connectors.api import Call, Found, Offer, Withheld
from grantline.connectors.db.capabilities import QUERY, Query, QueryFields
from grantline.connectors.db.parameters import Template
from grantline.connectors.db.settings import Dialect, NamedQuery, SqlSettings, View
from grantline.connectors.db.tokens import quoted, split
from grantline.connectors.declared import object_schema, of_caller
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError, did_you_mean

if TYPE_CHECKING:
    from grantline.connectors.db.database import Database


class Named:
    def __init__(self, resource: str, name: str, written: NamedQuery | View, dialect: Dialect) -> None:
        """Raises `CallError`."""
        self._name, self._written, self._dialect = name, written, dialect
        self._filters = written.filters if isinstance(written, View) else {}
        self._key = key_of(resource, name, written)
        self._plain = self._template({})
        self._check()
        arguments = written.arguments | self._filters
        self.capability = Capability(
            id=f"{resource}.{name}",
            description=written.description,
            risk=written.risk,
            schema=object_schema(
                {name: each.schema for name, each in arguments.items()},
                [name for name, each in written.arguments.items() if each.required],
            ),
            fields=QueryFields,
            paging=QUERY.paging,
            errors=("conflict", "too_large", "source_rejected", "source_unavailable"),
            takes_resource=False,
        )

    async def run(self, database: "Database", arguments: dict[str, Any], call: Call) -> Found:
        given = self.capability.defaults | arguments | of_caller(self._written.caller, call.principal)
        found = await self._answer(database, given, call)
        found.items[0].object_id = self._name
        return found

    async def check(self, database: "Database", call: Call) -> None:
        """Runs it with every value NULL, which shows a missing table or column."""
        await self._answer(database, dict.fromkeys(self._filters), call)

    async def _answer(self, database: "Database", given: dict[str, Any], call: Call) -> Found:
        query, judged = self._query(given), False
        try:
            await database.verdict(query.sql, call)
            judged = True
            return await database.query(query, call)
        except CallError as error:
            if error.code not in ("invalid_arguments", "not_found", "denied", "source_rejected"):
                raise
            # Until the values are sent, any fault is the statement's, and so not the caller's to mend.
            code = error.code if judged or error.code == "denied" else "source_rejected"
            raise CallError(code, f"{self._key}: {error.message}") from None

    def _query(self, given: dict[str, Any]) -> Query:
        """A list fills `IN (:name)` with a placeholder for each of its values."""
        template = self._plain if self._filters.keys().isdisjoint(given) else self._template(given)
        params: dict[str, Any] = {}

        def placeholders(slot: int) -> str:
            value = given.get(template.names[slot])
            members = (value or [None]) if isinstance(value, list) else [value]
            names = {f"p{slot}_{at}": member for at, member in enumerate(members)}
            params.update(names)
            return ", ".join(f":{name}" for name in names)

        return Query(sql=template.render(placeholders), params=params)

    def _template(self, given: dict[str, Any]) -> Template:
        written = self._written
        if isinstance(written, NamedQuery):
            return Template.of(split(written.sql, self._dialect))
        # SQLite would take a misspelt name in double quotes for text.
        quoting: Dialect = "postgres" if self._dialect == "postgres" else "mysql"
        # A line break ends any comment that the operator's text ends with.
        conditions = [f"({written.where}\n)"] if written.where else []
        conditions += [f"{quoted(name, quoting)} IN (:{name})" for name in self._filters if name in given]
        sql = f"SELECT {', '.join(written.columns)}\nFROM {written.table}\n"
        sql += f"WHERE {' AND '.join(conditions)}\n" if conditions else ""
        sql += f"ORDER BY {written.order_by}" if written.order_by else ""
        return Template.of(split(sql, self._dialect))

    def _check(self) -> None:
        written, template = self._written, self._plain
        used, declared = template.names, [*written.arguments, *written.caller]
        if template.count and not used:
            raise _flaw("Name each placeholder, as in :customer.")
        if twice := [name for name in {*declared, *self._filters} if [*declared, *self._filters].count(name) > 1]:
            raise _flaw(f"`{twice[0]}` is declared twice. Give one of them another name.")
        for name in used:
            if name not in declared:
                raise _flaw(f"`:{name}` is in neither `arguments` nor `caller`.{did_you_mean(name, declared)}")
        if unused := [name for name in declared if name not in used]:
            raise _flaw(f"The SQL does not use `:{unused[0]}`, so that would limit nothing.")
        for name in (*written.arguments, *self._filters):
            if name in ("limit", "cursor") or not name.isidentifier():
                raise _flaw(f"`{name}` cannot be an argument's name. Use one word other than `limit` and `cursor`.")


def key_of(resource: str, name: str, written: NamedQuery | View) -> str:
    return f"resources.{resource}.{'views' if isinstance(written, View) else 'queries'}.{name}"


def named(resource: str, settings: SqlSettings) -> Iterator[Named | Withheld]:
    for name, written in settings.named.items():
        try:
            yield Named(resource, name, written, settings.dialect)
        except CallError as flaw:
            yield Withheld(f"{resource}.{name}", f"{key_of(resource, name, written)}: {flaw.message}")


def offers(resource: str, settings: SqlSettings) -> Iterator[Offer["Database"] | Withheld]:
    return (
        each if isinstance(each, Withheld) else Offer(each.capability, each.run) for each in named(resource, settings)
    )


def _flaw(message: str) -> CallError:
    return CallError("invalid_arguments", message)
