"""Fixtures for the tests of data sets."""

import gzip

import pytest

from wetread.datasets import read_dataset


@pytest.fixture
def write_tree(tmp_path):
    """Write text files, gzipped if their name says so, and empty image files, and return their directory."""

    def write_files(texts, images=()):
        for name, text in (dict.fromkeys(images, "") | texts).items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path

    return write_files


@pytest.fixture(scope="session")
def iu_xray(shared_data):
    return read_dataset(shared_data / "iu-xray")
