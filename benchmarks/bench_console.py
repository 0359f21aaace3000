"""The control room on the simulated boiler: drift and update, latency and memory, and `kill -9`.

    python benchmarks/bench_console.py [update latency memory kills]

It needs the `opcua` extra, Playwright and Chromium, and Linux for the memory figures.
"""

import http.client
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl

from trimtab import plant
from trimtab.plant.boiler.operation import SPEC_FILE, operate, trial
from trimtab.plant.boiler.simulator import Condition

TRIMTAB = Path(sys.executable).with_name("trimtab")
FOULED = Condition(fouling=0.7, hard_coal=0.7)


def timed(*arguments):
    started = time.perf_counter()
    done = subprocess.run([TRIMTAB, "plant", *map(str, arguments), "--json"], capture_output=True, check=True)
    return json.loads(done.stdout), time.perf_counter() - started


def trained(out, name, log, seed=0):
    log.write_csv(out / f"{name}.csv", float_precision=3)
    return timed("train", out / f"{name}.csv", "--spec", SPEC_FILE, "--out", out / name, "--seed", seed)


def following(model):
    advisor = plant.Advisor.load(model)
    return lambda rows: advisor.advise(rows).setpoints


@contextmanager
def serving(out, record):
    command = [TRIMTAB, "plant", "serve", out / "old", "--port", "0", "--record", out / record, "--rehearsal"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        port = next(int(found[1]) for line in process.stderr if (found := re.search(r"http://.*:(\d+)/", line)))
        connection = http.client.HTTPConnection("127.0.0.1", port)

        def post(path, content):
            connection.request("POST", path, json.dumps(content), {"Content-Type": "application/json"})
            reply = json.load(connection.getresponse())
            assert "error" not in reply, reply
            return reply

        try:
            yield process, port, post
        finally:
            process.kill()


def live_rows(count):
    return operate(9, count).with_columns(pl.col("time").cast(pl.String)).to_dicts()


def update(out):
    for name, condition in [("unchanged", None), ("fouled", FOULED)]:
        for who, policy in [("operators", None), ("advice", following(out / "old"))]:
            with plant.Console(out / "old", rehearsal=True) as console:
                statuses = [
                    console.submit(rows) and console.drift().status
                    for rows in operate(20, 3000, policy, condition).iter_slices(60)
                ]
            print(
                f"{name}, under {who}: drift in {statuses.count('retrain')} of {50 - statuses.count('unknown')} checks"
            )
    for seed in (21, 22, 23):
        operate(seed, 4 * 1440, condition=FOULED).write_csv(out / "newer.csv", float_precision=3)
        result, quick = timed("update", out / "old", out / "newer.csv", "--out", out / "updated", "--seed", seed)
        _, slow = trained(out, "anew", pl.read_csv(out / "newer.csv"), seed)
        scores = {name: trial(following(out / name), condition=FOULED) for name in ("old", "updated", "anew")}
        gains = [f"{name} {s.gain_percent:.2f}% ({s.past_limit_percent:.1f}% past)" for name, s in scores.items()]
        print(f"update {quick:.0f} s, anew {slow:.0f} s, recommended {result['recommended']}; {', '.join(gains)}")


def latency(out):
    from playwright.sync_api import sync_playwright

    rows, seconds = live_rows(3600), []
    with serving(out, "latency.sqlite") as (_, port, post), sync_playwright() as playwright:
        post("/rows", rows[:600])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = [browser.new_page() for _ in range(10)]
        for page in pages:
            page.goto(f"http://127.0.0.1:{port}/")
            page.wait_for_selector("#setpoints tr")
        time.sleep(5)
        for row in rows[600:]:
            started = time.perf_counter()
            advice = post("/rows", row)["advice"]
            seconds += [time.perf_counter() - started] * (not advice["abstained"])
            time.sleep(0.01)
        assert all("Advice" in page.inner_text("#status") for page in pages)
    median, worst = 1000 * np.quantile(seconds, [0.5, 0.99])
    print(f"{len(seconds):,} rows with ten pages open: median {median:.1f} ms, 99th percentile {worst:.1f} ms")


def memory(out):
    sizes = []
    with serving(out, "memory.sqlite") as (process, _, post):
        for number, row in enumerate(live_rows(100_000), 1):
            post("/rows", row)
            if number % 10_000 == 0:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                sizes.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
    print(f"MB after each 10,000 rows: {sizes}. The record is {(out / 'memory.sqlite').stat().st_size / 1e6:.0f} MB")


def kills(out):
    rows, advisor, stored, answered, resumed = live_rows(20_000), plant.Advisor.load(out / "old"), 0, set(), 0
    for _ in range(20):
        with serving(out, "kills.sqlite") as (process, _, post), suppress(OSError, http.client.HTTPException):
            threading.Timer(random.uniform(0.5, 1.5), process.kill).start()
            for number, row in enumerate(rows[stored:]):
                receipt, stored = post("/rows", row), stored + 1
                if not number and stored > 1:
                    resumed += receipt["advice"] == advisor.advise(pl.DataFrame(rows[:stored])).model_dump()
                post("/responses", {"advice_id": receipt["advice_id"], "accepted": False, "reason": "Busy"})
                answered.add(receipt["advice_id"])
    with closing(sqlite3.connect(out / "kills.sqlite")) as db:
        kept = {json.loads(cells)["nox"] for (cells,) in db.execute("SELECT cells FROM rows")}
        lost = (
            {row["nox"] for row in rows[:stored]} - kept,
            answered - {n for (n,) in db.execute("SELECT advice FROM responses")},
        )
    print(
        f"20 kills: {len(lost[0])} of {stored:,} rows and {len(lost[1])} of {len(answered):,} responses lost; "
        f"the same advice as from all rows after {resumed} of 19 restarts"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        result, _ = trained(Path(folder), "old", operate(0, 7 * 1440))
        print(f"the model's method is {result['method']}")
        for part in sys.argv[1:] or ["update", "latency", "memory", "kills"]:
            globals()[part](Path(folder))
