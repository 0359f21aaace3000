"""Where simulations run: in this process, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimtab.design.problem.source import Source
from trimtab.design.simulation.simulation import Simulation, joined
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files.errors import InputError, needs_extra
from trimtab.search import cores
from trimtab.search.budget import log

Question = tuple[list[float], list[float], list[float]]
"""A design, its share of each tolerance, and the directions of the slopes that are wanted, if any."""
Settings = tuple[float, int, bool]
_CLUSTER_TASKS = 64
_simulations: dict[tuple[str, Settings], Simulation] = {}
_building = threading.Lock()


@dataclass(frozen=True)
class Workers:
    ask: Callable[[Simulation, Question], Any]
    count: int


def answer(simulation: Simulation, question: Question) -> Any:
    """Plain lists or, for a failure, its reason."""
    design, errors, directions = question
    try:
        if directions:
            return simulation.slopes(np.array(design), np.array(directions), tuple(errors)).tolist()
        runs = simulation.respond(np.array(design), tuple(errors))
    except SimulationError as error:
        return str(error)
    return [part.tolist() for part in joined(runs)]


def local_workers() -> Workers:
    return Workers(answer, cores.usable())


def _answer_remotely(source: Source, settings: Settings, question: Question) -> Any:
    """A worker's threads share one simulation, which another run's task may replace at any time."""
    with _building:
        if (key := (source.fingerprint, settings)) not in _simulations:
            _simulations.clear()
            _simulations[key] = Simulation(source, *settings)
        simulation = _simulations[key]
    return answer(simulation, question)


@contextmanager
def workers_at(scheduler: str | None) -> Iterator[Workers]:
    """The scheduler runs a lost worker's tasks again on another."""
    if scheduler is None:
        yield local_workers()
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
                _answer_remotely, simulation.source, simulation.settings, question, pure=False
            ).result()
        except KilledWorker:
            return "the model crashed its workers"
        except Exception as error:  # what a closed client raises differs between releases
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError(
                f"The Dask scheduler at {scheduler} was lost. Start it again, and give the same command to resume."
            ) from None

    with client:
        if not client.nthreads():
            log.info(f"Waiting for a worker to join the Dask scheduler at {scheduler}")
        yield Workers(ask, _CLUSTER_TASKS)
