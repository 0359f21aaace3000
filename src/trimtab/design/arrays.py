"""Calling CasADi functions on NumPy arrays without copying them."""

import casadi as ca
import numpy as np


def call(function: ca.Function, *inputs: np.ndarray) -> np.ndarray:
    """The first output, transposed, because CasADi stores columns where NumPy stores rows."""
    buffer, run = function.buffer()
    arrays = [np.ascontiguousarray(array, float) for array in inputs]
    output = np.empty(function.size_out(0)[::-1])
    for place, array in enumerate(arrays):
        if array.size:
            buffer.set_arg(place, memoryview(array))
    if output.size:
        buffer.set_res(0, memoryview(output))
        run()
    return output


def over_time(function: ca.Function, times: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """`function(t, ..., p)` at each of `times`, one row each. The design p, which comes last, is the same for all."""
    return call(function.map(len(times)), times, *others[:-1], np.tile(others[-1], (len(times), 1)))
