"""`compare`: one day under several airport files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import InputError
from trimtab.landing.commands import solve
from trimtab.landing.flights import Flights, name_of
from trimtab.landing.report import FOOTNOTE
from trimtab.landing.results import Solved, money
from trimtab.report.charts import Chart, line
from trimtab.report.page import Grid, Page, Section
from trimtab.report.result import Output, Result
from trimtab.search.budget import log


class Scenario(BaseModel):
    """The day under one airport file. The figures are None without a schedule, and delays are in seconds."""

    airport: str
    status: str
    flights: int
    skipped: int
    cost: float | None
    lower_bound: float | None
    mean_delay: float | None
    worst_delay: float | None
    movements_an_hour: int | None
    """The most in any 60 minutes."""

    def __str__(self) -> str:
        if self.cost is None:
            return f"{self.airport}: no schedule ({self.status})"
        return (
            f"{self.airport}: cost {money(self.cost)} ({self.status}), mean delay {self.mean_delay:,.0f} s, "
            f"worst {self.worst_delay:,.0f} s, up to {self.movements_an_hour} movements an hour"
        )


class Compared(Result):
    """One day under each airport file, in the order given."""

    airports: list[Scenario]

    @property
    def succeeded(self) -> bool:
        return any(each.cost is not None for each in self.airports)

    def headline(self) -> str:
        if not (costed := sorted((a for a in self.airports if a.cost is not None), key=lambda a: a.cost or 0)):
            return "No schedule was found under any of the airport files."
        best, found = costed[0], f"{costed[0].airport} costs the least, {money(costed[0].cost or 0)}."
        if near := [a.airport for a in costed[1:] if (a.lower_bound or 0) < (best.cost or 0)]:
            found += f" A better schedule under {' or '.join(near)} may yet beat that: allow more time."
        if len({each.flights for each in self.airports}) > 1:
            found = f"The files skip different flights, so their costs are not alike. {found}"
        return found + "".join(f" {each}." for each in self.airports if each.cost is None)

    def summary(self) -> str:
        return "\n".join([self.headline(), *(f"  {each}" for each in self.airports)])


def compare(
    flights: Flights,
    airports: Sequence[str | Path],
    out: str | Path | None = None,
    *,
    time_limit: float | None = None,
    effort: int | None = None,
) -> Compared:
    """Schedule the same flights under each airport file, with the same time limit for each."""
    if isinstance(airports, str) or len(airports) < 2:
        raise InputError("A comparison needs two or more airport files. Give --airport once for each.")
    output, solved = Output(out), []
    names = [Path(path).name for path in airports]
    names = names if len(set(names)) == len(names) else list(map(str, airports))
    for name, airport in zip(names, airports, strict=True):
        log.info(f"Scheduling under {name}")
        solved.append(solve(flights, airport=airport, time_limit=time_limit, effort=effort))
    result = Compared(airports=list(map(_scenario, names, solved)))
    output.write(result, lambda: _page(name_of(flights), result, solved))
    return result


def _scenario(name: str, solved: Solved) -> Scenario:
    delays = np.maximum([landing.delay for landing in solved.schedule], 0)
    return Scenario(
        airport=name,
        status=solved.status,
        flights=solved.flights,
        skipped=len(solved.skipped),
        cost=solved.cost,
        lower_bound=solved.lower_bound,
        mean_delay=round(delays.mean(), 1) if solved.succeeded else None,
        worst_delay=delays.max() if solved.succeeded else None,
        movements_an_hour=solved.movements_an_hour,
    )


def _page(name: str, result: Compared, solved: list[Solved]) -> Page:
    header = [
        "Airport file",
        "Status",
        "Flights",
        "Skipped",
        "Cost",
        "Lower bound",
        "Mean delay, s",
        "Worst delay, s",
        "Movements an hour",
    ]
    hours = [each.delay_by.get("hour", {}) for each in solved]
    traces = [
        line(a.airport, list(own), [b.mean_delay for b in own.values()])
        for a, own in zip(result.airports, hours, strict=True)
    ]
    parts: list[Grid | Chart] = [
        Grid(header, [list(dict(each).values()) for each in result.airports]),
        Chart("Mean delay by target hour", "", "s", traces),
    ]
    return Page(
        f"Airport files compared on {name}",
        result.headline(),
        "neutral",
        {},
        [Section("Side by side", parts)],
        FOOTNOTE,
    )
