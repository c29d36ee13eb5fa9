"""Signing in and the administration pages, in Chromium."""

import csv
import io

import pytest
from playwright.sync_api import expect
from support.serving.oidc_provider import run_oidc_provider
from support.serving.pages import add_patient, click_button, sign_in
from support.serving.service import create_client, insert_weekly_statistics

from wetread.service import OidcOptions
from wetread.service.auth.roles import Role

PASSWORD = "correct horse"


def test_page_asks_for_shared_token(page, start_service, tmp_path):
    with start_service(data=tmp_path, token="s3cret") as service:
        page.goto(f"{service.url}/#{add_patient(service, '1.1', 'Ames')}")
        for token, expected_text in (("wrong", "It is kept until"), ("s3cret", "not accepted")):
            expect(page.get_by_text(expected_text)).to_be_visible()
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
        expect(page.locator(".radiograph").first).to_be_visible()
        assert page.context.cookies() == []
    expect(page.locator("#offline")).to_be_visible()


def test_admin_manages_users_and_audits_their_reviews(page, start_service, tmp_path):
    def add_user(name, role):
        page.get_by_label("New user's name").fill(name)
        page.get_by_label("New user's role").select_option(role)
        page.get_by_label("New user's password").fill(PASSWORD)
        click_button(page, "Add user")

    def sign_out():
        page.locator("#account summary").click()
        click_button(page, "Sign out")

    with start_service(data=tmp_path) as service:
        study_id = add_patient(service, "1.1", "Ames")
        page.goto(f"{service.url}/#/users")
        expect(page.locator("#no-accounts")).to_be_visible()
        add_user("root", "admin")
        sign_in(page, "root", "wrong password")
        expect(page.locator("#sign-in .error")).to_be_visible()
        sign_in(page, "root", PASSWORD)
        expect(page.locator("#account-name")).to_have_text("root")
        add_user("ada", "viewer")
        with page.expect_response("**/api/users/ada"):
            page.get_by_label("Role of ada").select_option("radiologist")
        expect(page.get_by_label("Role of ada")).to_have_value("radiologist")
        click_button(page, "New token for ada")
        page.get_by_label("Label").fill("script")
        click_button(page, "Create")
        with create_client(service.url, page.get_by_label("shown only once").input_value()) as client:
            click_button(page, "Done")
            assert client.get("/api/session").json()["role"] == "radiologist"
            click_button(page, "Revoke script")
            click_button(page, "Revoke")
            expect(page.locator(".token")).to_have_count(0)
            assert client.get("/api/session").status_code == 401

        sign_out()
        sign_in(page, "ada", PASSWORD)
        page.locator("#rows a").click()
        page.locator("[name=findings]").fill("Unsaved text.")
        for hidden in (page.get_by_role("link", name="Users"), page.get_by_label("Your name")):
            expect(hidden).to_be_hidden()
        service.store.accounts.update_user("ada", password=PASSWORD)  # ends the session
        expect(page.get_by_text("Your session has ended")).to_be_visible()
        assert "Ames" not in page.content()
        sign_in(page, "ada", PASSWORD)
        expect(page.locator("[name=findings]")).to_have_value("Unsaved text.")
        click_button(page, "Accept")
        click_button(page, "Confirm and sign")
        expect(page.get_by_text("All reviewed")).to_be_visible()

        sign_out()
        sign_in(page, "root", PASSWORD)
        page.get_by_role("link", name="Audit").click()
        page.get_by_label("Action").select_option("sign")
        expect(page.locator("#audit tbody tr")).to_have_count(1)
        expect(page.locator("#audit tbody")).to_contain_text(f"ada radiologistsignok{study_id}")
        with page.expect_download() as download:
            click_button(page, "Export as CSV")
        (event,) = csv.DictReader(io.StringIO(download.value.path().read_text()))
        assert (event["user"], event["action"], event["study"]) == ("ada", "sign", study_id)


@pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")
def test_monitor_signs_in_by_single_sign_on_and_sees_drift(page, start_service, tmp_path):
    with run_oidc_provider() as issuer:
        with create_client(issuer) as client:
            client.put("/users/u1", json={"preferred_username": "mo", "groups": ["qa"]}).raise_for_status()
        oidc = OidcOptions(
            issuer=issuer, client_id="wetread", client_secret="secret", roles={"qa": Role.MONITOR}
        )
        with start_service(data=tmp_path, oidc=oidc) as service:
            insert_weekly_statistics(service.store, [{}] * 6 + [{"edema": 0.6}])
            page.goto(service.url)
            page.get_by_role("link", name="Single sign-on").click()
            page.locator("input[name=sub]:visible").fill("u1")
            page.keyboard.press("Enter")
            expect(page.locator("#account-name")).to_have_text("mo")
            assert "ticket" not in page.url
            expect(page.locator("#quality .alert")).to_contain_text("Rate of Edema")
            expect(page.locator(".chart")).to_have_count(7)
            expect(page.locator(".chart.has-drift .drift")).to_have_count(1)
            expect(page.get_by_role("link", name="Worklist")).to_be_hidden()
