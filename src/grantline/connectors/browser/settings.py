"""What a `browser` resource may say."""

from pathlib import Path
from typing import Literal, NamedTuple

from grantline.config.settings import BadSetting
from grantline.connectors.tests.folder import RunFolderSettings

_SCHEMES = ("http", "https", "ws", "wss")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Address | None":
        from yarl import URL

        try:
            parsed = URL(url)
            host, port = parsed.raw_host, parsed.port
        except ValueError:
            return None
        return cls(host, port) if parsed.scheme in _SCHEMES and host and port else None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class BrowserSettings(RunFolderSettings, frozen=True, kw_only=True):
    origins: tuple[str, ...] = ()
    """All that a captured page may reach."""
    executable: Path | None = None
    sandbox: bool = True
    screenshots: bool = True
    personal_data: Literal["mask", "show"] = "mask"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is None and (self.include is not None or not self.origins):
            raise BadSetting("path", "is missing. Give `path` for recordings, `origins` for capturing pages, or both.")
        for origin in self.origins:
            scheme, _, rest = origin.removesuffix("/").partition("://")
            if scheme.lower() not in ("http", "https") or set(rest) & set("/?#@*\\ ") or not Address.of(origin):
                mend = 'Write a scheme, one host and perhaps a port: "http://localhost:3000".'
                raise BadSetting("origins", f"an entry is not an origin. {mend}")
