"""DICOMweb's multipart bodies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.service.remote.multipart import decode_multipart, encode_multipart

FILES = st.lists(
    st.lists(st.sampled_from([b"\r\n", b"--", b"\0", b"DICM"])).map(b"".join), min_size=1, max_size=3
)


@given(FILES)
def test_decode_multipart_inverts_encode(files):
    assert decode_multipart(*encode_multipart(files)) == files


@given(FILES, st.data())
def test_decode_multipart_rejects_truncated_body(files, data):
    content_type, body = encode_multipart(files)
    length = data.draw(st.integers(0, len(body) - len(b"-\r\n")))
    with pytest.raises(ValueError, match=r"truncated|malformed"):
        decode_multipart(content_type, body[:length])


@pytest.mark.parametrize(
    "content_type",
    [
        'Multipart/Related; Type="application/dicom"; Boundary="a b"',
        'multipart/related;boundary="a b";type=application/dicom;transfer-syntax=1.2.840.10008.1.2',
    ],
)
def test_decode_multipart_accepts_header_variants_and_preamble(content_type):
    body = b"A preamble\r\n--a b\r\ncontent-type: application/dicom\r\nContent-Length: 1\r\n\r\nx\r\n--a b--"
    assert decode_multipart(content_type, body) == [b"x"]
