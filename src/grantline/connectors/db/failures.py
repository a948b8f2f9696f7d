"""Words for what a database refuses. Its own message can quote a row, so only the caller's own text is echoed."""

import re
from collections.abc import Iterable

from grantline.connectors.db.guard import Verdict
from grantline.connectors.db.settings import Dialect
from grantline.contract.errors import CallError, Code, did_you_mean

_PROBLEMS: dict[str, tuple[Code, str]] = {
    "column": ("not_found", "There is no column{subject}."),
    "table": ("not_found", "There is no table or alias{subject}. Check FROM against db.list_tables."),
    "function": ("invalid_arguments", "There is no function{subject} for these arguments. Check its name, or cast."),
    "ambiguous": ("invalid_arguments", "The name{subject} is ambiguous. Put its table before it."),
    "syntax": ("invalid_arguments", "The database found a syntax error{near}."),
    "grouping": ("invalid_arguments", "An aggregate is misplaced, or a column is missing from GROUP BY{near}."),
    "width": ("invalid_arguments", "A subquery, a branch or a row has the wrong number of columns."),
    "position": ("invalid_arguments", "A term of ORDER BY or GROUP BY matches no result column."),
    "value": ("invalid_arguments", "A value does not suit its type or its column{subject}. Check it, or cast it."),
    "json": ("invalid_arguments", "A JSON value or path is malformed."),
    "write": ("denied", "The database refused the statement, because db.query only reads."),
    "privilege": ("source_rejected", "The database's role lacks a privilege that this needs. Ask the operator."),
    "login": ("source_unavailable", "The database refused the login. Check the user in `url`, and the credential."),
    "database": ("source_unavailable", "The database that `url` names is missing, or closed to this user."),
    "unreachable": ("source_unavailable", "The database cannot be reached. Check `url`, and that the server is up."),
    "tls": ("source_unavailable", "TLS with the database failed. Check `sslmode` and `sslrootcert` in `url`."),
    "timeout": ("timeout", "The statement was stopped at the resource's `timeout`. Narrow it."),
    "busy": ("busy", "The database is locked or has no connection to spare. Try again shortly."),
    "size": ("too_large", "A value or the statement is larger than the database allows. Ask for less."),
    "duplicate": ("conflict", "A row with the same unique key exists already."),
    "reference": ("conflict", "A foreign key would be broken."),
    "null": ("invalid_arguments", "The column{subject} needs a value."),
    "check": ("invalid_arguments", "A row breaks one of the table's CHECK constraints."),
}


def failure(problem: str, subject: str = "", sql: str = "", verdict: Verdict | None = None) -> CallError:
    code, message = _PROBLEMS[problem]
    name = subject.rpartition(".")[2] if problem != "syntax" else subject
    shown = name[:60] if name and name.lower() in sql.lower() else ""
    message = message.format(subject=f" `{shown}`" if shown else "", near=f" near `{shown}`" if shown else "")
    if problem == "column":
        known = [column.name for relation in (verdict.reads if verdict else ()) for column in relation.columns]
        mend = suggestion(shown, known, verdict.schema.dialect) if verdict else ""
        if shown in known:
            mend = " Check which table it belongs to."
        message += mend or " db.describe_table gives the columns; text goes in single quotes."
    return CallError(code, message)


def suggestion(name: str, known: Iterable[str], dialect: Dialect) -> str:
    mend = did_you_mean(name, known)
    has_capitals = any(map(str.isupper, mend.partition("`")[2]))
    return f"{mend} Put a name with capitals in double quotes." if has_capitals and dialect == "postgres" else mend


def rejected(label: str, code: object) -> CallError:
    """For the rarer errors, which the engine's own name for them describes well enough."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower().removesuffix(" error")
    return CallError("source_rejected", f"The database refused the statement: {words} ({code}). Mend it and try again.")
