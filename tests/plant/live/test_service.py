"""The HTTP routes and their guard, and the real command under `kill -9`."""

import asyncio
import json
import os
import resource
import signal
import socket
import sqlite3
import threading
from contextlib import ExitStack, closing, suppress

import httpx2
import polars as pl
import pytest
import uvicorn
from starlette.testclient import TestClient
from typer.testing import CliRunner

from trimtab import plant
from trimtab.cli import app
from trimtab.files.errors import InputError
from trimtab.plant.live import connections
from trimtab.plant.live.service import service

TOKEN = "a-token-for-this-test"
JSON = {"content-type": "application/json"}


def sent(rows):
    return rows.with_columns(pl.col("time").cast(pl.String)).to_dicts()


@pytest.fixture
def client(console):
    return TestClient(service(console, None, TOKEN), base_url="http://127.0.0.1:8000")


def test_the_command_python_and_http_give_the_same_advice(client, model, rows, tmp_path):
    rows[:80].write_csv(tmp_path / "recent.csv")
    command = CliRunner().invoke(app, ["plant", "advise", str(model), str(tmp_path / "recent.csv"), "--json"])
    posted = [client.post("/rows", json=row).json()["advice"] for row in sent(rows[:80])][-1]
    assert not posted["abstained"]
    assert posted == json.loads(command.stdout) == plant.advise(model, rows[:80]).model_dump()
    assert client.get("/state").json()["advice"] == posted


def test_a_failed_reading_makes_the_advisor_abstain_and_says_which(client, rows):
    *earlier, last = sent(rows[:64])
    advice = client.post("/rows", json=[*earlier, last | {"heat": "Bad Data"}]).json()["advice"]
    assert (advice["abstained"], advice["reasons"]) == (True, ["Recent values of heat are missing."])
    assert client.get("/state").json()["limits"] == [
        {"name": "heat", "label": "heat", "limit": "at most 66", "now": None, "margin": None}
    ]


def test_withdrawn_advice_is_not_in_the_state(client, console, rows):
    client.post("/rows", json=sent(rows[:64]))
    assert client.get("/health").json() == {"status": "ok", "fresh": True, "drift": "unknown"}
    console.stale_after = 1e-9
    state = client.get("/state").json()
    assert (state["advice"], state["advice_id"], client.get("/health").json()["fresh"]) == (None, None, False)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/rows", "{", 400, "not valid JSON"),
        ("/rows", "[" * 5000, 400, "not valid JSON"),
        ("/rows", "[]", 400, "none of the model's columns"),
        ("/rows", '{"air": [1]}', 400, "a list of rows"),
        ("/rows", '{"air": 1}', 400, "no column 'time'"),
        ("/rows", '{"air": 1, "time": null}', 400, "not a time"),
        ("/rows", '[{"time": 1, "air": 1}, {"time": 2, "Air": 1}]', 400, "Spell each name one way"),
        ("/rows", "\ufeff[]", 400, "none of the model's columns"),
        ("/rows", json.dumps([{str(i): 1} for i in range(1000)]), 400, "cells is past the limit"),
        ("/rows", " " * 2**21, 413, "Send less"),
        ("/rows", iter([b" " * 2**20] * 2), 413, "Send less"),
        ("/responses", '{"advice_id": 9, "accepted": true}', 400, "no advice number 9"),
        ("/responses", '{"advice_id": 1, "accepted": "no"}', 400, "accepted is 'no'"),
    ],
    ids=range(13),
)
def test_a_bad_request_is_told_its_fault(client, console, path, body, status, message):
    reply = client.post(path, content=body, headers=JSON)
    assert (reply.status_code, console.record.count("rows")) == (status, 0)
    assert message in reply.json()["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "other.example:8000", "origin": "http://other.example:8000"},
    ],
)
def test_another_site_can_neither_post_nor_read(client, console, rows, headers):
    replies = [client.post("/rows", json=sent(rows[:64]), headers=headers), client.get("/state", headers=headers)]
    assert ([reply.status_code for reply in replies], console.record.count("rows")) == ([403, 403], 0)
    assert client.post("/rows", content=json.dumps(sent(rows[:1])), headers={"content-type": "text/plain"}).is_error


def test_a_token_guards_everything_but_the_empty_page_and_health(console, model, monkeypatch):
    client = TestClient(service(console, TOKEN), base_url="http://plant.example")
    for method, path in [
        ("GET", "/state"),
        ("POST", "/rows"),
        ("POST", "/responses"),
        ("PUT", "/model"),
        ("DELETE", "/model"),
    ]:
        for headers in ({}, {"authorization": "Bearer wrong"}):
            assert client.request(method, path, headers=headers).status_code == 401
    assert client.get("/state", headers={"authorization": f"Bearer {TOKEN}"}).is_success
    assert client.get("/").is_success
    assert client.get("/health").is_success
    monkeypatch.delenv("TRIMTAB_TOKEN", raising=False)
    with pytest.raises(InputError, match="Set TRIMTAB_TOKEN"):
        plant.serve(model, host="0.0.0.0")
    with pytest.raises(InputError, match="at least 16"):
        plant.serve(model, token="short")


def test_models_are_swapped_and_swapped_back(client, variant, rows):
    client.headers["authorization"] = f"Bearer {TOKEN}"
    client.post("/rows", json=sent(rows[:64]))
    first = client.get("/state").json()["model"]["version"]
    assert "damaged" in client.put("/model", content=b"not a model").json()["error"]
    second = client.put("/model", content=variant(decimal=",").read_bytes()).json()["version"]
    state = client.get("/state").json()
    assert state["model"] == {"version": second, "previous": first}
    assert state["advice"]
    assert client.delete("/model").json() == {"version": first}
    assert client.delete("/model").status_code == 409


def test_by_default_the_model_needs_a_secret_and_silent_connections_block_nothing(running, model, variant, tmp_path):
    def with_few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    other, arguments = variant(decimal=",").read_bytes(), ("plant", "serve", model, "--record", tmp_path / "r.sqlite")
    with (
        running(*arguments, preexec_fn=with_few_files) as (_, url),
        httpx2.Client(base_url=url) as web,
        ExitStack() as open_,
    ):
        assert (web.put("/model", content=other).status_code, web.delete("/model").status_code) == (401, 401)
        assert (secret := tmp_path / "r.sqlite.secret").stat().st_mode & 0o777 == 0o600
        assert web.put("/model", content=other, headers={"authorization": f"Bearer {secret.read_text()}"}).is_success
        for _ in range(1050):
            open_.enter_context(socket.create_connection((web.base_url.host, web.base_url.port)))
        assert httpx2.get(f"{url}state").is_success


def test_a_connection_that_goes_silent_before_or_during_a_request_is_closed(console, monkeypatch):
    monkeypatch.setattr(connections, "SILENT_SECONDS", 0.1)

    async def scenario():
        server = uvicorn.Server(
            uvicorn.Config(service(console, None), http=connections.TimedConnection, log_level="error")
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            for sent in (b"", b"GET /hea", b"POST /rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n["):
                reader, writer = await asyncio.open_connection(*listener.getsockname())
                writer.write(sent)
                await asyncio.wait_for(reader.read(), 20)
                assert reader.at_eof()
                writer.close()
            server.should_exit = True
            await serving

    asyncio.run(scenario())


def test_all_that_was_acknowledged_survives_a_kill_and_advice_resumes(running, model, rows, tmp_path):
    record, queue, stored, answered = tmp_path / "record.sqlite", sent(rows), 0, set()
    advisor = plant.Advisor.load(model)
    for delay in (0.0, 0.004, 0.011):
        with running("plant", "serve", model, "--record", record) as (process, url), httpx2.Client(base_url=url) as web:
            with closing(sqlite3.connect(record)) as db:
                assert db.execute("SELECT count(*) FROM rows").fetchone()[0] in (stored, stored + 1)
                assert answered <= {number for (number,) in db.execute("SELECT advice FROM responses")}
            first = stored
            with suppress(httpx2.TransportError):
                for row in queue[first:]:
                    receipt = web.post("/rows", json=row).raise_for_status().json()
                    if (stored := stored + 1) == first + 1:
                        assert receipt["advice"] == advisor.advise(rows[:stored]).model_dump()
                    elif stored == first + 70:
                        threading.Timer(delay, process.kill).start()
                    answer = {"advice_id": receipt["advice_id"], "accepted": False, "reason": "Busy"}
                    web.post("/responses", json=answer).raise_for_status()
                    answered.add(receipt["advice_id"])
            assert process.wait() == -signal.SIGKILL


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_replay_keeps_out_of_the_record_and_a_signal_ends_it_with_a_summary(running, model, tmp_path, stop):
    (tmp_path / "model.safetensors").write_bytes((model / "model.safetensors").read_bytes())
    arguments = "plant", "serve", tmp_path, "--replay", model / "recent.csv", "--speed", 6000, "--json"
    with running(*arguments, env=os.environ | {"TRIMTAB_TOKEN": "", "XDG_STATE_HOME": str(tmp_path)}) as (process, url):
        while httpx2.get(f"{url}state").json()["withdrawn"] != "The replay has ended.":
            pass
        process.send_signal(stop)
        assert json.loads(process.communicate()[0]) == {"record": None, "rows": 64, "responses": 0}
    assert (process.returncode, list(tmp_path.parent.glob("*.sqlite"))) == (0, [])
