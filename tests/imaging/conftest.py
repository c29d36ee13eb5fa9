"""Every imaging test also checks that nothing reaches standard error."""

import pytest


@pytest.fixture(autouse=True)
def assert_no_stderr_or_warnings(capfd, recwarn):
    yield
    assert capfd.readouterr().err == ""
    assert [str(warning.message) for warning in recwarn] == []
