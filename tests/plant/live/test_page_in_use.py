"""The operator's page as a person uses it, behind a reverse proxy with a path prefix."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx2
import polars as pl
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=20_000)
PREFIX = "/plants/kiln"


@pytest.fixture(scope="module")
def service(running, model, tmp_path_factory):
    record = tmp_path_factory.mktemp("page") / "record.sqlite"
    with (
        running("plant", "serve", model, "--rehearsal", "--record", record) as (_, url),
        httpx2.Client(base_url=url) as web,
    ):
        yield web


@pytest.fixture(scope="module")
def address(service):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = service.request(
                self.command, self.path.removeprefix(PREFIX), content=body, headers=dict(self.headers)
            )
            self.send_response_only(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        proxy.shutdown()


@pytest.fixture(scope="module")
def send(service, rows):
    """Sends the next row, with `changes`, and returns its advice's number."""
    sent, numbers = rows.with_columns(pl.col("time").cast(pl.String)).to_dicts(), count(64)
    service.post("/rows", json=sent[:64])
    return lambda **changes: service.post("/rows", json=sent[next(numbers)] | changes).json()["advice_id"]


@pytest.fixture
def shown(tab, address, send):
    """The number of the advice that is on the screen."""
    number = send()
    tab.goto(address)
    expect(tab.locator("#accept")).to_be_enabled()
    return number


def refresh(tab):
    tab.evaluate("refresh()")


def answers(service, *numbers):
    return [
        (r["advice_id"], r["accepted"]) for r in service.get("/state").json()["responses"] if r["advice_id"] in numbers
    ]


def test_a_press_as_new_advice_arrives_is_not_recorded_against_it(tab, service, send, shown):
    newer = send(air=3.1)
    tab.evaluate("refresh().then(() => document.getElementById('accept').click())")
    expect(tab.locator("#answered")).to_contain_text("has just changed")
    assert answers(service, shown, newer) == []


def test_buttons_and_focus_stay_put_while_the_text_changes(tab, send, shown):
    tab.focus("#accept")
    before = tab.locator("#accept").bounding_box()
    for changes in ({"heat": "Bad"}, {"heat": 67.0}, {}):
        send(**changes)
        refresh(tab)
        assert tab.locator("#accept").bounding_box() == before
        expect(tab.locator("#accept")).to_be_focused()


def test_a_double_click_is_one_decision_and_its_message_goes_with_its_advice(tab, service, send, shown):
    newer = send()
    tab.dblclick("#accept", delay=100)
    expect(tab.locator("#responses")).to_contain_text("accepted")
    assert len(answers(service, shown, newer)) == 1
    send()
    refresh(tab)
    expect(tab.locator("#answered")).to_have_text("")


def test_tab_and_enter_after_a_reason_dismisses(tab, service, send, shown):
    tab.fill("#reason", "A mill is out")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(tab.locator("#answered")).to_contain_text("Recorded")
    assert answers(service, shown) == [(shown, False)]
    send()
    refresh(tab)
    expect(tab.locator("#answered")).to_have_text("")


def test_a_passed_limit_is_at_the_top_of_a_phone(tab, send, shown):
    tab.set_viewport_size({"width": 390, "height": 700})
    send(heat=67.0)
    refresh(tab)
    expect(tab.locator("#past-limit")).to_contain_text("heat is 67, past its limit")
    assert tab.locator("#past-limit").bounding_box()["y"] < 200
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_a_replay_says_that_it_is_one_and_names_every_bad_sensor(tab, running, model, rows, tmp_path):
    later = pl.int_range(pl.len()) > 100
    log = rows.with_columns(heat=pl.when(~later).then("heat"), spare=pl.when(later).then(20.5).otherwise("spare"))
    log.write_csv(tmp_path / "log.csv")
    with running("plant", "serve", model, "--replay", tmp_path / "log.csv", "--speed", 3000) as (_, url):
        tab.goto(url)
        expect(tab.locator("#status")).to_contain_text("heat are missing. spare is frozen")
        expect(tab.locator("#rehearsal")).to_contain_text("not the live plant. Nothing is recorded.")
