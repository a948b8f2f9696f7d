"""The one HTTP client: named origins only, vetted addresses, checked redirects, capped replies, nothing sent twice.

It sets no deadline of its own, since the road cancels the task.
"""

import asyncio
import re
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

from msgspec import Struct
from yarl import URL

from grantline.contract.errors import CallError
from grantline.guards import egress
from grantline.guards.connections import Pool, Response
from grantline.guards.tracing import outgoing_traceparent
from grantline.version import __version__

MAX_REPLY_BYTES = 8 << 20
MAX_REDIRECTS = 5
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FRAMING_HEADERS = frozenset({"host", "content-length", "transfer-encoding"})
_NOT_HEADER_TEXT = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_USUAL_HEADERS = {
    "user-agent": f"User-Agent: grantline/{__version__}\r\n",
    "accept": "Accept: */*\r\n",
    "accept-encoding": "Accept-Encoding: gzip\r\n",
}


class Reply(Struct):
    status: int
    headers: Mapping[str, str]
    """Names match in any case."""
    body: bytes

    @property
    def retry_after(self) -> int | None:
        return retry_after(self.headers)


class Stream:
    """A reply whose body is still arriving. Leaving its block before the body ends closes the connection."""

    def __init__(self, response: Response, max_bytes: int | None) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self._response = response
        self.max_bytes = max_bytes
        self._received = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._response.release()

    async def chunks(self) -> AsyncIterator[bytes]:
        """The decompressed body, as it arrives."""
        while chunk := self._counted(await self._response.chunk()):
            yield chunk

    async def read(self) -> bytes:
        """All that is left of the body."""
        if (whole := self._response.whole()) is not None:
            return self._counted(whole)
        chunks = []
        while chunk := self._counted(await self._response.chunk()):
            chunks.append(chunk)
        return b"".join(chunks)

    def _counted(self, chunk: bytes) -> bytes:
        self._received += len(chunk)
        if self.max_bytes is not None and self._received > self.max_bytes:
            message = f"The reply from {self._response.origin} is over {self.max_bytes:,} bytes. Ask for less."
            raise CallError("too_large", message, uncertain=True)
        return chunk


class Target(Struct, frozen=True, eq=False):
    url: URL
    pool: Pool
    opening: str
    """What follows the method in every request to it."""
    has_login: bool


class Http:
    """Reaches the origins of `base_urls` and no others. Any status is a reply; any failure is a `CallError`.

    A `strict` one speaks only TLS 1.3 and follows no redirect. `ca` is what a `ca_file` holds,
    and `server_name` is the name that the certificate must bear, if not the URL's.
    """

    def __init__(
        self,
        base_urls: Iterable[str],
        *,
        ca_file: Path | None = None,
        ca: str | None = None,
        server_name: str | None = None,
        strict: bool = False,
        redirects: bool = True,
    ) -> None:
        self._origins = frozenset(_origin(_parse(url)) for url in base_urls)
        self._ca_file, self._ca, self._server_name, self._strict = ca_file, ca, server_name, strict
        self._redirects = redirects and not strict
        self._pools: dict[str, Pool] = {}
        self._closed = False
        self._admit = lru_cache(maxsize=256)(self._check)
        self._head = lru_cache(maxsize=64)(_head)

    async def __aenter__(self) -> Self:
        self._own_tls = (
            _tls(self._ca_file, self._ca, self._strict) if self._ca_file or self._ca or self._strict else None
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        for pool in self._pools.values():
            pool.close()
        await asyncio.sleep(0)  # in which the sockets close

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        with await self.stream(method, url, headers=headers, body=body, max_bytes=max_bytes) as stream:
            return Reply(stream.status, stream.headers, await stream.read())

    async def stream(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        max_bytes: int | None = MAX_REPLY_BYTES,
    ) -> Stream:
        """Use it in a `with` block. Without `max_bytes`, bound what you keep yourself."""
        method, target = method.upper(), self._admit(url)
        if (traceparent := outgoing_traceparent.get()) and not self._strict:
            headers = {"traceparent": traceparent, **(headers or {})}
        for hop in range(MAX_REDIRECTS + 1):
            try:
                response = await self._send(method, target, headers or {}, body)
            except CallError as failure:
                raise CallError(failure.code, failure.message, uncertain=failure.uncertain or hop > 0) from None
            if not self._redirects or response.status not in _REDIRECTS or "Location" not in response.headers:
                return Stream(response, max_bytes)
            response.release()
            if response.status == 303 and method != "HEAD":
                method, body = "GET", None
            previous, target = target, self._redirected(target.url, response.headers["Location"])
            crosses = target.pool is not previous.pool
            if (body or method not in ("GET", "HEAD")) and (crosses or response.status < 303):
                # After a 301 or 302 nobody knows whether the server acted, so sending again could act twice.
                raise _bad_redirect(
                    previous.url, f"a {method} to a place on {target.pool.origin} where it is not sent again"
                )
            if crosses:
                headers = None
        raise _bad_redirect(target.url, f"more than {MAX_REDIRECTS} times")

    def _check(self, url: str) -> Target:
        parsed = _parse(url)
        if (origin := _origin(parsed)) not in self._origins:
            raise CallError("denied", f"{origin} is not an address that this resource's settings name.")
        host = parsed.raw_host or ""
        egress.vet_literal(parsed.host or "")
        if origin not in self._pools:
            tls = (lambda: self._own_tls or _usual_tls()) if parsed.scheme == "https" else None
            self._pools[origin] = Pool(origin, host, parsed.port or 0, tls, self._server_name or host.rstrip("."))
        opening = f" {parsed.raw_path_qs} HTTP/1.1\r\nHost: {parsed.host_port_subcomponent}\r\n"
        if has_login := bool(parsed.raw_user or parsed.raw_password):
            login = f"{parsed.user or ''}:{parsed.password or ''}"
            opening += f"Authorization: Basic {b64encode(login.encode()).decode()}\r\n"
        return Target(parsed, self._pools[origin], opening, has_login)

    async def _send(self, method: str, target: Target, headers: Mapping[str, str], body: bytes | None) -> Response:
        head, reusable = self._head(method, target, tuple(headers.items()), bool(body))
        length = b"Content-Length: %d\r\n" % len(body or b"") if body or method in ("POST", "PUT", "PATCH") else b""
        if self._closed:
            raise CallError("source_unavailable", "The gateway is closing this resource. Try again.")
        connection = target.pool.idle() or await target.pool.dial()
        request = b"".join((head, length, b"\r\n", body or b""))
        response = connection.send(request, head_only=method == "HEAD", reusable=reusable)
        try:
            await response.head()
        except BaseException:
            response.release()
            raise
        return response

    def _redirected(self, source: URL, location: str) -> Target:
        try:
            target = source.join(URL(location, encoded=location.isascii() and " " not in location))
            return self._admit(str(target if target.authority == source.authority else target.with_user(None)))
        except ValueError:
            raise _bad_redirect(source, "to something that is not a URL") from None
        except CallError as refusal:
            message = f"A redirect from {_origin(source)} was not followed. {refusal.message}"
            raise CallError("denied", message, uncertain=True) from None


def retry_after(headers: Mapping[str, str]) -> int | None:
    """In seconds, if it is a plain number of them, up to an hour."""
    seconds = headers.get("retry-after", "")
    return int(seconds) if re.fullmatch("[1-9][0-9]{0,3}", seconds) and int(seconds) <= 3600 else None


def _tls(ca_file: Path | None, ca: str | None, strict: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the default context would write to SSLKEYLOGFILE
    if strict:
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        if ca_file or ca:
            context.load_verify_locations(ca_file, cadata=ca)
        else:
            context.load_default_certs()
    except OSError:
        message = f"The CA file {ca_file or 'given'} cannot be read as PEM certificates."
        raise CallError("source_unavailable", message) from None
    return context


@cache
def _usual_tls() -> ssl.SSLContext:
    return _tls(None, None, strict=False)


def _parse(url: str) -> URL:
    try:
        # What is already encoded stays so: `%2E%2E` or `%2F` in an id must not become part of the path's structure.
        parsed = URL(url)
        if url.isascii() and url.isprintable() and " " not in url:
            exact = URL(url, encoded=True)
            parsed = parsed.with_path(exact.raw_path, encoded=True)
            parsed = URL(f"{parsed}?{exact.raw_query_string}", encoded=True) if exact.raw_query_string else parsed
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port:
            return parsed
    except ValueError:
        pass
    raise CallError("denied", "The address is not a valid http:// or https:// URL.")


def _origin(url: URL) -> str:
    return f"{url.scheme}://{url.host_port_subcomponent}"


def _head(method: str, target: Target, headers: tuple[tuple[str, str], ...], has_body: bool) -> tuple[bytes, bool]:
    """A request up to its length, and whether its connection may be used again."""
    for name, value in headers:
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _FRAMING_HEADERS:
            raise CallError("invalid_arguments", f"{name[:80]!r} is not a header that can be set.")
        if _NOT_HEADER_TEXT.search(value):
            raise CallError("invalid_arguments", f"The {name[:80]!r} header holds a line break or control character.")
    names = {name.lower() for name, _ in headers}
    if target.has_login and "authorization" in names:
        raise CallError("source_unavailable", "Give a user in the `url` or an Authorization header, not both.")
    if not method.isalpha():
        raise CallError("invalid_arguments", "That is not an HTTP method.")
    lines = [f"{name}: {value}\r\n" for name, value in headers]
    lines += [line for name, line in _USUAL_HEADERS.items() if name not in names]
    if has_body and "content-type" not in names:
        lines.append("Content-Type: application/octet-stream\r\n")
    return f"{method}{target.opening}{''.join(lines)}".encode(), "connection" not in names


def _bad_redirect(source: URL, how: str) -> CallError:
    message = f"{_origin(source)} redirected {how}. Set the resource's `url` to the final address."
    return CallError("source_unavailable", message, uncertain=True)
