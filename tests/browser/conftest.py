import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.screenshot import start_chromium

expect.set_options(timeout=30_000)


# Not for longer: Playwright keeps an event loop running, beside which no async test can.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield start_chromium(playwright)


@pytest.fixture
def complaints():
    """Console messages, script errors and requests, of which a test must leave none."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def show(browser, complaints, tmp_path):
    """Opens the page of some metadata."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, offline=True)
    path = tmp_path / "profile.html"

    def open_page(metadata, title="Profile"):
        metadata.save_html(path, title=title)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda each: each.url == path.as_uri() or complaints.append(each.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in context.pages:  # What was still to be drawn may fail too.
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    context.close()
