"""Where simulations run: in this process, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimtab.design.simulation import Simulation
from trimtab.design.solvers import SimulationError
from trimtab.design.source import Source
from trimtab.files.errors import InputError, needs_extra

Question = tuple[list[float], list[float], list[float]]
"""A design, its share of each tolerance, and the directions of the slopes that are wanted, if any."""
_CLUSTER_TASKS = 64
_simulations: dict[tuple[str, float, int], Simulation] = {}


@dataclass(frozen=True)
class Workers:
    ask: Callable[[Simulation, Question], Any]
    count: int


def answer(simulation: Simulation, question: Question) -> Any:
    """Plain lists or, for a failure, its reason."""
    design, errors, directions = question
    try:
        if directions:
            return simulation.slopes(np.array(design), np.array(directions)).tolist()
        runs = simulation.respond(np.array(design), tuple(errors))
    except SimulationError as error:
        return str(error)
    return [
        np.concatenate([run.costs for run in runs]).tolist(),
        np.concatenate([run.excesses for run in runs]).tolist(),
    ]


LOCAL = Workers(answer, os.cpu_count() or 1)


def _answer_remotely(source: Source, tolerance: float, panels: int, question: Question) -> Any:
    if (key := (source.fingerprint, tolerance, panels)) not in _simulations:
        _simulations.clear()
        _simulations[key] = Simulation(source, tolerance, panels)
    return answer(_simulations[key], question)


@contextmanager
def workers_at(scheduler: str | None) -> Iterator[Workers]:
    """The scheduler runs a lost worker's tasks again on another."""
    if scheduler is None:
        yield LOCAL
        return
    with needs_extra("dask"):
        from distributed import Client, KilledWorker
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one, or drop --scheduler."
        ) from None

    def ask(simulation: Simulation, question: Question) -> Any:
        try:
            return client.submit(
                _answer_remotely, simulation.source, simulation.tolerance, simulation.panels, question, pure=False
            ).result()
        except KilledWorker:
            return "the model crashed its workers"

    with client:
        yield Workers(ask, _CLUSTER_TASKS)
