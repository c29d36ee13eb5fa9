"""Pulling from a scripted DICOMweb server, and the settings of a pull."""

import json
from datetime import date, timedelta

import pytest
from support.serving.dicom_peers import LOOPBACK, find_free_port
from support.serving.result_peers import run_http_receiver
from support.serving.service import wait_until

from wetread.errors import WetreadError
from wetread.service.pacs import PacsOptions, PollingOptions, PullResult, backfill_studies, run_polling
from wetread.service.pacs.puller import StudyPuller

pytestmark = pytest.mark.integration

DAY = date(2020, 3, 1)


def make_page(*matches):
    items = [{tag: {"vr": vr, "Value": [value]} for tag, vr, value in match} for match in matches]
    return 200, json.dumps(items).encode()


def make_study_page(*uids):
    return make_page(*([("0020000D", "UI", uid)] for uid in uids))


SERIES_PAGE = make_page([("0020000E", "UI", "1.9"), ("00080060", "CS", "DX"), ("00201209", "IS", 1)])


def create_puller(store, address, **options):
    pacs = PacsOptions(address=address, modalities=["DX"], **options)
    return StudyPuller(store, pacs, 2**20, deliver=False, archived=True)


def test_puller_counts_failures_and_limits_rate(store, monkeypatch):
    """The server ignores `offset` for series, and fails each retrieval in another way."""
    answers = [make_study_page("1.1", "1.2"), make_study_page("1.3"), 204]
    for failure in (500, 206, (200, b"not multipart")):
        answers += [SERIES_PAGE, SERIES_PAGE, failure]
    with run_http_receiver(answers) as server:
        puller, delays = create_puller(store, server.address, rate=2), []
        monkeypatch.setattr(puller.stop_requested, "wait", delays.append)
        assert puller.pull(DAY, DAY) == PullResult(0, 0, 3)
    assert [request.path.rpartition("offset=")[2] for request in server.received[:3]] == ["0", "2", "3"]
    assert delays[0] <= 0
    assert delays[1:] == [pytest.approx(30, abs=10)] * 2
    assert not puller.log.is_pulled("1.9", 1)


def test_puller_reports_truncation_if_server_ignores_time(store):
    answers = [make_study_page("1.1", "1.2"), 204, 204, 204, *[make_study_page("1.1", "1.2"), 204] * 2]
    with (
        run_http_receiver(answers) as server,
        pytest.raises(WetreadError, match="withheld studies of 20200301"),
    ):
        create_puller(store, server.address, page_size=2).pull(DAY, DAY)
    assert len(server.received) == len(answers)


@pytest.mark.parametrize(
    ("answer", "message"), [(401, "HTTP 401"), ((200, b"<html>"), "not a QIDO-RS response")]
)
def test_puller_raises_on_failed_query(store, answer, message):
    with run_http_receiver([answer]) as server, pytest.raises(WetreadError, match=message):
        create_puller(store, server.address).pull(DAY, DAY)


def test_polling_covers_downtime_until_poll_succeeds(store, caplog):
    last_poll_day = date.today() - timedelta(days=10)
    with run_http_receiver([503]) as server:
        options = PollingOptions(address=server.address, modalities=["DX"], interval=0.01)
        log = StudyPuller(store, options, 0, deliver=True, archived=False).log
        log.set_cursor(last_poll_day)
        with run_polling(store, options):
            wait_until(lambda: len(server.received) > 2)
    first_days = [request.path.partition("StudyDate=")[2][:8] for request in server.received[:3]]
    expected_days = [last_poll_day, last_poll_day, log.get_cursor()]
    assert first_days == [f"{day - timedelta(days=1):%Y%m%d}" for day in expected_days]
    assert log.get_cursor() > last_poll_day
    assert "Polling the PACS failed" in caplog.text


@pytest.mark.parametrize(
    ("pacs_options", "arguments", "message"),
    [
        ({"address": "pacs:104"}, {}, "AE@HOST:PORT"),
        ({"address": "http://127.0.0.1:1", "retrieve": "move"}, {}, "C-MOVE requires"),
        ({"modalities": ["CR\\DX"]}, {}, "modalities must be"),
        ({"page_size": 1}, {}, "page_size"),
        ({"rate": -1}, {}, "rate must be"),
        ({"retrieve": "move"}, {}, "move_port is required"),
        ({}, {"until": DAY - timedelta(days=1)}, "is after --until"),
        ({}, {"deliver": True}, "needs a destination"),
        ({}, {}, "PACS cannot be reached"),
    ],
)
def test_backfill_reports_invalid_setup(store, pacs_options, arguments, message):
    with pytest.raises(WetreadError, match=message):
        pacs = PacsOptions(**{"address": f"PACS@{LOOPBACK}:{find_free_port()}"} | pacs_options)
        backfill_studies(pacs, DAY, data=store.directory, **arguments)
