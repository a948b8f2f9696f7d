"""What a resource of kind `openapi` may say."""

from typing import Any, ClassVar, Literal

from grantline.config.settings import BadSetting, Reference, Settings, check_url
from grantline.connectors.declared import Argument, Attribute
from grantline.connectors.grading import Rule, check_prefix, is_glob
from grantline.connectors.vendor import VendorSettings
from grantline.contract.capability import Risk


class Auth(Settings, frozen=True, kw_only=True):
    header: str | None = None
    query: str | None = None
    scheme: str | None = None
    """The word before the credential, as in `Authorization: token …`."""

    def __post_init__(self) -> None:
        if (self.header is None) == (self.query is None):
            raise BadSetting("", 'give exactly one of { header = "NAME" } and { query = "NAME" }.')


class Next(Settings, frozen=True, kw_only=True):
    """How the API pages. With none of `page`, `offset` and `cursor`, by its Link header."""

    size: str | None = None
    page: str | None = None
    first: int = 1
    offset: str | None = None
    cursor: str | None = None
    at: str | None = None
    """Where the reply has the next `cursor` or, without one, the next page's URL."""
    more: str | None = None
    """Where the reply says whether there is more."""
    total: str | None = None

    @property
    def parameters(self) -> dict[str, str]:
        """Those of the API that paging sets, by the key that names each."""
        return {key: name for key in ("size", "page", "offset", "cursor") if (name := getattr(self, key))}


class Sent(Argument, frozen=True, kw_only=True):
    place: Literal["query", "header", "body"] | None = None


class Entry(Rule, frozen=True, kw_only=True):
    description: str | None = None
    call: str | None = None
    """Declares a call that no document has: "GET /invoices/{id}"."""
    arguments: dict[str, Sent] = {}
    fixed: dict[str, Any] = {}
    caller: dict[str, Attribute] = {}
    slashes: tuple[str, ...] = ()
    """The path's parameters that may hold a `/`."""
    list: str | None = None
    id: str | None = None
    url: str | None = None
    updated: str | None = None
    summary: str | None = None
    fields: tuple[str, ...] | None = None
    next: Next | None = None


class OpenApiSettings(VendorSettings, frozen=True, kw_only=True):
    document: str | None = None
    """A file, or a URL. Only `pin` and `check` read it."""
    auth: Literal["bearer", "basic", "path", "signature"] | Auth = "bearer"
    headers: dict[str, str | Reference] = {}
    tools: dict[str, Risk | Entry] = {}
    prefix: str | None = None

    needs_credential: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_prefix(self.prefix)
        check_url("document", self.document_url)
        calls = set(self.calls)
        for name in self.tools:
            if name in calls and is_glob(name):
                raise BadSetting(f"tools.{name}", "a `call` needs one name, not a glob.")
            if not self.document and name not in calls:
                raise BadSetting(f"tools.{name}", "needs a `call`, or the resource needs a `document`.")

    @property
    def document_url(self) -> str | None:
        return self.document if self.document and "://" in self.document else None

    @property
    def calls(self) -> list[str]:
        return [name for name, entry in self.tools.items() if isinstance(entry, Entry) and entry.call]

    def entry(self, key: str) -> Entry:
        entry = self.tools[key]
        return entry if isinstance(entry, Entry) else Entry(risk=entry)
