"""Helpers for the tests of the service's pages."""

from support.dicom_factory import create_dicom_bytes
from support.readings import create_located_reading
from support.serving.service import add_drafted_study
from wetread.service.storage.studies.serialization import serialize_reading


def add_patient(service, study_uid, name, tags=None, **options):
    """Store a study with a fabricated reading, and return its ID. `options` are those of `create_record`."""
    content = create_dicom_bytes(study_uid, PatientName=name, **(tags or {}))
    return add_drafted_study(service.store, content, **options)


def add_located_study(service, study_uid, pixels=None, reading_fields=None, **tags):
    """Store a study whose reading has outlines, ratio lines and other findings, and return its ID."""
    store = service.store
    with store.database.lock_writes():
        store.add_files([("image", create_dicom_bytes(study_uid, pixels=pixels, **tags))])
        ((study, _),) = store.claim_studies(1)
        (path,) = study.image_names
        reading = create_located_reading(
            str(path), **{"id": study.id, "warnings": ()} | (reading_fields or {})
        )
        store.save_readings([(study, serialize_reading(reading, study.image_names))])
    return study.id


def open_study(page, service, study_id, reviewer="Bo"):
    """Open a study of a service without accounts, and enter the reviewer's name."""
    page.goto(f"{service.url}/#{study_id}")
    page.get_by_label("Your name").fill(reviewer)
    page.keyboard.press("Escape")


def sign_in(page, name, password):
    dialog = page.get_by_role("dialog", name="Sign in")
    dialog.get_by_label("Name").fill(name)
    dialog.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def drag_mouse(page, start, delta):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + delta[0], start[1] + delta[1])
    page.mouse.up()
