"""Models that are a Python function or an FMU. They run in worker processes, so a hang or a crash costs one design."""

import multiprocessing
import os
import queue
import runpy
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.design.problem.definition import Problem
from trimtab.design.problem.source import Source
from trimtab.design.simulation.fmu import Fmu
from trimtab.design.simulation.samples import interpolant
from trimtab.design.simulation.solvers import NOT_FINITE, SimulationError
from trimtab.design.simulation.timeline import Grid
from trimtab.files.errors import InputError, refuse, suggest

_FMU_POINTS = 2_000
_IDLE_SECONDS = 30
_JUMP = 1e-11
"""How long a jump is taken to last, as a share of its time."""
Outputs = Mapping[str, Any]


class External:
    """Has a solver's `solve`. Each of the model's own intervals is a panel."""

    def __init__(self, source: Source, tolerance: float, finer: int = 1) -> None:
        assert source.problem.model
        self._problem, self._model = source.problem, source.problem.model
        self._options = tolerance, finer * _FMU_POINTS
        self._file = source.path.parent.absolute() / self._model.file
        if not (self._file.is_file() and self._file.read_bytes() == source.model):  # this is another machine
            self._folder = tempfile.TemporaryDirectory()
            self._file = Path(self._folder.name) / self._file.name
            self._file.write_bytes(source.model)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def solve(self, parameters: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        times, outputs = self._run(
            self._problem.constants | dict(zip(self._problem.parameters, parameters.tolist(), strict=True))
        )
        grid = Grid.of(times, stops)
        return grid, interpolant(times, outputs)(grid.times)

    def _run(self, values: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
        import loky

        multiprocessing.current_process().daemon = False  # a Dask worker is a daemon, which may not start processes
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_end_with, initargs=(os.getpid(),))
        try:
            worker.submit(_load, self._problem, self._file).result()  # starting up is not part of the timeout
            return worker.submit(_simulate, self._problem, self._file, values, *self._options).result(
                self._model.timeout.total_seconds()
            )
        except (TimeoutError, BrokenExecutor) as error:
            worker.shutdown(kill_workers=True)
            worker = None
            raise SimulationError(
                "the model ran past its timeout" if isinstance(error, TimeoutError) else "the model crashed"
            ) from None
        except SimulationError:
            if self._model.fmu:  # a failed instance is not freed, and many FMUs allow only one in a process
                worker.shutdown(kill_workers=True)
                worker = None
            raise
        finally:
            if worker:
                self._idle.put(worker)


def _end_with(parent: int) -> None:
    """A process that is killed cannot stop its workers, so each looks out for that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _load(problem: Problem, file: Path) -> None:
    _model_function(problem.model_dump_json(), file)


def _simulate(
    problem: Problem, file: Path, values: dict[str, float], tolerance: float, points: int
) -> tuple[np.ndarray, np.ndarray]:
    assert problem.model
    try:
        outputs = _model_function(problem.model_dump_json(), file)(values, tolerance, points)
    except SimulationError:
        raise
    except (Exception, SystemExit) as error:
        raise SimulationError(f"the model raised {type(error).__name__}: {str(error)[:80]}") from None
    known = list(outputs) if isinstance(outputs, Mapping) else []
    names = ["t", *problem.model.outputs]
    if not (duration := problem.duration or 0) and known:
        if several := [name for name in names[1:] if name in known and np.size(outputs[name]) != 1]:
            raise InputError(f"{file}: {several[0]!r} is not one number. For a signal over time, give a duration.")
        outputs, known = {name: np.ravel(outputs[name]) for name in known} | {"t": [0.0, 1.0]}, [*known, "t"]
    refuse(
        file,
        [
            f"the function must return a dictionary with {name!r}. {suggest(name, known)}"
            + (" For plain numbers, drop duration." if name == "t" and known else "")
            for name in names
            if name not in known
        ],
    )
    try:
        times, *columns = np.broadcast_arrays(*(np.asarray(outputs[name], float) for name in names))
    except (TypeError, ValueError):
        raise InputError(f"{file}: t and the outputs must be arrays of numbers, all of one length.") from None
    if times.ndim != 1 or not len(times) or times[0] > 1e-9 * duration or times[-1] < duration * (1 - 1e-6):
        raise SimulationError("the model's times did not reach from 0 to the duration")
    if not np.isfinite([times, *columns]).all():
        raise SimulationError(NOT_FINITE)
    order = np.argsort(times, kind="stable")
    times, table = times[order], np.transpose(columns)[order]
    # At an event, a time comes twice or more. The first is the moment before it, and the last the moment after.
    first, last = np.diff(times, prepend=-np.inf) > 0, np.diff(times, append=np.inf) > 0
    kept = last | (first & (times > 0))
    return (times * np.where(last, 1, 1 - _JUMP))[kept], table[kept]


@cache
def _model_function(described: str, file: Path) -> Callable[[dict[str, float], float, int], Outputs]:
    problem = Problem.model_validate_json(described)
    assert problem.model
    os.dup2(2, 1)  # what a model prints must not get into the JSON on stdout
    if problem.model.fmu:
        return Fmu(problem, file)
    sys.path.insert(0, str(file.parent))
    try:
        defined = runpy.run_path(str(file))
    except Exception as error:
        raise InputError(f"{file}: this cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
    if not callable(function := defined.get(name := (problem.model.python or "").rpartition(":")[2])):
        functions = [name for name, value in defined.items() if callable(value)]
        raise InputError(f"{file}: there is no function {name!r}. {suggest(name, functions)}")
    return lambda values, tolerance, points: function(values)
