"""The settings and the signing that log servers share."""

from typing import ClassVar, Literal, TypeVar

from grantline.config.settings import BadSetting, zone_named
from grantline.connectors.vendor import Api, Request, Token, VendorSettings


class ServerSettings(VendorSettings, frozen=True, kw_only=True):
    user: str | None = None
    """With it, the credential is this user's password; without, a token."""
    token_type: Literal["Bearer", "ApiKey"] = "Bearer"
    timezone: str | None = None
    personal_data: Literal["mask", "show"] = "mask"

    needs_credential: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        zone_named(self.timezone)
        if self.user is not None and self.credential is None:
            raise BadSetting("credential", 'say where the password is kept: { file = "PATH" } or { env = "NAME" }.')


S = TypeVar("S", bound=ServerSettings)


class Server(Api[S]):
    def sign(self, request: Request, token: Token) -> Request:
        user = self.settings.user
        login = self.basic(f"{user}:{token.value}") if user else f"{self.settings.token_type} {token.value}"
        return self.with_headers(request, {"Authorization": login})
