"""Starting the service, and the `serve` and `users` commands."""

import io
import socket
import ssl
import sys
import tempfile

import pytest
from support.serving.service import create_certificate, create_client, upload_files

from wetread.service import Options, add_user, serve, server
from wetread.utils.progress import ProgressReporter

pytestmark = [pytest.mark.slow, pytest.mark.integration]


def test_shared_token_guards_store_without_accounts_over_tls(start_service, tmp_path):
    certificate_path, key_path = create_certificate(tmp_path)
    options = {
        "data": tmp_path / "data",
        "token": "s3cret",
        "tls_cert": certificate_path,
        "tls_key": key_path,
    }
    tls_context = ssl.create_default_context(cafile=certificate_path)
    with start_service(**options) as service, create_client(service.url, verify=tls_context) as client:
        assert service.url.startswith("https://")
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
            assert client.get("/api/studies", headers=headers).status_code == 401
        assert (client.get("/").status_code, client.get("/api/sign-in").json()["mode"]) == (200, "token")
        headers = {"Authorization": "Bearer s3cret", "Host": "wetread.hospital.example"}
        assert "sign" in client.get("/api/session", headers=headers).json()["permissions"]


def test_users_command_takes_effect_in_running_service(start_service, tmp_path, run_command, monkeypatch):
    def run_users(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        exit_code, output, errors = run_command("users", *arguments, "--data", tmp_path)
        assert exit_code == 0, errors
        return output

    def sign_in(password):
        return client.post("/api/session", json={"name": "ada", "password": password}).status_code

    with start_service(data=tmp_path) as service, create_client(service.url) as client:
        assert client.get("/api/studies").status_code == 200
        assert client.post("/api/users", json={"name": "bo", "role": "viewer"}).status_code == 422
        run_users("add", "ada", "--role", "viewer", "--password-stdin", stdin=" first password\r\n")
        assert (client.get("/api/studies").status_code, sign_in(" first password")) == (401, 201)
        run_users("password", "ada", "--password-stdin", stdin="second password")
        assert (sign_in(" first password"), sign_in("second password")) == (401, 201)
        (token,) = run_users("token", "ada", "--label", "[script]").splitlines()
        client.headers["Authorization"] = f"Bearer {token}"
        run_users("role", "ada", "admin")
        assert client.get("/api/audit?action=change_user&outcome=ok").json()["total"] == 4
        assert run_users("list").split()[5:] == ["ada", "admin", "enabled", "password", "1", "[script]"]
        for arguments, expected in (
            (("disable", "ada"), 401),
            (("enable", "ada"), 200),
            (("revoke", "ada", 1), 401),
        ):
            run_users(*arguments)
            assert client.get("/api/studies").status_code == expected


def test_commands_report_invalid_arguments_in_one_line(
    run_command, store, tmp_path, service_models, monkeypatch
):
    monkeypatch.delenv("WETREAD_TOKEN", raising=False)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    (file_path := tmp_path / "file").write_text("neither a directory nor a certificate")
    add_user(store.directory, "ada", "admin")
    serve_command = ("serve", "--data", tmp_path / "new", "--port", 0)
    assert "nothing" in run_command(*serve_command, "--model", "nothing")[2]
    monkeypatch.setattr(server, "_load_models", lambda _: service_models)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        used_port = listener.getsockname()[1]
        for arguments, cause in [
            ((*serve_command, "--host", "0.0.0.0"), "needs a token"),
            ((*serve_command, "--settle", 1), "--settle needs --dicom-port"),
            ((*serve_command, "--dicom-port", 0, "--send-to", "PACS"), "AE@HOST:PORT"),
            ((*serve_command, "--dicom-port", used_port), "in use"),
            ((*serve_command, "--token", ""), "the token must be"),
            ((*serve_command, "--tls-cert", file_path), "not a PEM certificate"),
            ((*serve_command, "--port", used_port), "address already in use"),
            ((*serve_command, "--data", store.directory), "in use by another"),
            ((*serve_command, "--data", file_path), str(file_path)),
            (("users", "add", "bo", "--role", "boss", "--data", store.directory), "role must be one of"),
            (("users", "add", "Ada", "--role", "admin", "--data", store.directory), "already exists"),
            (("users", "password", "ada", "--data", store.directory), "--password-stdin"),
            (("users", "token", "bo", "--data", store.directory), "no account named 'bo'"),
            (("users", "list", "--data", tmp_path / "mistyped"), "not a wetread store"),
        ]:
            exit_code, _, errors = run_command(*arguments)
            assert (exit_code, errors.count("\n"), cause in errors) == (2, 1, True), errors


def test_serve_spools_large_upload_inside_store(tmp_path, service_models, monkeypatch):
    def upload_and_stop(_, line):
        if line.startswith("Worklist"):
            with create_client(line.split()[1]) as client:
                upload_files(client, ("large", bytes(2**21))).raise_for_status()
            raise KeyboardInterrupt

    def record_directory(*arguments, **options):
        spool_directories.append(tempfile.gettempdir())
        return create_temporary_file(*arguments, **options)

    spool_directories, create_temporary_file, original_directory = (
        [],
        tempfile.TemporaryFile,
        tempfile.gettempdir(),
    )
    monkeypatch.setattr(server, "_load_models", lambda _: service_models)
    monkeypatch.setattr(tempfile, "TemporaryFile", record_directory)
    monkeypatch.setattr(ProgressReporter, "log", upload_and_stop)
    serve(Options(data=tmp_path, port=0))
    assert (spool_directories, tempfile.gettempdir()) == ([str(tmp_path / "incoming")], original_directory)


def test_serve_command_names_missing_extra(run_command, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("wetread.service")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("wetread.service")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    exit_code, _, errors = run_command("serve")
    assert exit_code == 2 and '".[serve]"' in errors
