"""Headless Chromium, and private servers for it to open."""

import shutil

import neurond
import pytest
from playwright.sync_api import expect, sync_playwright
from viewing import BINARY

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "install Debian's chromium, as .ci/page does"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script throws, or breaks the Content-Security-Policy."""
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note_violation)
        yield page
    assert faults == []


@pytest.fixture
def client():
    with neurond.local_server(BINARY, threads=1) as client:
        yield client
