"""An exchange on our own server, which spares a usual request ASGI's messages, a timer, a task and a second packet."""

from collections.abc import Iterable

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from grantline.surfaces.http.connection import Connection
from grantline.surfaces.http.exchange import Exchange


def exchange_of(scope: Scope, receive: Receive, send: Send) -> Exchange:
    """It is direct unless the server is another's, or a middleware stands between."""
    cycle = getattr(send, "__self__", None)
    if type(cycle) is not RequestResponseCycle or type(connection := cycle.transport.get_protocol()) is not Connection:
        return Exchange(scope, receive, send)
    direct = _Direct(scope, receive, send)
    direct.cycle, direct.connection = cycle, connection
    return direct


class _Direct(Exchange):
    __slots__ = ("connection", "cycle")
    connection: Connection
    cycle: RequestResponseCycle

    async def body(self) -> bytes:
        cycle = self.cycle
        if cycle.more_body or cycle.disconnected:
            return await super().body()
        cycle.flow.resume_reading()  # or a client that leaves would go unnoticed
        cycle.message_event.clear()
        body, cycle.body = cycle.body, bytearray()
        return bytes(body)

    async def send_whole(self, status: int, body: bytes, headers: Iterable[tuple[bytes, bytes]]) -> None:
        cycle = self.cycle
        unusual = cycle.response_started or cycle.disconnected or cycle.flow.write_paused or not cycle.keep_alive
        if unusual or status != 200 or self.scope["method"] == "HEAD":
            return await super().send_whole(status, body, headers)
        lines = b"".join([b"%b: %b\r\n" % header for header in headers])  # at 200, none holds outside text
        cycle.transport.write(b"%b%bcontent-length: %d\r\n\r\n%b" % (STATUS_LINE[status], lines, len(body), body))
        cycle.response_started = cycle.response_complete = True
        return cycle.on_response()

    def _watch(self) -> None:
        self.connection.when_lost = self._give_up
        if self.cycle.disconnected:
            self._give_up()

    def _stop_watching(self) -> None:
        self.connection.when_lost = None
