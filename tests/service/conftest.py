"""Fixtures: an empty store, and services that share one copy of the models."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest
from argon2 import PasswordHasher, profiles
from support.serving.service import create_client, list_study_ids

import wetread
from wetread.service import Options, running, server
from wetread.service.storage import accounts
from wetread.service.storage.store import Store
from wetread.service.storage.study import StudyKind


@pytest.fixture(scope="module", autouse=True)
def cheap_password_hashing():
    with patch.object(accounts, "_PASSWORD_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST)):
        yield


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "data") as opened_store:
        yield opened_store


@pytest.fixture(scope="session")
def service_models(model):
    return {StudyKind.CHEST: model, StudyKind.FIGURE: wetread.load("figures")}


@pytest.fixture(scope="session")
def start_service(service_models):
    """Return a context manager that runs a service with the given options, without loading the models."""

    @contextmanager
    def start(**options):
        with (
            patch.object(server, "_load_models", return_value=service_models),
            running(Options(**{"port": 0} | options)) as running_service,
        ):
            yield running_service

    return start


@pytest.fixture(scope="module")
def module_service(start_service, tmp_path_factory):
    with start_service(data=tmp_path_factory.mktemp("data"), max_upload=2) as running_service:
        yield running_service


@pytest.fixture
def service(module_service):
    """A service without accounts or studies."""
    for study_id in list_study_ids(module_service.store, limit=1000):
        module_service.store.delete_study(study_id)
    return module_service


@pytest.fixture
def client(service):
    with create_client(service.url) as opened_client:
        yield opened_client
