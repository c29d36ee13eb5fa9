"""What applies to every request: origin checks, security headers, error logging and timing."""

import re
import time
from dataclasses import dataclass
from http import HTTPMethod

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wetread.service.auth.authenticator import AuthenticationMode, Authenticator
from wetread.service.auth.origin import is_cross_site, is_loopback
from wetread.service.logs import log_exception
from wetread.service.metrics import ServiceMetrics

# Another site may link to these. The OpenID Connect provider redirects to the callback.
_LINKABLE_PATHS = ("/", "/docs", "/api/oidc/login", "/api/oidc/callback")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src {script_sources}; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class OriginMiddleware:
    """Rejects requests that a browser makes on behalf of another web site."""

    app: ASGIApp
    authenticator: Authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI request."""
        reason = self._find_rejection_reason(scope)
        await (JSONResponse({"detail": reason}, 403) if reason else self.app)(scope, receive, send)

    def _find_rejection_reason(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = re.sub(r":\d+$", "", headers.get("host", ""))
        # DNS rebinding: a site that points its own name at 127.0.0.1 has the same origin as the service.
        if not is_loopback(host) and self.authenticator.get_mode() is AuthenticationMode.OPEN:
            return "without a token or an account, the Host header must be localhost or a loopback address"
        is_link = scope["method"] == "GET" and scope["path"] in _LINKABLE_PATHS
        if is_cross_site(headers) and not is_link:
            return "requests from other web sites are refused"
        return None


@dataclass(frozen=True)
class SecurityHeadersMiddleware:
    """Adds the security headers to every response."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI request."""
        script_sources = "'self' 'unsafe-inline'" if scope["path"] == "/docs" else "'self'"
        policy = _CONTENT_SECURITY_POLICY.format(script_sources=script_sources)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        await self.app(scope, receive, send_with_headers)


@dataclass(frozen=True)
class MonitoringMiddleware:
    """Times each request, and logs an unhandled exception without its message."""

    app: ASGIApp
    metrics: ServiceMetrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI request."""
        start_time, status_code = time.perf_counter(), 0

        async def send_and_record_status(message: Message) -> None:
            nonlocal status_code
            if message["type"] == "http.response.start":
                status_code = message["status"]
            await send(message)

        try:
            await self.app(scope, receive, send_and_record_status)
        except Exception as error:
            log_exception("handling a request", error)
            if not status_code:
                response = JSONResponse({"detail": "the service failed; see its log"}, 500)
                await response(scope, receive, send_and_record_status)
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self.metrics.request_seconds.labels(method, route, status_code).observe(
            time.perf_counter() - start_time
        )
