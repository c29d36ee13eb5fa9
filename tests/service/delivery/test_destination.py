"""The settings of destinations."""

import pytest

from wetread.errors import WetreadError
from wetread.service.delivery import Destination, run_delivery

WEBHOOK = {"name": "pager", "kind": "webhook", "address": "http://127.0.0.1:1/hook", "secret": "hunter2"}
DICOM = {"name": "archive", "kind": "dicom", "address": "PACS@127.0.0.1:1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (WEBHOOK | {"name": "a b"}, "name must be"),
        (WEBHOOK | {"kind": "mail"}, 'destination "pager": kind must be one of dicom, dicomweb'),
        (WEBHOOK | {"rule": "some"}, "rule must be one of all, urgent, signed"),
        (WEBHOOK | {"secret": None}, "secret is required"),
        (WEBHOOK | {"secret": "whsec_hunter2!"}, "must continue in base64"),
        (WEBHOOK | {"address": "ftp://127.0.0.1"}, "http or https URL"),
        (WEBHOOK | {"address": "http://127.0.0.1:99999"}, "http or https URL"),
        (WEBHOOK | {"address": "http://me:hunter2@127.0.0.1"}, "must not contain credentials"),
        (WEBHOOK | {"token": "hunter2\n"}, "printable ASCII"),
        (WEBHOOK | {"username": "me"}, "set together"),
        (WEBHOOK | {"tls": True}, "requires an https address"),
        (WEBHOOK | {"objects": ["sr"]}, "objects requires"),
        (DICOM | {"objects": ["seg"]}, "objects must be one of sr, sc, pr"),
        (DICOM | {"address": "127.0.0.1:104"}, "AE@HOST:PORT"),
        (DICOM | {"ae_title": ""}, "not an AE title"),
        (DICOM | {"kind": "hl7"}, "is not HOST:PORT"),
        (DICOM | {"timeout": 0}, "timeout must be"),
        (DICOM | {"ca_file": "ca.pem"}, "require tls"),
        (DICOM | {"tls": True, "ca_file": "missing.pem"}, "missing.pem: not a readable"),
    ],
)
def test_destination_rejects_invalid_value(store, options, message):
    with pytest.raises(WetreadError, match=message) as error, run_delivery(store, [Destination(**options)]):
        pass
    assert "hunter2" not in str(error.value)


def test_destination_repr_hides_secrets():
    assert "hunter2" not in repr(Destination(**WEBHOOK, token="hunter2", username="me", password="hunter2"))


def test_run_delivery_rejects_duplicate_names(store):
    with (
        pytest.raises(WetreadError, match='named "archive"'),
        run_delivery(store, [Destination(**DICOM)] * 2),
    ):
        pass
