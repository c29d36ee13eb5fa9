"""A browser page for each test."""

import pytest
from playwright.sync_api import expect

TIMEOUT_MS = 30_000

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture
def page(browser):
    """A small laptop's window. A script error or a request from the service's page to another host fails."""
    context = browser.new_context(viewport={"width": 1366, "height": 650})
    context.set_default_timeout(TIMEOUT_MS)
    errors = []

    def check_request(request):
        is_from_service = request.headers.get("referer", "http://127.0.0.1").startswith("http://127.0.0.1")
        if is_from_service and "//127.0.0.1:" not in request.url and not request.is_navigation_request():
            errors.append(request.url)

    def check_console(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", check_console)
    context.on("request", check_request)
    yield context.new_page()
    context.close()
    assert errors == []
