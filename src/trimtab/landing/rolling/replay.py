"""`replay`: a day's flights, scheduled as they become known, beside FCFS under the same events."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from trimtab.files.errors import NoAnswerError
from trimtab.landing import rules
from trimtab.landing.clock import significant
from trimtab.landing.flights import Flights, name_of, read_airport, read_flights
from trimtab.landing.report import FOOTNOTE, schedule_sections, skipped_section
from trimtab.landing.results import Replayed, money
from trimtab.landing.schedules import landings, schedule_csv
from trimtab.report.page import Grid, Page, Section
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed


def replay(
    flights: Flights,
    airport: str | Path,
    out: str | Path | None = None,
    *,
    events: str | Path | None = None,
    runways: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> Replayed:
    """Without an `events` file, estimates, diversions and go-arounds are simulated from `seed`."""
    settings, output = read_airport(airport, runways), Output(out, ["schedule.csv"])
    traffic, rng = read_flights(flights, settings), np.random.default_rng(check_seed(seed))

    from trimtab.landing.rolling.day import Day
    from trimtab.landing.rolling.events import read_events, simulated_events
    from trimtab.landing.rolling.planner import Planner
    from trimtab.landing.solver.loading import load_loops

    form = settings.model_copy(update={"encoding": None, "sheet": None})
    happenings, going_around = (read_events(events, traffic, form), set()) if events else simulated_events(traffic, rng)
    load_loops(traffic, timed=False)
    budget = Budget(time_limit)
    theirs, ours = (
        Day(traffic, Planner(settings, fcfs, budget), going_around).play(happenings, budget) for fcfs in (True, False)
    )
    final, time = ours.traffic, ours.schedule.time
    if not len(final):
        raise NoAnswerError(f"{events}: every flight diverts, so there is nothing to schedule.")
    if faults := rules.faults_in_rolling_use(final, ours.schedule):
        raise NoAnswerError(f"{name_of(flights)}: no separated schedule keeps the fixed times: {faults[0]}.")
    result = Replayed(
        cost=significant(final.costs(time).sum()),
        fcfs_cost=significant(theirs.traffic.costs(theirs.schedule.time).sum()),
        time_changes=ours.changes,
        fcfs_time_changes=theirs.changes,
        flights=len(final),
        diversions=ours.diversions,
        go_arounds=ours.go_arounds,
        outside_window=final.ids[rules.outside_window(final, ours.schedule)].tolist(),
        moved_frozen=ours.moved_frozen,
        solve_seconds=budget.elapsed,
        skipped=traffic.skipped,
        schedule=landings(final, ours.schedule),
    )

    def page() -> Page:
        rows = [["trimtab", result.cost, result.time_changes], ["FCFS", result.fcfs_cost, result.fcfs_time_changes]]
        comparison = Section(
            "Beside FCFS", [*result.summary().splitlines()[1:], Grid(["", "Cost", "Changes of time"], rows)]
        )
        # FCFS is shown by its delays, since a flight that went around has another last estimate there.
        delays = dict(zip(theirs.traffic.lines, theirs.schedule.time - theirs.traffic.target, strict=True))
        baseline = replace(ours.schedule, time=final.target + [delays.get(line, 0) for line in final.lines])
        sections = [comparison, *schedule_sections(final, ours.schedule, baseline), skipped_section(traffic.skipped)]
        figures = {
            "Cost": money(result.cost),
            "FCFS": money(result.fcfs_cost),
            "Changes a flight": f"{result.time_changes / result.flights:.2f}",
        }
        return Page(
            f"Replay of {name_of(flights)}",
            result.headline(),
            "good" if result.cost < result.fcfs_cost else "neutral",
            figures,
            sections,
            FOOTNOTE,
        )

    output.write(result, page, {"schedule.csv": schedule_csv(result.schedule)})
    return result
