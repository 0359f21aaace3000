"""A log, played to the console as if it were live."""

import asyncio

import numpy as np

from trimtab.files.times import SECOND, microseconds
from trimtab.plant.live.console import Console, Feed
from trimtab.plant.live.history import between
from trimtab.plant.logs.prepare import Rows, open_log
from trimtab.plant.logs.readings import read_readings
from trimtab.plant.logs.tally import Tally


def replaying(console: Console, log: Rows, speed: float | None) -> Feed:
    """`speed` is in times real time: by default, a period a second. Gaps are skipped."""
    advisor, spec = console.deployed.advisor, console.deployed.advisor.spec
    sources, columns = open_log(log, spec), advisor.formulas.columns
    readings = read_readings(sources, columns, spec, Tally(), spec.text_columns)
    stamps, period = readings.stamps, microseconds(spec.period)
    pause = period / SECOND / speed if speed else 1.0
    console.stale_after, console.rehearsal = max(console.stale_after, 3 * pause), True

    async def feed() -> None:
        resumed = console.history.newest
        start = 0 if resumed is None else int(np.searchsorted(stamps, resumed, "right"))
        rows = advisor.past if resumed is None else 1
        while start < len(stamps):
            stop = int(np.searchsorted(stamps, stamps[start] + rows * period))
            console.take(between(readings, start, stop))
            start, rows = stop, 1
            await asyncio.sleep(pause)
        console.feed_fault = "The replay has ended."

    return feed
