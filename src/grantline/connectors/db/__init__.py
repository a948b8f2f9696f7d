"""`sql` resources: SQLite, PostgreSQL, MySQL and MariaDB. The parser and the drivers load when one is opened."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from grantline.config.lock import Pins
from grantline.connectors.api import Connector, Context, Offer, Withheld
from grantline.connectors.db.capabilities import DESCRIBE_TABLE, LIST_TABLES, QUERY, SEED_ROWS
from grantline.connectors.db.detection import detect
from grantline.connectors.db.settings import SqlSettings

if TYPE_CHECKING:
    from grantline.connectors.db.database import Database


@asynccontextmanager
async def _open(settings: SqlSettings, context: Context) -> AsyncIterator["Database"]:
    from grantline.connectors.db.database import Database

    database = Database(settings, context)
    try:
        yield database
    finally:
        await database.engine.close()


def _offers(resource: str, settings: SqlSettings, pins: Pins) -> Iterator[Offer["Database"] | Withheld]:
    if settings.named:
        from grantline.connectors.db import named

        yield from named.offers(resource, settings)
    if settings.takes_free_sql:
        yield Offer(LIST_TABLES, lambda database, arguments, call: database.list_tables(arguments, call))
        yield Offer(DESCRIBE_TABLE, lambda database, arguments, call: database.describe_table(arguments, call))
        yield Offer(QUERY, lambda database, arguments, call: database.query(arguments, call))
    else:
        reason = f"`{resource}` serves only its named queries and views. `free_sql = true` would open all their rows."
        yield from (Withheld(each.id, reason) for each in (LIST_TABLES, DESCRIBE_TABLE, QUERY))
    if settings.environment != "test":
        reason = (
            f'A database is seeded only where `environment = "test"`, and `{resource}` is "{settings.environment}".'
        )
        yield Withheld(SEED_ROWS.id, reason)
    else:
        yield Offer(
            SEED_ROWS,
            lambda database, arguments, call: database.seeder.seed(arguments, call),
            undo=lambda database, made, call: database.seeder.undo(made, call),
        )


sql: Connector[SqlSettings, "Database"] = Connector(
    version="1",
    settings=SqlSettings,
    open=_open,
    offers=_offers,
    imports=lambda settings: (f"{__name__}.database", f"{__name__}.{settings.dialect}"),
    check=lambda database, call: database.check(call),
    detect=detect,
    files=SqlSettings.files,
    exclusive=True,
    limits_objects=True,
)
