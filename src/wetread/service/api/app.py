"""Assembles the FastAPI application from its routes, middleware and error handlers."""

import secrets
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.middleware.sessions import SessionMiddleware

from wetread.errors import WetreadError
from wetread.records.chest import NOTICE
from wetread.service.api.middleware import MonitoringMiddleware, OriginMiddleware, SecurityHeadersMiddleware
from wetread.service.api.routes import (
    audit,
    dicomweb,
    downloads,
    inference,
    reviews,
    sessions,
    status,
    studies,
    users,
)
from wetread.service.api.schemas import ErrorBody
from wetread.service.api.state import AppState
from wetread.service.errors import (
    AccessDeniedError,
    AuthenticationError,
    BusyError,
    ConflictError,
    NotFoundError,
    RateLimitError,
    StorageError,
)
from wetread.service.storage.studies.headers import sanitize_line

ROUTE_MODULES = (studies, reviews, inference, downloads, dicomweb, sessions, users, audit, status)

_STATIC_DIRECTORY = Path(__file__).parent.with_name("static")
_OIDC_FLOW_SECONDS = 600
_STATUS_CODES: dict[type, int] = {
    AuthenticationError: 401,
    AccessDeniedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    RateLimitError: 429,
    BusyError: 503,
    StorageError: 507,
}


def create_app(state: AppState) -> FastAPI:
    """Return the ASGI application that serves `state`."""
    app: FastAPI = FastAPIOffline(
        title="wetread",
        version=version("wetread"),
        description=NOTICE,
        redoc_url=None,
        static_url="/docs",
        # This only lets the documentation page send a token. `ProtectedRoute` checks it.
        dependencies=[Security(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": ErrorBody}, "5XX": {"model": ErrorBody}},
        exception_handlers={
            WetreadError: _handle_service_error,
            RequestValidationError: _handle_validation_error,
            400: _handle_parsing_error,
        },
    )
    app.state.service = state
    for module in ROUTE_MODULES:
        app.include_router(module.router)
    app.add_route("/", _get_page, include_in_schema=False)
    app.mount("/page", StaticFiles(directory=_STATIC_DIRECTORY, follow_symlink=True))
    if state.oidc:  # the cookie holds only the state, nonce and PKCE verifier of a sign-in in progress
        app.add_middleware(
            SessionMiddleware,
            secret_key=secrets.token_urlsafe(32),
            session_cookie="wetread_oidc",
            max_age=_OIDC_FLOW_SECONDS,
            https_only=bool(state.options.tls_cert),
        )
    app.add_middleware(OriginMiddleware, authenticator=state.authenticator)
    app.add_middleware(MonitoringMiddleware, metrics=state.metrics)
    app.add_middleware(SecurityHeadersMiddleware)
    return app


async def _get_page(_: Request) -> FileResponse:
    return FileResponse(_STATIC_DIRECTORY / "index.html")


async def _handle_service_error(_: Request, error: WetreadError) -> JSONResponse:
    headers = None
    if isinstance(error, AuthenticationError):
        headers = {"WWW-Authenticate": "Bearer"}
    elif isinstance(error, RateLimitError):
        headers = {"Retry-After": str(error.retry_seconds)}
    elif isinstance(error, BusyError):
        headers = {"Retry-After": "5"}
    return JSONResponse({"detail": str(error)}, _STATUS_CODES.get(type(error), 422), headers)


async def _handle_parsing_error(request: Request, error: HTTPException) -> JSONResponse:
    if isinstance(cause := error.__cause__, OSError):  # a large upload is spooled to a temporary file
        return await _handle_service_error(
            request, StorageError(f"the upload cannot be spooled: {cause.strerror}")
        )
    return JSONResponse({"detail": error.detail}, 400)


async def _handle_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
    messages = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
    return JSONResponse({"detail": "; ".join(map(sanitize_line, messages))}, 422)
