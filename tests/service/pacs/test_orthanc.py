"""Backfill, polling and the round trip against Orthanc, in a network namespace.

The namespace takes a new pytest process, so one test runs all the scenarios.
"""

import re
from datetime import date, timedelta

import numpy as np
import pytest
from pydicom import dcmread, uid
from support.dicom_factory import create_dicom_bytes
from support.documents import assert_valid_dicom, assert_valid_sr
from support.serving.delivery import add_study, sign_study, wait_for_delivery
from support.serving.dicom_peers import LOOPBACK, find_free_port
from support.serving.namespaces import run_in_namespace
from support.serving.orthanc import run_orthanc
from support.serving.service import read_waiting_studies, wait_until

from wetread.service import DicomOptions, Options, running
from wetread.service.delivery import Destination, run_delivery
from wetread.service.dimse.receiver import run_receiver
from wetread.service.pacs import PacsOptions, PollingOptions, PullResult, backfill_studies, run_polling
from wetread.service.storage.store import Store

pytestmark = [pytest.mark.integration, pytest.mark.slow]

# The manual's script forwards only radiographs. This one forwards everything of one patient.
FORWARD_SCRIPT = """
function OnStoredInstance(id, tags)
  if tags['PatientID'] == 'P3' then SendToModality(id, 'wetread') end
end
"""
FIND_LIMIT = 4


def make_study_file(number, day, instance_number=1, **tags):
    study_uid = f"1.2.{number}"
    header = {
        "StudyInstanceUID": study_uid,
        "SeriesInstanceUID": f"{study_uid}.9",
        "SOPInstanceUID": f"{study_uid}.9.{instance_number}",
        "PatientID": f"P{number}",
        "StudyDate": f"{day:%Y%m%d}",
        "StudyTime": f"{number % 24:02}{number % 60:02}00",
    }
    return create_dicom_bytes(**header | tags)


def test_orthanc_exchanges_studies_and_results(request, chest_pixels, tmp_path, store, run_command):
    if not run_in_namespace(request):
        return
    port = find_free_port()
    with run_orthanc(tmp_path, port, FORWARD_SCRIPT) as orthanc:
        check_round_trip(orthanc, port, tmp_path, chest_pixels)
        check_stow(orthanc, store)
        check_polling(orthanc, port, tmp_path)
    (directory := tmp_path / "backfill").mkdir()
    with run_orthanc(directory, port, LimitFindResults=FIND_LIMIT) as orthanc:
        check_backfill(orthanc, port, directory, run_command)


def check_round_trip(orthanc, port, directory, pixels):
    """Orthanc forwards a chest, gets its draft and its signed report, and forwards those too."""

    def download(modality):
        for instance_id in orthanc.find_instances(Modality=modality):
            path = directory / instance_id
            path.write_bytes(orthanc.client.get(f"/instances/{instance_id}/file").content)
            yield path

    dicom = DicomOptions(port, settle=0, send_to=orthanc.dicom_address, allow=[f"ORTHANC@{LOOPBACK}"])
    with running(Options(data=directory / "service", port=0, dicom=dicom)) as service:
        add_results, add_files = [], service.store.add_files
        service.store.add_files = lambda *args, **kwargs: add_results.append(add_files(*args, **kwargs))
        assert orthanc.client.post("/modalities/wetread/echo", content="{}").is_success
        orthanc.upload(make_study_file(3, date(2020, 1, 1), pixels=pixels, PatientName="山田^太郎"))
        wait_until(lambda: orthanc.find_instances(Modality="SR"))
        wait_for_delivery(service.store)
        (draft_path,) = download("SR")
        draft = dcmread(draft_path)
        assert (draft.PatientName, draft.PreliminaryFlag) == ("山田^太郎", "PRELIMINARY")
        impression = service.store.get_study("1.2.3").record["report"]["impression"]
        assert impression.splitlines()[0] in assert_valid_sr(draft_path)
        (capture_path,) = download("OT")
        assert_valid_dicom(capture_path, "SCImage")
        assert orthanc.client.get(f"/instances/{capture_path.name}/rendered").is_success
        (state_path,) = download("PR")
        assert_valid_dicom(state_path, "GrayscaleSoftcopyPresentationState")
        sign_study(service.store)
        wait_for_delivery(service.store)
        dumps = {dcmread(path).VerificationFlag: assert_valid_sr(path) for path in download("SR")}
        assert dumps.keys() == {"UNVERIFIED", "VERIFIED"}
        assert "Small left pleural effusion." in dumps["VERIFIED"]
        assert len(orthanc.client.get("/studies").json()) == len(orthanc.client.get("/patients").json()) == 1
        wait_until(lambda: sum(len(result.skipped) for result in add_results) == 4)  # The results.
        study = service.store.get_study("1.2.3")
        assert (len(study.images), len(study.readings), study.is_waiting) == (1, 1, False)


def check_stow(orthanc, store):
    with run_delivery(store, [Destination(name="web", kind="dicomweb", address=orthanc.dicomweb_url)]):
        add_study(store, "1.2.4", PatientID="P4")
        wait_for_delivery(store, study_uid="1.2.4")
    assert len(orthanc.find_instances(StudyInstanceUID="1.2.4")) == 2


def check_backfill(orthanc, port, directory, run_command):
    """Six of the nine studies share a day, which is more than Orthanc returns for one query."""
    first_day = date(2020, 3, 1)
    days = [first_day + timedelta(days=offset) for offset in (0, 9, 9, 9, 9, 9, 9, 20, 30)]
    for number, day in enumerate(days):
        orthanc.upload(make_study_file(number, day, Modality="CR" if number % 2 else "DX"))
    ct_tags = {"Modality": "CT", "SOPClassUID": uid.CTImageStorage}
    orthanc.upload(make_study_file(0, first_day, 2, SeriesInstanceUID="1.2.0.8", **ct_tags))
    orthanc.upload(make_study_file(20, first_day, **ct_tags))
    orthanc.upload(make_study_file(21, first_day - timedelta(days=1)))
    sources = {
        "get": ({"address": orthanc.dicom_address}, None),
        "move": ({"address": orthanc.dicom_address, "retrieve": "move"}, port),
        "web": ({"address": orthanc.dicomweb_url}, None),
    }
    for name, (options, move_port) in sources.items():
        pacs = PacsOptions(**options, page_size=FIND_LIMIT, rate=0)
        with Store(directory / name) as store:  # This stands for a running service.
            arguments = {"data": store.directory, "move_port": move_port}
            assert backfill_studies(pacs, first_day, days[1], **arguments) == PullResult(7, 0, 0), name
            store.delete_study("1.2.1")
            assert backfill_studies(pacs, first_day, days[-1], **arguments) == PullResult(2, 7, 0), name
            assert store.count_waiting() == 8
            study = store.get_study("1.2.0")
            assert (study.is_archived, study.received.year, len(study.images)) == (True, 2020, 1)

    arguments = [
        "--from",
        orthanc.dicom_address,
        "--since",
        days[-1],
        "--until",
        days[-1],
        "--data",
        directory / "cli",
    ]
    status, _, stderr = run_command("backfill", *arguments)
    assert (status, stderr.splitlines()[-1]) == (0, "Studies: 1 retrieved, 0 skipped, 0 failed.")
    with Store(directory / "cli") as store:
        assert len(store.get_study("1.2.8").readings) == 1
    status, _, stderr = run_command("backfill", *arguments, "--ae-title", "UNKNOWN")
    assert status != 0
    assert re.search("ORTHANC (closed|could not|rejected)", stderr)


def check_polling(orthanc, port, directory):
    """Fifty studies reach the PACS while the service is stopped. A late image follows."""
    options = {"address": orthanc.dicom_address, "rate": 0, "interval": 1}
    numbers = range(100, 150)
    with Store(directory / "polling") as store:
        with run_polling(store, PollingOptions(**options)):
            pass
        for number in numbers:
            orthanc.upload(make_study_file(number, date.today() - timedelta(days=number % 2)))
        with run_polling(store, PollingOptions(**options)):
            wait_until(lambda: store.count_waiting() == len(numbers))
            read_waiting_studies(store)
        orthanc.upload(make_study_file(100, date.today(), 2, pixels=np.eye(32, dtype="uint8")))
        with (
            run_receiver(store, DicomOptions(port, settle=0)),
            run_polling(store, PollingOptions(**options, retrieve="move")),
        ):
            wait_until(store.count_waiting)
        studies = [store.get_study(f"1.2.{number}") for number in numbers]
    assert {(len(study.readings), study.is_archived) for study in studies} == {(1, False)}
    assert [(study.id, len(study.images)) for study in studies if study.is_waiting] == [("1.2.100", 2)]
