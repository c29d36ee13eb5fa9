"""The receiver's settings."""

import pytest

from wetread.errors import WetreadError
from wetread.service.dimse import DicomOptions
from wetread.service.remote.addresses import parse_node_address


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "needs --allow-caller"),
        ({"host": "::"}, "needs --allow-caller"),
        ({"host": "192.0.2.1"}, "needs --allow-caller"),
        ({"port": 70000}, "--dicom-port.*70000"),
        ({"settle": -1}, "--settle"),
        ({"settle": float("nan")}, "--settle"),
        ({"ae_title": "A" * 17}, "not an AE title"),
        ({"ae_title": "A\\B"}, "not an AE title"),
        ({"allow": [""]}, "not an AE title"),
        ({"allow": ["@127.0.0.1"]}, "not an AE title"),
        ({"allow": ["192.0.2.0/99"]}, "not an address"),
        ({"allow": ["CR1@"]}, "not an address"),
        ({"send_to": "localhost:104"}, "AE@HOST:PORT"),
        ({"send_to": "PACS@localhost:0"}, "AE@HOST:PORT"),
        ({"send_to": ""}, "AE@HOST:PORT"),
        ({"send_tls": True}, "needs --send-to"),
        ({"authority": "ca.pem"}, "--dicom-ca needs"),
        ({"certificate": "missing.pem"}, "missing.pem: not a readable"),
        ({"send_to": "A@localhost:1", "send_tls": True, "authority": __file__}, "py: not a readable"),
    ],
)
def test_options_reject_invalid_value(options, message):
    with pytest.raises(WetreadError, match=message):
        DicomOptions(**{"port": 0} | options)


def test_options_parse_allowed_callers():
    callers = DicomOptions(
        0, "0.0.0.0", allow=["CR 1", "PACS@192.0.2.0/24", "::1", "ME@localhost"]
    ).allowed_callers
    assert [caller.ae_title for caller in callers] == ["CR 1", "PACS", None, "ME"]
    assert [caller.matches_address("::ffff:192.0.2.9") for caller in callers] == [True, True, False, False]
    assert callers[3].matches_address("127.0.0.1")


def test_parse_node_address_accepts_ipv6():
    assert parse_node_address("MY PACS@[::1]:104", "address") == ("MY PACS", "::1", 104)
