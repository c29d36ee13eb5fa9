"""Fill a store's delivery queue, and wait for its outcomes."""

from support.dicom_factory import create_dicom_bytes
from support.serving import service
from support.serving.service import REVIEW_TEXT, read_waiting_studies, wait_until

STUDY_UID = "1.2.3"


def add_study(store, study_uid=STUDY_UID, *, urgent=False, deliver=True, archived=False, **tags):
    """Store an image as if a PACS had sent it, and give its study a synthetic reading."""
    uids = {
        "StudyInstanceUID": study_uid,
        "SeriesInstanceUID": f"{study_uid}.9",
        "SOPInstanceUID": f"{study_uid}.1",
    }
    file = create_dicom_bytes(**uids | {"PatientID": "P1", "AccessionNumber": "A1"} | tags)
    store.add_files([("image", file)], deliver=deliver, archived=archived)
    read_waiting_studies(store, **({"Pneumothorax": 0.9} if urgent else {}))


def sign_study(store, study_uid=STUDY_UID, impression="Effusion."):
    service.sign_study(store, study_uid, text=REVIEW_TEXT | {"impression": impression})


def withdraw_review(store, study_uid=STUDY_UID):
    store.withdraw_review(study_uid, store.get_study(study_uid).version, "Ada")


def wait_for_delivery(store, state="delivered", study_uid=STUDY_UID):
    """Wait until every entry of a study has been attempted and is in `state`, and return the first."""

    def get_entry():
        entries = store.get_study(study_uid).deliveries
        is_done = entries and all(entry.attempts and entry.state == state for entry in entries)
        return entries[0] if is_done else None

    return wait_until(get_entry)
