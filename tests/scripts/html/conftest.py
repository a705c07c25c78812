import shutil

import pytest
from playwright.sync_api import sync_playwright

from reporting import run_command, save


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def open_page(browser, tmp_path):
    """Draws reports and opens the page. Any error, dialog or request fails the test."""

    context = browser.new_context(offline=True)
    context.set_default_timeout(120_000)
    errors = []

    def open_(*documents, options=()):
        output = tmp_path / "page.html"
        result = run_command("report", *save(tmp_path, *documents), "-o", output, *options)
        assert result.status == 0, result.stderr
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url == output.as_uri() or errors.append(request.url),
        )
        page.goto(output.as_uri())
        return page

    yield open_
    context.close()
    assert errors == []
