"""The operator's page in Chromium, against the real command and a real local OPC UA server."""

import asyncio
import os
import threading
from contextlib import contextmanager, suppress

import httpx2
import pytest
from playwright.sync_api import expect

from trimtab import plant
from trimtab.plant.boiler.control_room import BoilerServer, free_port
from trimtab.plant.boiler.operation import SPEC_FILE, Shift, operate

expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def boiler_model(tmp_path_factory):
    out = tmp_path_factory.mktemp("boiler")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trimtab.plant.policies.optimisation.UPDATES", 150)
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


def test_advice_is_accepted_and_withdrawn_with_the_server_and_comes_back(running, tab, boiler_model, write, tmp_path):
    boiler, record = BoilerServer(Shift(1), free_port(), row_seconds=0.25), tmp_path / "record.sqlite"
    nodes = "".join(f'{name} = "{node}"\n' for name, node in boiler.connection.nodes.items())
    settings = write("opcua.toml", f'url = "{boiler.connection.url}"\npoll = "30ms"\n[nodes]\n{nodes}')
    with running("plant", "serve", boiler_model, "--opcua", settings, "--record", record, "--rehearsal") as (_, url):
        tab.goto(url)
        expect(tab.locator("#status")).to_contain_text("No connection")
        with in_a_thread(boiler):
            expect(tab.locator("#status")).to_contain_text("Advice: move")
            expect(tab.locator("#setpoints tr").first).to_contain_text("o2_setpoint4.3▼ 4.1")
            boiler.row_seconds = 3
            tab.wait_for_timeout(1300)  # for the last quick row, and for the time that a reader needs
            tab.click("#accept")
            expect(tab.locator("#responses")).to_contain_text("accepted o2_setpoint 4.1")
            boiler.row_seconds = 0.25
        expect(tab.locator("#status")).to_contain_text("Advice withdrawn")
        expect(tab.locator("#accept")).to_be_disabled()
        assert tab.locator(".move").count() == 0
        with in_a_thread(boiler):
            expect(tab.locator("#status")).to_contain_text("Advice: move")
            boiler.row_seconds = 4
            tab.wait_for_timeout(1300)
            tab.click("#dismiss")
            expect(tab.locator("#answered")).to_contain_text("Say why")
            tab.fill("#reason", "<i>Mill B</i> is out")
            tab.click("#dismiss")
            expect(tab.locator("#responses")).to_contain_text("dismissed (<i>Mill B</i> is out)")
    expect(tab.locator("#status")).to_contain_text("cannot reach the service")
    result = plant.review(record)
    assert (result.accepted, result.dismissed) == (1, {"<i>Mill B</i> is out": 1})


def test_accepting_advice_in_the_demo_moves_the_boiler(running, tab, boiler_model):
    with running("demo", "plant", "--serve", "--out", boiler_model) as (_, url):
        tab.goto(url)
        tab.click("#question summary")
        tab.fill("#whatif-value", "3.6")
        tab.click("#whatif button")
        expect(tab.locator("#whatif-charts svg")).to_have_count(3)
        while "accepted o2_setpoint" not in tab.locator("#responses").inner_text():  # advice may have just changed
            tab.click("#accept")
            tab.wait_for_timeout(800)
        accepted = tab.locator("#responses").inner_text().split("o2_setpoint ")[1].split(",")[0]
        expect(tab.locator("#setpoints td").nth(1)).to_have_text(accepted)


def test_the_page_asks_for_the_token_and_swaps_models(running, tab, model, variant, tmp_path):
    token = "a-token-for-this-test"
    arguments = "plant", "serve", model, "--record", tmp_path / "record.sqlite"
    with running(*arguments, env=os.environ | {"TRIMTAB_TOKEN": token}) as (_, url):
        tab.goto(url)
        tab.fill("#token", "not-the-token")
        tab.click("#sign-in button")
        expect(tab.locator("#refused")).to_have_text("That token is refused.")
        tab.fill("#token", token)
        tab.click("#sign-in button")
        expect(tab.locator("#status")).to_contain_text("No rows have arrived")
        first = tab.locator("#model").inner_text()
        tab.click("#model")
        tab.set_input_files("#swap", variant(decimal=","))
        expect(tab.locator("#model")).not_to_have_text(first)
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.click("#back")
        expect(tab.locator("#model")).to_have_text(first)
        assert httpx2.get(f"{url}state").status_code == 401
