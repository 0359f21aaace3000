"""The operator's page in Chromium, against the real command and a real local OPC UA server."""

import asyncio
import os
import shutil
import threading
from contextlib import contextmanager, suppress

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from trimtab import plant
from trimtab.plant.boiler.control_room import BoilerServer, free_port
from trimtab.plant.boiler.operation import SPEC_FILE, Shift, operate

expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails on any script error, and on any request to another machine."""
    opened, faults = browser.new_page(), []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    yield opened
    opened.close()
    assert not faults


@pytest.fixture(scope="module")
def boiler_model(tmp_path_factory):
    out = tmp_path_factory.mktemp("boiler")
    assert plant.train(operate(0, 4000), SPEC_FILE, out, method="response").verdict == "gain"
    return out


@contextmanager
def in_a_thread(boiler):
    loop = asyncio.new_event_loop()
    task = loop.create_task(boiler.run())

    def run():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()


def test_advice_is_accepted_and_withdrawn_with_the_server_and_comes_back(running, page, boiler_model, write, tmp_path):
    boiler, record = BoilerServer(Shift(1), free_port(), row_seconds=0.25), tmp_path / "record.sqlite"
    nodes = "".join(f'{name} = "{node}"\n' for name, node in boiler.connection.nodes.items())
    settings = write("opcua.toml", f'url = "{boiler.connection.url}"\npoll = "30ms"\n[nodes]\n{nodes}')
    with running("plant", "serve", boiler_model, "--opcua", settings, "--record", record) as (_, url):
        page.goto(url)
        expect(page.locator("#status")).to_contain_text("No connection")
        with in_a_thread(boiler):
            expect(page.locator("#status")).to_contain_text("Advice: move")
            expect(page.locator("#setpoints tr").first).to_contain_text("o2_setpoint4.3▼ 4.1")
            page.click("#accept")
            expect(page.locator("#responses")).to_contain_text("accepted o2_setpoint 4.1")
        expect(page.locator("#status")).to_contain_text("Advice withdrawn")
        expect(page.locator("#accept")).to_be_disabled()
        assert page.locator(".move").count() == 0
        with in_a_thread(boiler):
            expect(page.locator("#status")).to_contain_text("Advice: move")
            page.click("#dismiss")
            expect(page.locator("#answered")).to_contain_text("Say why")
            page.fill("#reason", "<i>Mill B</i> is out")
            page.click("#dismiss")
            expect(page.locator("#responses")).to_contain_text("dismissed (<i>Mill B</i> is out)")
    expect(page.locator("#status")).to_contain_text("cannot reach the service")
    result = plant.review(record)
    assert (result.accepted, result.dismissed) == (1, {"<i>Mill B</i> is out": 1})


def test_accepting_advice_in_the_demo_moves_the_boiler(running, page, boiler_model):
    with running("demo", "plant", "--serve", "--out", boiler_model) as (_, url):
        page.goto(url)
        page.click("#accept")
        expect(page.locator("#responses")).to_contain_text("accepted o2_setpoint")
        accepted = page.locator("#responses").inner_text().split("o2_setpoint ")[1].split(",")[0]
        expect(page.locator("#setpoints td").nth(1)).to_have_text(accepted)


def test_the_page_asks_for_the_token_and_swaps_models(running, page, model, variant, tmp_path):
    token = "a-token-for-this-test"
    arguments = "plant", "serve", model, "--record", tmp_path / "record.sqlite"
    with running(*arguments, env=os.environ | {"TRIMTAB_TOKEN": token}) as (_, url):
        page.goto(url)
        page.fill("#token", token)
        page.click("#sign-in button")
        expect(page.locator("#status")).to_contain_text("No rows have arrived")
        first = page.locator("#model").inner_text()
        page.click("#model")
        page.set_input_files("#swap", variant(decimal=","))
        expect(page.locator("#model")).not_to_have_text(first)
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#back")
        expect(page.locator("#model")).to_have_text(first)
        assert httpx2.get(f"{url}state").status_code == 401
