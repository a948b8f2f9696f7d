"""What settings are made of, and what every resource may say. Each connector adds its own keys."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from grantline.contract.capability import Operation
from grantline.contract.times import Duration

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

Positive = Annotated[int, Meta(ge=1)]

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
USUAL_PORT = 8750
USUAL_URL = f"http://127.0.0.1:{USUAL_PORT}"


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the file. A `Path` is made absolute; `__post_init__` may raise `BadSetting`."""


class BadSetting(ValueError):
    """A mistake in one key of the table being read, with its mend."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def check_encoding(encoding: str | None) -> None:
    try:
        keeps_ascii = encoding is None or b"key+=\n".decode(encoding) == "key+=\n"
    except (LookupError, UnicodeError):
        keeps_ascii = False
    if not keeps_ascii:
        raise BadSetting("encoding", 'must name the encoding of files that are not Unicode, such as "gbk".')


def zone_named(name: str | None) -> "ZoneInfo | None":
    """Of a `timezone` setting."""
    from zoneinfo import ZoneInfo

    try:
        return None if name is None else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise BadSetting("timezone", 'must be a name such as "UTC" or "Asia/Shanghai".') from None


class Reference(Settings, frozen=True):
    """Where a credential is kept. `{user}` in a file's path stands for the caller."""

    file: Path | None = None
    env: str | None = None
    oauth: "OAuth | None" = None
    """For a resource's `credential`: the gateway gets an access token."""

    def __post_init__(self) -> None:
        if self.oauth and (self.file or self.env):
            raise BadSetting("oauth", "takes the place of `file` and `env`. Put the secret in its `client_secret`.")
        if not self.oauth and (self.file is None) == (self.env is None):
            raise BadSetting("", 'give exactly one of { file = "PATH" } and { env = "NAME" }.')

    @property
    def per_user(self) -> bool:
        return self.oauth.flow != "client_credentials" if self.oauth else "{user}" in str(self.file)

    @property
    def stored(self) -> "Reference | None":
        """The file or variable behind it: itself, or an OAuth client's secret."""
        return self.oauth.client_secret if self.oauth else self


class OAuth(Settings, frozen=True, kw_only=True):
    flow: Literal["authorization_code", "client_credentials", "token_exchange"]
    client_id: str | None = None
    """Without one, each sign-in registers a client (RFC 7591)."""
    client_secret: Reference | None = None
    client_auth: Literal["basic", "post"] | None = None
    """How the secret is sent. By default as the server's metadata says, or else "basic"."""
    issuer: str | None = None
    """The authorisation server, whose metadata gives the URLs that are not set here."""
    authorization_url: str | None = None
    token_url: str | None = None
    revocation_url: str | None = None
    scopes: tuple[str, ...] = ()
    resource: str | None = None
    """What the token is for (RFC 8707). By default an MCP server's `url`; "" sends none."""
    audience: str | None = None
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        for key in ("issuer", "authorization_url", "token_url", "revocation_url"):
            check_url(key, getattr(self, key), private=True)
        if self.flow == "token_exchange" and not self.token_url:
            raise BadSetting("token_url", "is missing. Callers' tokens are sent only to an address that you name.")
        if not self.client_id and (self.flow != "authorization_code" or self.client_secret or self.token_url):
            raise BadSetting("client_id", "is missing. Register a client with the authorisation server, and name it.")
        if self.client_id and not (self.issuer or self.token_url):
            raise BadSetting("issuer", "is missing. Name the authorisation server, or set `token_url`.")
        if self.flow == "authorization_code" and self.client_id and not (self.issuer or self.authorization_url):
            raise BadSetting("authorization_url", "is missing. Set it, or `issuer`.")
        if self.flow != "authorization_code" and not self.client_secret:
            raise BadSetting("client_secret", 'say where it is kept: { file = "PATH" } or { env = "NAME" }.')
        if self.client_secret and self.client_secret.per_user:
            raise BadSetting("client_secret", "is the client's, and the same for every user. Remove `{user}`.")


class Callback(Settings, frozen=True, kw_only=True):
    scheme: str = "standard"
    secret: Reference
    token: Reference | None = None
    """For the schemes that have a second shared value."""
    required: tuple[str, ...] = ()
    """Dotted paths that the body must hold."""


class ResourceSettings(Settings, frozen=True, kw_only=True):
    kind: str
    description: str | None = None
    environment: str = "production"
    access: Literal["direct", "tool", "both", "denied"] = "denied"
    allow: tuple[Operation, ...] = ()
    owner: str | None = None
    departments: tuple[str, ...] | None = None
    scopes: tuple[str, ...] | None = None
    shared_credential: bool = False
    reveal: tuple[str, ...] = ()
    callback: Callback | None = None
    versions: dict[str, Positive] = {}
    """Holds these capabilities to one version."""
    costs: dict[str, Annotated[float, Meta(ge=0, le=1e9)]] = {}
    """What a call costs, by capability or glob, for leases' budgets."""
    personal_data: Literal["mask", "show"] = "show"
    timeout: Duration = Duration(30)
    max_concurrent: Positive = 64

    source_has_permissions: ClassVar[bool] = True
    """False where there is no outside source whose own permissions could be widened."""

    @property
    def oauth(self) -> OAuth | None:
        credential = getattr(self, "credential", None)
        return credential.oauth if isinstance(credential, Reference) else None

    @property
    def longest_call(self) -> float:
        """`timeout`, and any time for which a call may stand still while a person answers."""
        return self.timeout


def check_url(key: str, url: str | None, *, private: bool = False) -> None:
    """With `private`, plain HTTP is only for this machine."""
    if url is None:
        return
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise BadSetting(key, 'must be a whole address, such as "https://example.com".')
    if private and parts.scheme == "http" and parts.hostname not in THIS_MACHINE:
        raise BadSetting(key, "must begin with https://, since what it serves is trusted.")


def entries(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Every reference and plain value within some settings, with the key nearest to it."""
    if isinstance(value, Struct) and not isinstance(value, Reference):
        value = {name: getattr(value, name) for name in value.__struct_fields__}
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from entries(inner, name)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from entries(inner, key)
    else:
        yield key, value


def stored_references(settings: object) -> list[Reference]:
    """Each file and variable that some settings take a credential from, an OAuth client's secret included."""
    stored = (value.stored for _, value in entries(settings) if isinstance(value, Reference))
    return list(dict.fromkeys(filter(None, stored)))
