"""An OpenID Connect provider on loopback."""

import time
import warnings
from contextlib import contextmanager
from operator import attrgetter

import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request

with warnings.catch_warnings(action="ignore"):
    import oidc_provider_mock
    from oidc_provider_mock._app import OpenIDCode


def _adapt_to_current_authlib(monkeypatch):
    """Give oidc-provider-mock 0.3.4 the provider-side hooks that Authlib 1.10 has replaced."""

    def get_client_claims(grant, client):
        config = grant.get_jwt_config(None)
        return {
            "iss": config["iss"],
            "aud": [client.get_client_id()],
            "exp": int(time.time()) + config["exp"],
        }

    for name in ("redirect_uri", "data"):
        monkeypatch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    monkeypatch.setattr(OpenIDCode, "get_client_claims", get_client_claims)
    monkeypatch.setattr(
        OpenIDCode, "resolve_client_private_key", lambda grant, _: grant.get_jwt_config(None)["key"]
    )


@contextmanager
def run_oidc_provider():
    """Run the provider in a thread, and yield its issuer URL."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # the provider serves plain HTTP
        monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
        _adapt_to_current_authlib(monkeypatch)
        with oidc_provider_mock.run_server_in_thread(require_nonce=True) as provider:
            yield f"http://localhost:{provider.server_port}"
