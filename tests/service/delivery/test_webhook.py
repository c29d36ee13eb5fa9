"""Webhook events, verified with the Standard Webhooks library, and the rules of destinations."""

import base64
import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from support.serving.delivery import add_study, sign_study, wait_for_delivery
from support.serving.dicom_peers import LOOPBACK, find_free_port
from support.serving.result_peers import run_http_receiver

from wetread.service.delivery import Destination, run_delivery

pytestmark = pytest.mark.integration

KEY = b"0123456789abcdef0123456789abcdef"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


def create_webhook(name, address, **options):
    return Destination(name=name, kind="webhook", address=address, secret=SECRET, **options)


@pytest.mark.parametrize("secret", [SECRET, KEY.decode()])
def test_webhook_signature_verifies(start_delivery, store, secret):
    with run_http_receiver([429]) as server:
        start_delivery("webhook", f"{server.address}?channel=1", secret=secret)
        add_study(store, urgent=True, SpecificCharacterSet="ISO_IR 192", AccessionNumber="Å1")
        wait_for_delivery(store)
    first_request, request = server.received
    assert (request.path, request.headers["webhook-id"]) == (
        "/base?channel=1",
        first_request.headers["webhook-id"],
    )
    event = Webhook(SECRET).verify(request.body, request.headers)
    data = event["data"]
    assert (event["type"], data["priority"]["level"], data["accession_number"]) == (
        "report.draft",
        "urgent",
        "Å1",
    )
    assert data["findings"]["Pneumothorax"]["state"] == "present"
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(request.body.replace(b"urgent", b"routine"), request.headers)


@pytest.mark.parametrize("status", [307, 401])
def test_webhook_refusal_is_visible_and_redirect_is_not_followed(start_delivery, store, status):
    with run_http_receiver([(status, b"patient P1 is unknown")]) as server:
        start_delivery("webhook", server.address, secret=SECRET)
        add_study(store)
        assert wait_for_delivery(store, "refused").error == f"the server answered HTTP {status}"
    assert len(server.received) == 1


def test_rules_select_destinations(store):
    with run_http_receiver() as server:
        destinations = [
            create_webhook(rule, f"{server.address}/{rule}", rule=rule, uploads=rule == "all")
            for rule in ("all", "urgent", "signed")
        ]
        with run_delivery(store, destinations):
            add_study(store, "1.1")
            add_study(store, "1.2", urgent=True)
            add_study(store, "1.3", urgent=True, deliver=False)
            add_study(store, "1.4", urgent=True, deliver=False, archived=True)
            for study_uid in ("1.1", "1.2", "1.3"):
                wait_for_delivery(store, study_uid=study_uid)
                sign_study(store, study_uid)
                wait_for_delivery(store, study_uid=study_uid)
    received = {}
    for request in server.received:
        event = json.loads(request.body)
        received.setdefault(request.path, set()).add(f"{event['data']['study_id']} {event['type']}")
    assert received == {
        "/base/all": {f"1.{number} report.{kind}" for number in (1, 2, 3) for kind in ("draft", "signed")},
        "/base/urgent": {"1.2 report.draft", "1.2 report.signed"},
        "/base/signed": {"1.1 report.signed", "1.2 report.signed"},
    }


def test_backlog_is_sent_urgent_first_after_destination_returns(store):
    with run_delivery(store, [create_webhook("pager", f"http://{LOOPBACK}:{find_free_port()}")]):
        pass
    add_study(store, "1.1")
    add_study(store, "1.2", urgent=True)
    with run_delivery(store, []):
        assert store.get_study("1.1").delivery.error == "the destination is no longer configured"
    with run_http_receiver() as server, run_delivery(store, [create_webhook("pager", server.address)]):
        wait_for_delivery(store, study_uid="1.1")
    assert [json.loads(request.body)["data"]["study_id"] for request in server.received] == ["1.2", "1.1"]
