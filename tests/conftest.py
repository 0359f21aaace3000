import importlib.util
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data and independent judges, beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "judges").is_dir():
        pytest.skip("../shared, whose data may not be redistributed, is absent")
    return folder


@pytest.fixture(scope="session")
def judge(shared):
    """Imports one of the independent judges by name."""

    def imported(name):
        spec = importlib.util.spec_from_file_location(name, shared / "judges" / f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return imported


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    """A browser's page. It fails on any script error, and on any request to another machine."""
    opened, faults = browser.new_page(), []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(sent.url))
    yield opened
    opened.close()
    assert not faults


@pytest.fixture
def write(tmp_path):
    """Writes a text file, and returns its path."""

    def written(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return written
