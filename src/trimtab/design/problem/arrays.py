"""Calling CasADi functions on NumPy arrays without copying them."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import casadi as ca
import numpy as np

from trimtab.design.problem.building import BUILDING


def bound(function: ca.Function, inputs: Sequence[np.ndarray], output: np.ndarray) -> Callable[[], None]:
    """A call that reads `inputs` and fills `output` in place. The caller must keep those arrays alive."""
    buffer: Any  # CasADi's stubs give the C++ signatures
    buffer, run = function.buffer()
    for place, array in enumerate(inputs):
        if array.size:
            buffer.set_arg(place, array.data)
    buffer.set_res(0, output.data)
    return partial(_run, run, buffer)


def _run(run: Callable[[], None], _buffer: object) -> None:
    """`run` holds only a raw pointer to its buffer, which must outlive it."""
    run()


def call(function: ca.Function, *inputs: np.ndarray) -> np.ndarray:
    """The first output, transposed, because CasADi stores columns where NumPy stores rows."""
    arrays = [np.ascontiguousarray(array, float) for array in inputs]
    output = np.empty(function.size_out(0)[::-1])
    if output.size:
        bound(function, arrays, output)()
    return output


@lru_cache(256)
def _mapped(function: ca.Function, count: int) -> ca.Function:
    with BUILDING:
        return function.map(count)


def over_time(function: ca.Function, times: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """`function(t, ..., p)` at each of `times`, one row each. The design p, which comes last, is the same for all."""
    return call(_mapped(function, len(times)), times, *others[:-1], np.tile(others[-1], (len(times), 1)))
