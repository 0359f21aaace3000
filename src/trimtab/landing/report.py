"""The landing reports."""

from typing import Any

import numpy as np

from trimtab.landing.results import Solved, TrainedPolicy, money
from trimtab.landing.rules import shifts
from trimtab.landing.traffic import Schedule, Skipped, Traffic
from trimtab.report.charts import ALERT, BASELINE, COLOURS, Chart, bars, line, listed, plain, training_curves
from trimtab.report.page import Grid, Page, Section, shown

FOOTNOTE = "trimtab is for planning and study. It is not certified for air traffic control."
History = list[dict[str, float]]


def solved_page(
    name: str, traffic: Traffic, result: Solved, schedule: Schedule, baseline: Schedule, history: History
) -> Page:
    sections = schedule_sections(traffic, schedule, baseline) if result.succeeded else []
    sections[2:2] = [_saving(result), _who_pays(result), _against_observed(result, traffic)]
    sections += [
        Section("Broken rules", [result.faults_heading(), *result.faults] if result.faults else []),
        Section("Training", _training(history) if history else []),
        skipped_section(result.skipped),
    ]
    figures = {
        "Cost": money(result.cost),
        "FCFS" if result.fcfs_keeps_rules else "FCFS, which breaks a rule": money(result.fcfs_cost),
        "Status": result.status,
        **({"Gap to the lower bound": f"{result.gap_percent:.2f}%"} if result.lower_bound else {}),
        "Method": result.method,
    }
    tone = "bad" if result.cost is None else "good" if result.cost < result.fcfs_cost else "neutral"
    return Page(f"Landing schedule for {name}", result.headline(), tone, figures, sections, FOOTNOTE)


def skipped_section(skipped: list[Skipped]) -> Section:
    rows = [[flight.line, flight.id, flight.reason] for flight in skipped]
    return Section("Skipped flights", [Grid(["Line", "Flight", "Why"], rows)] if rows else [])


def _saving(result: Solved) -> Section:
    if result.cost is None or result.fcfs_order_cost is None:
        return Section("", [])
    rows = [
        ["FCFS: in order of target, and none early", result.fcfs_cost, None],
        [
            "Timing: the same order, at its best times",
            result.fcfs_order_cost,
            result.fcfs_cost - result.fcfs_order_cost,
        ],
        ["Order: this schedule", result.cost, result.fcfs_order_cost - result.cost],
    ]
    return Section(
        "Where the saving comes from", [Grid(["Step", "Cost", "Saving"], [[*row[:2], row[2] or 0] for row in rows])]
    )


def _who_pays(result: Solved) -> Section:
    header = ["Flights", "Mean delay, s", "Under FCFS, s", "Cost", "Cost under FCFS"]
    parts: list[Grid | Chart] = []
    for grouping, groups in result.delay_by.items():
        if grouping == "hour":
            traces = [
                line("FCFS", list(groups), [each.fcfs_mean_delay for each in groups.values()], BASELINE),
                line("this schedule", list(groups), [each.mean_delay for each in groups.values()], COLOURS[0]),
            ]
            parts.append(Chart("Mean delay by target hour", "", "s", traces))
            continue
        rows = [
            [name, *(round(v, 1) if v > 1 else v for v in dict(each).values())]
            for name, each in sorted(groups.items(), key=lambda item: -item[1].flights)
        ]
        parts.append(Grid([grouping.capitalize(), *header], rows, searchable=len(rows) > 12))
    return Section("Who pays", parts)


def _against_observed(result: Solved, traffic: Traffic) -> Section:
    if not (seen := result.observed):
        return Section("", [])
    rows = [
        ["As observed", seen.cost, round(seen.mean_delay, 1)],
        ["This schedule", seen.scheduled_cost, round(seen.scheduled_mean_delay, 1)],
    ]
    about = (
        f"For the {seen.flights:,} flights with an observed time. The real day had other runways, weather and rules, "
        "and the targets are estimates, so the difference is not a saving that was there to be had."
    )
    return Section(
        "Against the observed landings", [about, Grid(["", "Cost", f"Mean delay, {traffic.clock.unit}"], rows)]
    )


def schedule_sections(traffic: Traffic, schedule: Schedule, baseline: Schedule) -> list[Section]:
    delay, costs, moved, show = (
        schedule.time - traffic.target,
        traffic.costs(schedule.time),
        shifts(traffic, schedule),
        traffic.clock.show,
    )
    order, unit = traffic.arrival_order, traffic.clock.unit
    when = traffic.clock.plotted(traffic.target[order])
    running = [
        line("FCFS", when, traffic.costs(baseline.time)[order].cumsum(), BASELINE),
        line("this schedule", when, costs[order].cumsum(), COLOURS[0]),
    ]
    every: list[list[Any]] = [
        [
            traffic.ids[i],
            traffic.runways[schedule.runway[i]],
            str(show(traffic.target[i])),
            str(show(schedule.time[i])),
            delay[i],
            baseline.time[i] - traffic.target[i],
            int(moved[i]),
            costs[i],
        ]
        for i in np.argsort(schedule.time, kind="stable")
    ]
    worst = [row for row in sorted(every, key=lambda row: -row[4])[:10] if row[4] > 0]
    header = ["Flight", "Runway", "Target", "Scheduled", f"Delay, {unit}", "Under FCFS", "Places lost", "Cost"]
    return [
        Section(
            "Runway timelines",
            ["Each dot is a landing. Drag across a chart to zoom in.", *_timelines(traffic, schedule)],
        ),
        Section(
            "Every flight",
            ["Choose a flight to mark it on its timeline.", Grid(header, every, searchable=True, marks=True)],
        ),
        Section(
            "Cost against FCFS",
            [Chart("Cost so far, by target time", "", "cost", running, layout={"xaxis": _time_axis(traffic)})],
        ),
        Section("The worst-treated flights", [Grid(header, worst)] if worst else ["No flight is late."]),
    ]


def _time_axis(traffic: Traffic) -> dict[str, Any]:
    """Times without a date are plotted on a made-up day, which must not show."""
    return {} if traffic.clock.dated else {"tickformat": "%H:%M:%S", "hoverformat": "%H:%M:%S"}


def _timelines(traffic: Traffic, schedule: Schedule) -> list[Chart]:
    plotted, delay = traffic.clock.plotted, schedule.time - traffic.target
    labels, group = np.unique(
        np.array(traffic.kinds)[traffic.kind] if traffic.kinds else ["landings"] * len(traffic), return_inverse=True
    )
    rows = np.argsort(np.argsort(schedule.time, kind="stable"))
    first, last = schedule.time.min(), schedule.time.max()
    span = np.array([first, last]) + np.array([-0.02, 0.02]) * max(last - first, 1)
    charts = []
    for runway, name in enumerate(traffic.runways):
        dots = [
            {
                "type": "scatter",
                "mode": "markers",
                "name": plain(label),
                "x": listed(plotted(schedule.time[flights])),
                "y": listed(delay[flights]),
                "text": listed(traffic.ids[flights]),
                "customdata": listed(rows[flights]),
                "marker": {"color": COLOURS[kind % len(COLOURS)], "size": 5 if len(traffic) > 200 else 8},
            }
            for kind, label in enumerate(labels)
            if (flights := (schedule.runway == runway) & (group == kind)).any()
        ]
        closed = [
            {
                "type": "rect",
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "fillcolor": ALERT,
                "opacity": 0.12,
                "line": {"width": 0},
            }
            | dict(zip(["x0", "x1"], listed(plotted(closure[1:])), strict=True))
            for closure in traffic.closures[traffic.closures[:, 0] == runway]
        ]
        layout = {"shapes": closed, "height": 260, "xaxis": _time_axis(traffic) | {"range": listed(plotted(span))}}
        charts.append(Chart(f"Runway {name}", "landing time", f"delay, {traffic.clock.unit}", dots, layout=layout))
    return charts


def trained_page(result: TrainedPolicy, history: History) -> Page:
    costs = result.mean_costs
    sections = [
        Section(
            "On 1,000 unseen 4-aircraft cases",
            [
                "The optimum comes from trying every order. Each swarm gets the same number of evaluations.",
                Chart("Mean cost", "", "cost", [bars("mean cost", list(costs), list(costs.values()))]),
            ],
        ),
        Section("Training", _training(history)),
    ]
    tone = "good" if costs[result.method.upper()] < costs["FCFS"] else "bad"
    figures = {name: shown(cost, 4) for name, cost in costs.items()}
    return Page(
        f"A {result.method.upper()} landing policy", result.summary().splitlines()[0], tone, figures, sections, FOOTNOTE
    )


def _training(history: History) -> list[Chart | list[Chart]]:
    episodes = [row["episodes"] for row in history]
    lines = [
        line(label, episodes, [row[key] for row in history], colour)
        for label, key, colour in [("FCFS", "fcfs_cost", BASELINE), ("the policy", "cost", COLOURS[0])]
    ]
    titles = {
        "actor_value": "The actor's value",
        "critic_loss": "The critic's loss",
        "value_loss": "The Q network's loss",
    }
    return [
        Chart("Mean cost per 100 episodes", "episodes", "cost", lines),
        training_curves(history, "episodes", titles),
    ]
