"""Single sign-on by the OpenID Connect authorization code flow, with PKCE."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from wetread.errors import WetreadError
from wetread.service.auth.origin import is_loopback
from wetread.service.auth.roles import Role
from wetread.service.errors import AccessDeniedError, AuthenticationError
from wetread.service.logs import log_exception


@dataclass(frozen=True, kw_only=True)
class OidcOptions:
    """The settings of single sign-on.

    Attributes:
        issuer: The provider's issuer URL. It must use HTTPS unless it is on loopback.
        client_id: The client id that the provider gave the service.
        client_secret: Its secret, or None for a public client.
        redirect_url: The public URL of `/api/oidc/callback`. By default it follows the request's host.
        scopes: The scopes to request, separated by spaces.
        name_claim: The claim that names a new account. `email` and then `sub` are used if it is missing.
        role_claim: The claim that lists the user's groups. Dots select a nested claim.
        roles: The role of each group. The first group in this order that the user has applies.
        default_role: The role of a user in none of these groups. None denies access.

    Raises:
        WetreadError: If `issuer` is not secure, or if no user could get a role.
    """

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    redirect_url: str | None = None
    scopes: str = "openid profile email"
    name_claim: str = "preferred_username"
    role_claim: str = "groups"
    roles: Mapping[str, Role] = field(default_factory=dict)
    default_role: Role | None = None

    def __post_init__(self) -> None:
        url = urlsplit(self.issuer)
        if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.hostname or "")):
            raise WetreadError(f"oidc.issuer must be an https:// URL; got {self.issuer!r}")
        if not self.roles and self.default_role is None:
            raise WetreadError("oidc needs roles or default_role, or nobody could sign in")


@dataclass(frozen=True)
class OidcIdentity:
    """A user whom the provider has authenticated. `role` is None if the claims map to no role."""

    subject: str
    name: str
    role: Role | None


class OidcClient:
    """The relying party. Authlib validates the state, and the ID token's signature, claims and nonce."""

    def __init__(self, options: OidcOptions) -> None:
        from authlib.integrations.starlette_client import OAuth  # slow to import

        self._options = options
        self._client: Any = OAuth().register(
            "provider",
            client_id=options.client_id,
            client_secret=options.client_secret,
            server_metadata_url=f"{options.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": options.scopes, "code_challenge_method": "S256"},
        )

    async def start_sign_in(self, request: Request, callback_url: str) -> Response:
        """Return the redirect to the provider, which sends the browser back to `callback_url`.

        Raises:
            AuthenticationError: If the provider cannot be reached.
        """
        try:
            response: Response = await self._client.authorize_redirect(
                request, self._options.redirect_url or callback_url
            )
        except Exception as error:
            log_exception("contacting the OpenID Connect provider", error)
            raise AuthenticationError("the single sign-on provider cannot be reached") from error
        return response

    async def finish_sign_in(self, request: Request) -> OidcIdentity:
        """Exchange the authorization code in the callback `request` for the user's identity.

        Raises:
            AccessDeniedError: If the provider denied the request.
            AuthenticationError: If the response is invalid or the provider cannot be reached.
        """
        if "error" in request.query_params:
            raise AccessDeniedError("the single sign-on provider denied the request")
        try:
            token = await self._client.authorize_access_token(request)
            claims = dict(token["userinfo"])
            # Some providers put the profile and the groups only in the UserInfo response.
            expected_claims = (self._options.name_claim, self._options.role_claim)
            is_incomplete = any(_get_claim(claims, name) is None for name in expected_claims)
            if is_incomplete and "userinfo_endpoint" in self._client.server_metadata:
                claims = dict(await self._client.userinfo(token=token)) | claims
        except Exception as error:  # Authlib, its JOSE library and its HTTP client share no base class
            log_exception("completing single sign-on", error)
            raise AuthenticationError(f"single sign-on failed ({type(error).__name__}); try again") from error
        name = _get_claim(claims, self._options.name_claim) or claims.get("email") or claims["sub"]
        return OidcIdentity(f"{claims['iss']} {claims['sub']}", str(name), self._select_role(claims))

    def _select_role(self, claims: Mapping[str, Any]) -> Role | None:
        groups = _get_claim(claims, self._options.role_claim)
        if not isinstance(groups, list):
            groups = [groups]
        roles = (role for group, role in self._options.roles.items() if group in groups)
        return next(roles, self._options.default_role)


def _get_claim(claims: Mapping[str, Any], name: str) -> Any:
    if name in claims:
        return claims[name]
    parent_name, _, child_name = name.partition(".")
    parent = claims.get(parent_name)
    return _get_claim(parent, child_name) if isinstance(parent, Mapping) else None
