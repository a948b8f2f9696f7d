"""SQL that is written as text, and data libraries that the map cannot read."""

import re

from grantline.connectors.graph.frameworks.findings import Gap, SqlScript, Statement
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.values import Opaque, Value, entry, texts

_LOOKS_LIKE_SQL = re.compile(
    r"[\s(]*+(?:--[^\n]*\n\s*|/\*.*?\*/\s*|(?:begin|start)(?:\s+transaction)?\s*;\s*)*+"
    r"(?:select\s.*?\bfrom\s|with\s.*?\bas\s*\(|(?:insert|replace|merge)\s+(?:\w+\s+){0,2}into\s"
    r"|update\s+\S+(?:\s.{0,200}?)?\sset\s|delete\s+(?:\w+\s+)?from\s|truncate\s+(?:table\s+)?\S+\s*$|\{?\s*call\s+\S+\()",
    re.IGNORECASE | re.DOTALL,
)
_DECLARES = re.compile(r"(?i)\bcreate\s+(?:or\s+replace\s+)?(?:table|function|procedure)\s")
_RUNS_SQL = re.compile(
    r"(?i)\$?(?:exec|query|raw|fetch|prepare|batch|update|select|get|all|run|sql|one|many|any|none|scalar|read_sql"
    r"|insert|delete|named|must|createNative|createSQL|inSql|notInSql|exists|notExists|apply|each|unsafe)"
)
_RUNS_PREPARED = frozenset(("run", "get", "all", "each", "iterate", "execute"))
_DRIVERS = re.compile(
    r"(?:sqlite3|psycopg2?|pymysql|MySQLdb|asyncpg|aiosqlite|pg|mysql2?|better-sqlite3|database/sql)\b|.*Jdbc(?:Template|Client)|java\.sql\.Connection"
)
_EXECUTES = re.compile(
    r"(?i)execute(?:many)?|exec|query(?:For\w+|Row)?(?:Context)?|prepare(?:Statement)?|update|batchUpdate|\$\w+RawUnsafe"
)
_UNREAD = re.compile(
    r"(typeorm|sequelize|knex|drizzle-orm|kysely|objection|@mikro-orm|tortoise|peewee|pony|org\.jooq|com\.querydsl|gorm\.io)\b"
)
_USES_DATA = re.compile(
    r"(?i)find|save|creat|insert|updat|upsert|delet|remov|destroy|count|select|from|filter|get|all|fetch|where"
)


def _sql_of(value: Value) -> list[str]:
    if isinstance(value, Opaque) and value.arguments and value.name in ("sql", "SQL"):  # a tagged template
        return texts(value.arguments.get(0))
    return texts(entry(value, "text", "sql") or value)


class LiteralSql(Framework):
    languages = ("python", "java", "script", "go")

    def library_call(self, site: LibrarySite) -> Value | None:
        callee, findings = site.callee, site.frame.findings
        if site.name in _RUNS_PREPARED and (made := callee.made_by("prepare")) and made.arguments:
            written = filter(_LOOKS_LIKE_SQL.match, texts(made.arguments.get(0)))
            findings += [Statement(each, made.arguments.line, made.arguments.frame.module) for each in written]
        if _RUNS_SQL.match(site.name) or callee.arguments:
            given = [text for each in site.arguments.all[:3] for text in _sql_of(each)]
            if statements := [text for text in given if _LOOKS_LIKE_SQL.match(text)]:
                findings += [Statement(each, site.line) for each in statements]
            elif declared := [text for text in given if _DECLARES.search(text) and not site.frame.module.test]:
                self.program.findings += [SqlScript(site.frame.module.path, each) for each in declared]
            elif site.arguments.all and not given and _EXECUTES.fullmatch(site.name):
                on_cursor = isinstance(site.receiver, Opaque) and site.receiver.name == "cursor"
                if on_cursor or site.name.endswith("Unsafe") or _DRIVERS.match(callee.library):
                    findings.append(Gap("the SQL is built at run time", site.line))
        if _USES_DATA.match(site.name) and (unread := _UNREAD.match(callee.library)):
            findings.append(Gap(f"{unread[1]} is not a library that the map reads", site.line))
        return None
