"""Generated arrivals, and the demo that schedules them."""

from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np

from trimtab.files.output import csv_bytes, write_folder
from trimtab.landing.commands import solve
from trimtab.landing.results import Solved
from trimtab.search.budget import check_seed

_CLASS_SHARES = {"J": 0.03, "H": 0.3, "M": 0.57, "L": 0.1}
_BANK_SECONDS = 3_600


def arrivals_csv(rng: np.random.Generator, flights: int, per_hour: float) -> bytes:
    """A table of flights that arrive in hourly banks, from 06:00 on."""
    hours = np.arange(flights) // per_hour + np.where(
        rng.random(flights) < 0.7, rng.normal(0.5, 0.17, flights), rng.random(flights)
    )
    start = datetime(2026, 6, 1, 6, tzinfo=UTC)
    classes = rng.choice(list(_CLASS_SHARES), flights, p=list(_CLASS_SHARES.values()))
    rows = [
        [f"TT{101 + number}", str(wake), f"{start + timedelta(seconds=round(hour * _BANK_SECONDS)):%Y-%m-%dT%H:%M:%SZ}"]
        for number, (hour, wake) in enumerate(zip(np.sort(hours), classes, strict=True))
    ]
    return csv_bytes(["flight", "wake", "eta"], rows)


def demo(out: str | Path, *, seed: int = 0, time_limit: float | None = None) -> Solved:
    """Write a morning's arrivals and an airport file into `out`, and schedule them there."""
    out, airport = Path(out), (files("trimtab.landing") / "examples/airport.toml").read_bytes()
    write_folder(
        out, {"flights.csv": arrivals_csv(np.random.default_rng(check_seed(seed)), 120, 30), "airport.toml": airport}
    )
    return solve(out / "flights.csv", out, airport=out / "airport.toml", seed=seed, time_limit=time_limit)
