"""Every command, its Python function and every HTTP route, on a small and a large generated input.

    python benchmarks/bench_interfaces.py [landing design plant]

"First" is a command with empty compile caches, and "command" the same again. "Python" is a second call in one process,
which leaves out start-up, and is timed where the command takes under 10 s.
"""

import http.client
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
from bench_console import TRIMTAB, live_rows, serving

from trimtab import design, landing, plant
from trimtab.landing.demo import arrivals_csv
from trimtab.plant.boiler.operation import SPEC_FILE, operate

AIRPORT = files("trimtab.landing") / "examples/airport.toml"


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(command, size, function=None, first=False):
    def run():
        subprocess.run([TRIMTAB, *shlex.split(command)], capture_output=True, check=True)

    cold, warm = "", seconds(run)
    if first or warm < 10:
        cold, warm = f"{warm:.1f}" * first, seconds(run)
    python = f"{min(seconds(function) for _ in range(2)):.3f}" if function and warm < 10 else ""
    name = " ".join(command.split()[:2])
    print(f"| `{name}` | {size} | {cold} | {warm:.2f} | {python} |", flush=True)


def landing_rows():
    for count in (100, 20_000):
        Path(f"{count}.csv").write_bytes(arrivals_csv(np.random.default_rng(40), count, 25))
        given, size = f"{count}.csv --airport {AIRPORT}", f"{count:,} flights"
        row(
            f"landing solve {given} --out plan --time-limit 60",
            size,
            lambda count=count: landing.solve(f"{count}.csv", "plan", airport=AIRPORT, time_limit=60),
            first=count == 100,
        )
        row(
            f"landing check {given} plan/schedule.csv",
            size,
            lambda count=count: landing.check(f"{count}.csv", "plan/schedule.csv", airport=AIRPORT),
        )
    for count in (100, 1_000):
        Path("day.csv").write_bytes(arrivals_csv(np.random.default_rng(41), count, 25))
        row(
            f"landing replay day.csv --airport {AIRPORT} --out day",
            f"{count:,} flights",
            lambda: landing.replay("day.csv", AIRPORT, "day"),
        )
    row("landing train --method dqn --out policy", "DQN")


def design_rows():
    for masses in (2, 20):
        places = ["0", *(f"x{i}" for i in range(masses)), f"x{masses - 1}"]
        speeds = ["0", *(f"v{i}" for i in range(masses)), f"v{masses - 1}"]
        states = [
            f'x{i} = {{ rate = "v{i}" }}\nv{i} = {{ start = {int(not i)}, rate = '
            f'"k*({places[i]} - 2*x{i} + {places[i + 2]})'
            f' + c*({speeds[i]} - 2*v{i} + {speeds[i + 2]}) - drag*v{i} - x{i}**3" }}'
            for i in range(masses)
        ]
        variables = [f"{name} = {{ min = 0.05, max = 5, start = 1 }}" for name in ("k", "c", "drag")]
        Path("chain.toml").write_text(
            "\n".join(
                [
                    f'duration = 20\nminimize = "rms(k*x0 + (c + drag)*v0) + peak(v{masses - 1})"',
                    *["[variables]", *variables, "[states]", *states, '[limits]\n"peak(x0)" = { max = 0.4 }'],
                ]
            )
        )
        size = f"{2 * masses} states"
        row("design simulate chain.toml --out try", size, lambda: design.simulate("chain.toml", "try"))
        row("design optimize chain.toml --out best", size, lambda: design.optimize("chain.toml", "best"))
        row("design compare chain.toml --out versus", size)


def plant_rows():
    for days in (3, 180):
        operate(42, days * 1440).write_csv("log.csv", float_precision=3)
        operate(43, days * 1440).write_csv("newer.csv", float_precision=3)
        operate(44, 64).write_csv("recent.csv", float_precision=3)
        size, small = f"{days * 1440:,} rows", days == 3
        row(f"plant init log.csv --out {days}.toml", size, lambda days=days: plant.init("log.csv", f"{days}.toml"))
        row(
            f"plant inspect log.csv --spec {SPEC_FILE} --out check",
            size,
            lambda: plant.inspect("log.csv", SPEC_FILE, "check"),
        )
        row(f"plant train log.csv --spec {SPEC_FILE} --out old", size, first=small)
        row("plant update old newer.csv --out new", size)
        advisor, recent = plant.Advisor.load("old"), "recent.csv" if small else "newer.csv"
        row(
            f"plant advise old {recent}",
            "64 rows" if small else size,
            lambda a=advisor, r=recent: a.advise(r),
            first=small,
        )
        with plant.Console("old", f"{days}.sqlite", rehearsal=True) as console:
            console.respond(console.submit("newer.csv").advice_id, False, "Busy")
        row(
            f"plant review {days}.sqlite --out review", size, lambda days=days: plant.review(f"{days}.sqlite", "review")
        )
    http_rows()


def http_rows():
    rows, started = live_rows(5_600), time.perf_counter()
    with serving(Path.cwd(), "http.sqlite") as (_, port, post):
        web, model = http.client.HTTPConnection("127.0.0.1", port), Path("new/model.safetensors").read_bytes()

        secret = Path("http.sqlite.secret").read_text("utf-8").strip()

        def ask(method, path, body=None):
            web.request(method, path, body, {"Authorization": f"Bearer {secret}"})
            reply = web.getresponse()
            text = reply.read()
            assert reply.status == 200, text

        ask("GET", "/health")
        print(f"\n`plant serve` answers after {time.perf_counter() - started:.1f} s.\n")
        print("| Route | First, ms | Median, ms |\n|---|---|---|")
        batches, singles, numbers = iter(range(0, 5_000, 1_000)), iter(rows[5_000:]), iter(range(1, 600))
        for name, count, work in [
            ("POST /rows, 1,000 rows", 5, lambda: post("/rows", rows[(at := next(batches)) : at + 1_000])),
            ("POST /rows, one row", 200, lambda: post("/rows", next(singles))),
            (
                "POST /responses",
                200,
                lambda: post("/responses", {"advice_id": next(numbers), "accepted": False, "reason": "Busy"}),
            ),
            *((f"GET {path}", 200, lambda path=path: ask("GET", path)) for path in ("/", "/state", "/health")),
            ("PUT /model", 1, lambda: ask("PUT", "/model", model)),
            ("DELETE /model", 1, lambda: ask("DELETE", "/model")),
        ]:
            times = [1000 * seconds(work) for _ in range(count)]
            print(f"| `{name}` | {times[0]:.1f} | {statistics.median(times):.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {"XDG_CACHE_HOME": folder, "NUMBA_CACHE_DIR": f"{folder}/numba"}
        print("| Command | Input | First, s | Command, s | Python, s |\n|---|---|---|---|---|")
        row("--help", "")
        for part in sys.argv[1:] or ["landing", "design", "plant"]:
            globals()[f"{part}_rows"]()
