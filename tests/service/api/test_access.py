"""Roles, sessions, tokens and the audit trail, in a store with accounts."""

import csv
import io
import re
import time
import uuid
from types import SimpleNamespace

import pytest
from support.serving.service import add_drafted_study, create_client, create_image, post_review, upload_files

from wetread.service.api.access import create_router
from wetread.service.auth import authenticator
from wetread.service.auth.roles import Role
from wetread.service.storage.audit import AuditFilters

pytestmark = [pytest.mark.slow, pytest.mark.integration]

PASSWORD = "correct horse"
SHARED_TOKEN = "s3cret"
STUDY = "/api/studies/{study_id}"
VIEWERS, UPLOADERS = {"viewer", "radiologist", "service", "admin"}, {"radiologist", "service", "admin"}
EVERYBODY, PUBLIC = set(Role), {*Role, None}

# The roles that may call each route, and the action that it audits. A new route must be added here.
EXPECTED_POLICIES = {
    "GET /health": (PUBLIC, None),
    "GET /api/sign-in": (PUBLIC, None),
    "POST /api/session": (PUBLIC, "sign_in"),
    "GET /api/oidc/login": (PUBLIC, None),
    "GET /api/oidc/callback": (PUBLIC, "sign_in"),
    "GET /api/session": (EVERYBODY, None),
    "DELETE /api/session": (EVERYBODY, "sign_out"),
    "POST /api/session/password": (EVERYBODY, "change_user"),
    "GET /api/about": (EVERYBODY, None),
    "GET /api/quality": (EVERYBODY, None),
    "GET /metrics": ({"service", "monitor", "admin"}, None),
    "GET /api/studies": (VIEWERS, "list"),
    "GET /api/worklist/next": (VIEWERS, "view"),
    **{
        f"GET {STUDY}{suffix}": (VIEWERS, "view")
        for suffix in ("", "/priors", "/drawings", "/images/{number}", "/heatmaps/{finding}")
    },
    **{f"GET {STUDY}/{name}": (VIEWERS, "download") for name in ("sr", "fhir", "html")},
    **{f"POST /api/{name}": (UPLOADERS, "read") for name in ("read", "caption", "label")},
    "POST /api/studies": (UPLOADERS, "upload"),
    "POST /dicomweb/studies": (UPLOADERS, "upload"),
    "POST /dicomweb/studies/{study_uid}": (UPLOADERS, "upload"),
    f"POST {STUDY}/delivery": (UPLOADERS, "send"),
    f"POST {STUDY}/review": ({"radiologist"}, "sign"),
    f"POST {STUDY}/withdrawal": ({"radiologist"}, "withdraw"),
    f"DELETE {STUDY}": ({"admin"}, "delete"),
    f"DELETE {STUDY}/images/{{number}}": ({"admin"}, "delete"),
    "GET /api/export.csv": ({"admin"}, "export"),
    "GET /api/export.zip": ({"admin"}, "export"),
    "GET /api/audit": ({"admin"}, "view_audit"),
    "GET /api/audit.csv": ({"admin"}, "export_audit"),
    "GET /api/users": ({"admin"}, "list_users"),
    "POST /api/users": ({"admin"}, "change_user"),
    "PATCH /api/users/{name}": ({"admin"}, "change_user"),
    "POST /api/users/{name}/tokens": ({"admin"}, "change_user"),
    "DELETE /api/users/{name}/tokens/{token_id}": ({"admin"}, "change_user"),
}


@pytest.fixture(scope="module")
def service(start_service, tmp_path_factory):
    with start_service(data=tmp_path_factory.mktemp("data"), token=SHARED_TOKEN) as running_service:
        yield running_service


@pytest.fixture(scope="module")
def clients(service):
    """A client with an API token for each role, whose account is named after the role."""
    role_clients = {None: create_client(service.url)}
    for role in Role:
        service.store.accounts.add_user(role, role)
        role_clients[role] = create_client(service.url, service.store.accounts.create_token(role)[1])
    yield role_clients
    for role_client in role_clients.values():
        role_client.close()


@pytest.fixture
def user_name(clients):
    """A new radiologist with `PASSWORD`."""
    name = f"Zoë {uuid.uuid4().hex[:8]}"
    clients["admin"].post(
        "/api/users", json={"name": name, "role": "radiologist", "password": PASSWORD}
    ).raise_for_status()
    return name


@pytest.fixture
def advance_clock(monkeypatch):
    clock = SimpleNamespace(offset=0, time=lambda: time.time() + clock.offset)
    monkeypatch.setattr(authenticator, "time", clock)

    def advance(minutes):
        clock.offset += 60 * minutes

    return advance


def sign_in(clients, name, password=PASSWORD):
    return clients[None].post("/api/session", json={"name": name, "password": password})


def get_status(clients, token, **headers):
    return (
        clients[None].get("/api/session", headers={"Authorization": f"Bearer {token}"} | headers).status_code
    )


def list_events(service, **filters):
    return service.store.audit.search_events(AuditFilters(**filters))[0][::-1]


def test_every_route_has_expected_roles_and_audit_action(service, clients, monkeypatch):
    paths = clients[None].get("/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {path}" for path, operations in paths.items() for method in operations]
    assert sorted(routes) == sorted(EXPECTED_POLICIES)
    events = []
    monkeypatch.setattr(service.store.audit, "record_events", events.extend)
    monkeypatch.setattr(service.store.audit, "is_repeat", lambda _: False)
    for route, (allowed_roles, action) in EXPECTED_POLICIES.items():
        method, path = re.sub(r"{\w+}", "0", route).split()
        for role, role_client in clients.items():
            events.clear()
            status_code = role_client.request(method, path).status_code
            if role in allowed_roles:
                assert status_code not in (401, 403, 500), (route, role)
            else:
                assert status_code == (403 if role else 401), (route, role)
            expected_actions = [action] if action and status_code != 401 else []
            assert [event.action for event in events] == expected_actions, (route, role)
            assert all((event.outcome == "denied") == (status_code == 403) for event in events)


def test_router_rejects_endpoint_without_policy():
    with pytest.raises(TypeError, match="set_route_policy"):
        create_router(tags=[]).get("/unprotected")(lambda: None)


def test_signer_is_account_and_shared_token_cannot_sign(service, clients):
    with create_client(service.url, SHARED_TOKEN) as shared_client:
        assert upload_files(shared_client, ("a", create_image("2.1"))).status_code == 201
        assert post_review(shared_client, "2.1", findings="Normal.").status_code == 403
        assert shared_client.delete("/api/studies/2.1").status_code == 403
    study = post_review(clients["radiologist"], "2.1", findings="Normal.", reviewer="Prof. Head").json()
    assert study["review"]["reviewer"] == "radiologist"


def test_audit_trail_records_study_history(service, clients):
    add_drafted_study(service.store, create_image("2.2", PatientName="Zebulon"))
    for _ in range(2):
        clients["viewer"].get("/api/studies/2.2/images/0")
    post_review(clients["radiologist"], "2.2")
    clients["viewer"].delete("/api/studies/2.2")
    clients["admin"].get("/api/export.zip")
    clients["admin"].delete("/api/studies/2.2")
    expected = [
        ("viewer", "view", "ok"),
        ("radiologist", "view", "ok"),
        ("radiologist", "sign", "ok"),
        ("viewer", "delete", "denied"),
        ("admin", "export", "ok"),
        ("admin", "delete", "ok"),
    ]
    page = clients["admin"].get("/api/audit?study=2.2").json()
    rows = list(csv.DictReader(io.StringIO(clients["admin"].get("/api/audit.csv?study=2.2").text)))
    for events in (page["events"][::-1], rows):
        assert [(event["user"], event["action"], event["outcome"]) for event in events] == expected
    assert clients["admin"].get("/api/audit?study=2.2&user=VIEWER&outcome=denied").json()["total"] == 1
    assert clients["admin"].get("/api/audit?until=2000-01-01").json()["total"] == 0
    assert "Zebulon" not in clients["admin"].get("/api/audit.csv").text


def test_session_ends_on_sign_out(service, clients, user_name):
    session = sign_in(clients, user_name.upper()).json()
    assert (session["name"], session["permissions"]) == (user_name, ["view", "upload", "sign"])
    assert get_status(clients, session["token"]) == 200
    clients[None].delete("/api/session", headers={"Authorization": f"Bearer {session['token']}"})
    assert get_status(clients, session["token"]) == 401
    assert [event.action for event in list_events(service, user=user_name)] == ["sign_in", "sign_out"]


def test_session_expires_when_idle_despite_polling(clients, user_name, advance_clock):
    token = sign_in(clients, user_name).json()["token"]
    status_codes = []
    for headers in ({}, {}, {"X-Wetread-Background": "1"}, {}):
        advance_clock(20)
        status_codes.append(get_status(clients, token, **headers))
    assert status_codes == [200, 200, 200, 401]


def test_sign_in_is_rate_limited_and_audited(service, clients, user_name):
    assert [sign_in(clients, user_name, "wrong").status_code for _ in range(5)] == [401] * 5
    response = sign_in(clients, user_name)
    assert response.status_code == 429 and 0 < int(response.headers["retry-after"]) <= 300
    assert [event.outcome for event in list_events(service, user=user_name)] == ["denied"] * 6
    assert sign_in(clients, "admin", "").status_code == 401  # it has no password
    assert sign_in(clients, "mistyped-password").json() == sign_in(clients, "viewer").json()
    assert "mistyped-password" not in clients["admin"].get("/api/audit.csv").text


def test_password_change_ends_sessions(clients, user_name):
    token = sign_in(clients, user_name).json()["token"]
    headers = {"Authorization": f"Bearer {token}"}
    for current, new, expected in (
        ("wrong", "new password", 422),
        (PASSWORD, "short", 422),
        (PASSWORD, "new password", 204),
    ):
        request = {"current_password": current, "new_password": new}
        assert (
            clients[None].post("/api/session/password", json=request, headers=headers).status_code == expected
        )
    assert (get_status(clients, token), sign_in(clients, user_name).status_code) == (401, 401)
    assert sign_in(clients, user_name, "new password").status_code == 201


def test_tokens_are_hashed_and_can_be_suspended_and_revoked(service, clients, user_name):
    admin, path = clients["admin"], f"/api/users/{user_name}"
    api_token, session_token = (
        admin.post(f"{path}/tokens").json(),
        sign_in(clients, user_name).json()["token"],
    )
    content = b"".join(file.read_bytes() for file in service.store.directory.glob("wetread.sqlite*"))
    assert b"$argon2id$" in content
    assert [
        secret for secret in (PASSWORD, api_token["token"], session_token) if secret.encode() in content
    ] == []
    admin.patch(path, json={"disabled": True})
    assert (get_status(clients, api_token["token"]), sign_in(clients, user_name).status_code) == (401, 401)
    admin.patch(path, json={"disabled": False})
    assert (get_status(clients, api_token["token"]), get_status(clients, session_token)) == (200, 401)
    assert admin.delete(f"{path}/tokens/{api_token['id']}").status_code == 204
    assert get_status(clients, api_token["token"]) == 401


def test_user_changes_are_validated(clients):
    admin = clients["admin"]
    assert admin.patch("/api/users/admin", json={"role": "viewer"}).status_code == 409
    assert admin.patch("/api/users/nobody", json={"role": "viewer"}).status_code == 404
    for name, expected in {"ADMIN": 409, "(wetread)": 422, "a/b": 422, "": 422, "=1+1": 422}.items():
        assert admin.post("/api/users", json={"name": name, "role": "viewer"}).status_code == expected
