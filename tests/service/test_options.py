"""The TOML configuration file."""

from pathlib import Path

import pytest

from wetread import service
from wetread.errors import InputError
from wetread.service import load_options

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"


def write_config(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "wetread.toml").write_text(text, encoding)
    return path


def test_load_options_reads_tables_and_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("OIDC_SECRET", 's3"cret')
    text = """
        retention_days = 90
        max_upload = 2
        [dicom]
        port = 11112
        allow = ["PACS@127.0.0.1"]
        [oidc]
        issuer = "https://sso.example"
        client_id = "wetread"
        client_secret = "${OIDC_SECRET}"
        roles = { radiology = "radiologist" }
    """
    options = load_options(write_config(tmp_path, text, "utf-8-sig"))
    assert (options.retention_days, options.dicom.port, options.dicom.max_bytes) == (90, 11112, 2 * 2**20)
    assert (options.oidc.client_secret, options.oidc.roles) == ('s3"cret', {"radiology": "radiologist"})
    assert "cret" not in repr(options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "unknown key prot"),
        ("[dicom]\nport = 1\ntitle = 'A'", "unknown key dicom.title"),
        ("[dicom]\nae_title = 'A'", "dicom.port is missing"),
        ("dicom = 1", "must be a table"),
        ("port = 'http'", "port: Input should be a valid integer"),
        ("retention_days = 0", "retention_days must be greater than 0"),
        ("token = '${WETREAD_UNSET}'", "WETREAD_UNSET is not set"),
        ("port = ", "not valid TOML"),
    ],
)
def test_load_options_names_file_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"wetread.toml: .*{message}"):
        load_options(write_config(tmp_path, text))


def test_serve_command_overrides_file_only_with_given_flags(tmp_path, monkeypatch, run_command):
    received_options = []
    monkeypatch.setattr(service, "serve", received_options.append)
    monkeypatch.setenv("WETREAD_TOKEN", "s3cret")
    path = write_config(tmp_path, "port = 1\nmax_queue = 7\n[dicom]\nport = 104\nsettle = 9")
    assert run_command("serve", "--config", path, "--port", 8000, "--ae-title", "XR")[0] == 0
    (options,) = received_options
    assert (options.port, options.max_queue, options.token) == (8000, 7, "s3cret")
    assert (options.dicom.port, options.dicom.settle, options.dicom.ae_title) == (104, 9, "XR")


@pytest.mark.parametrize("file_name", ["wetread.toml", "compose.toml"])
def test_example_configuration_is_valid(file_name):
    assert load_options(DEPLOY_DIRECTORY / file_name).dicom.port == 11112
