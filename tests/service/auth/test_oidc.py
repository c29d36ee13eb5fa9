"""Single sign-on against an OpenID Connect provider on loopback."""

from urllib.parse import parse_qs, urlsplit

import pytest
from support.serving.oidc_provider import run_oidc_provider
from support.serving.service import create_client

from wetread.errors import WetreadError
from wetread.service import OidcOptions
from wetread.service.auth.roles import Role

pytestmark = [
    pytest.mark.slow,
    pytest.mark.integration,
    pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning"),
]


@pytest.fixture(scope="module")
def issuer():
    with run_oidc_provider() as issuer_url:
        yield issuer_url


@pytest.fixture(scope="module")
def service(start_service, issuer, tmp_path_factory):
    roles = {"it": Role.ADMIN, "radiology": Role.RADIOLOGIST}
    oidc = OidcOptions(issuer=issuer, client_id="wetread", client_secret="secret", roles=roles)
    with start_service(data=tmp_path_factory.mktemp("data"), oidc=oidc) as running_service:
        yield running_service


def authorize(client, issuer, subject, **claims):
    """Sign in at the provider, and return the callback URL to which it redirects."""
    client.put(f"{issuer}/users/{subject}", json=claims).raise_for_status()
    authorization_url = client.get("/api/oidc/login").headers["location"]
    assert parse_qs(urlsplit(authorization_url).query)["code_challenge_method"] == ["S256"]
    return client.post(authorization_url, data={"sub": subject}).headers["location"]


def follow_callback(client, callback_url):
    """Return the parameters in the fragment of the page's URL."""
    request = client.get(callback_url, headers={"Sec-Fetch-Site": "cross-site"}).next_request
    assert request.url.path == "/"
    return {name: value for name, (value,) in parse_qs(request.url.fragment).items()}


def test_single_sign_on_creates_account_with_mapped_role(client, issuer):
    assert client.get("/api/sign-in").json() == {"mode": "accounts", "oidc": True}
    assert client.get("/api/studies").status_code == 401
    ticket = follow_callback(
        client, authorize(client, issuer, "u1", preferred_username="ada", groups=["radiology"])
    )
    session = client.post("/api/session", json=ticket).json()
    assert (session["name"], session["role"]) == ("ada", "radiologist")
    assert client.post("/api/session", json=ticket).status_code == 401
    headers = {"Authorization": f"Bearer {session['token']}"}
    assert client.get("/api/studies", headers=headers).status_code == 200

    follow_callback(
        client, authorize(client, issuer, "u1", preferred_username="renamed", groups=["radiology", "it"])
    )
    session = client.get("/api/session", headers=headers).json()
    assert (session["name"], session["role"]) == ("ada", "admin")

    result = follow_callback(
        client, authorize(client, issuer, "u1", preferred_username="ada", groups=["catering"])
    )
    assert "no group" in result["error"]
    assert client.get("/api/session", headers=headers).status_code == 401


def test_single_sign_on_does_not_take_over_local_account(client, service, issuer):
    service.store.accounts.add_user("local", Role.VIEWER)
    result = follow_callback(
        client, authorize(client, issuer, "u2", preferred_username="LOCAL", groups=["it"])
    )
    assert "already exists" in result["error"]
    assert service.store.accounts.find_user("local").role is Role.VIEWER


def test_single_sign_on_rejects_disabled_account(client, service, issuer):
    claims = {"email": "bo@example.org", "groups": "radiology"}
    assert "ticket" in follow_callback(client, authorize(client, issuer, "u3", **claims))
    service.store.accounts.update_user("bo@example.org", disabled=True)
    assert "disabled" in follow_callback(client, authorize(client, issuer, "u3", **claims))["error"]


def test_single_sign_on_rejects_callback_from_other_browser(client, service, issuer):
    callback_url = authorize(client, issuer, "u4", groups=["it"])
    with create_client(service.url) as other_client:
        assert "failed" in follow_callback(other_client, callback_url)["error"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"issuer": "http://sso.example", "default_role": Role.VIEWER}, "https"),
        ({"issuer": "https://sso.example"}, "roles"),
    ],
)
def test_oidc_options_reject_unsafe_settings(options, message):
    with pytest.raises(WetreadError, match=message):
        OidcOptions(client_id="wetread", **options)
