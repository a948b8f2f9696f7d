"""One connection to PostgreSQL, on which statements travel together and every wait has a deadline.

It drives libpq's pipeline itself: replicas take turns to write, so each round trip is one that all of them wait for.
"""

import itertools
import re
import select
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import DiagnosticField, ExecStatus

from grantline.store.engine import Row, StoreError

_MAX_PREPARED = 400
_MAX_UNANSWERED = 200
_TEXT_OR_PARAMETER = re.compile(r"'[^']*'|\?")
_DEFAULTS = {
    "application_name": "grantline",
    "connect_timeout": 3,
    "target_session_attrs": "read-write",
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 5,
}
_SESSION = (
    # A server that is set to acknowledge before it has written would lose records that we have acknowledged.
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
    # Every statement has its index, and a plan made while a table was small must not outlive that.
    "SET enable_seqscan = off",
    "SET enable_bitmapscan = off",
    "SET jit = off",
    "SET client_min_messages = error",
    "SET tcp_keepalives_idle = 5",
    "SET tcp_keepalives_interval = 1",
    "SET tcp_keepalives_count = 5",
)


class Wire:
    """After any error, close it: that also ends its transaction."""

    def __init__(self, url: str, password: str | None, seconds: float | None, settings: Sequence[str]) -> None:
        self.seconds = seconds
        """How long the server may stay silent."""
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its message may quote a password
            raise StoreError("`store.url` is not a connection URL that PostgreSQL accepts.") from None
        options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "utf8"}
        if password:
            options["password"] = password
        try:
            self._connection = psycopg.connect(autocommit=True, **options)
        except psycopg.Error as error:
            raise StoreError(_first_line(error)) from None
        self._pq, self._loader = self._connection.pgconn, Transformer(self._connection)
        if self._pq.parameter_status(b"server_encoding") not in (b"UTF8", b"SQL_ASCII"):
            self.close()
            raise StoreError("The database cannot hold all text. Create it with ENCODING 'UTF8'.")
        self._socket, self._poll = self._pq.socket, select.poll()
        self._prepared: dict[str, bytes] = {}
        self._unanswered = 0
        self._pq.enter_pipeline_mode()
        try:
            for statement in (*_SESSION, *settings):
                self.send(statement)
            self.receive()
        except StoreError:
            self.close()
            raise

    def is_usable(self) -> bool:
        """Between transactions the server speaks only to say goodbye."""
        self._poll.register(self._socket, select.POLLIN)
        return not self._pq.status and not self._poll.poll(0)

    def send(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if self._unanswered >= _MAX_UNANSWERED:
            self.receive()
        self._unanswered += 1
        # PostgreSQL's text cannot hold a NUL, and libpq would cut the value there.
        values = [None if value is None else str(value).replace("\0", "\ufffd").encode() for value in parameters]
        try:
            if (name := self._prepared.get(sql)) is None:
                name = b""
                if len(self._prepared) < _MAX_PREPARED:
                    name = self._prepared[sql] = b"s%d" % len(self._prepared)
                self._pq.send_prepare(name, _numbered(sql))
            self._pq.send_query_prepared(name, values)
        except psycopg.Error as error:
            raise StoreError(_first_line(error)) from None

    def receive(self) -> list[Row]:
        """Waits for all that was sent, and gives the last statement's rows."""
        pq, last, self._unanswered = self._pq, None, 0
        try:
            pq.pipeline_sync()
            while pq.flush():
                self._wait(select.POLLIN | select.POLLOUT)
            while True:
                while pq.is_busy():
                    self._wait(select.POLLIN)
                if (result := pq.get_result()) is None:
                    if pq.status:
                        raise StoreError("The connection was lost.")
                elif result.status == ExecStatus.PIPELINE_SYNC:
                    break
                elif result.status in (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK):
                    last = result
                else:  # the rest of its message may quote a row
                    said = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or b"The connection was lost."
                    raise StoreError(said.decode(errors="replace"))
            if last is None or not last.ntuples:
                return []
            self._loader.set_pgresult(last)
            return self._loader.load_rows(0, last.ntuples, tuple)
        except psycopg.Error as error:
            raise StoreError(_first_line(error)) from None

    def close(self) -> None:
        self._connection.close()

    def _wait(self, events: int) -> None:
        self._poll.register(self._socket, events)
        if not self._poll.poll(self.seconds and self.seconds * 1000):
            raise StoreError(f"PostgreSQL did not answer in {self.seconds:g} s.")
        self._pq.consume_input()


def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return _TEXT_OR_PARAMETER.sub(lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql).encode()


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
