"""Compiling the solver's loops.

Numba drops a loop's cache only when the loop's own file changes. So a cached loop must call only loops in that file,
and a change to a constant that it imports, or to the options here, takes effect only once that file changes too.
"""

from collections.abc import Callable
from typing import Any

import numba

_cached: list[Any] = []
_HELPER: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any]) -> Any:
    try:
        _cached.append(numba.njit(cache=True, nogil=True, error_model="numpy")(function))
        return _cached[-1]
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written to
        return numba.njit(nogil=True, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Any:
    """For a loop's helpers, which allocate nothing. Without `_nrt`, their arrays are not reference-counted.

    LLVM inlines them, as Numba's own inlining takes twice as long to compile.
    """
    return numba.njit(forceinline=True, **_HELPER)(function)


def helper(function: Callable[..., Any]) -> Any:
    """The same, for one that is too large to inline."""
    return numba.njit(**_HELPER)(function)


def warm_up(call: Callable[[], object], on_compiling: Callable[[], None]) -> None:
    """Runs `call`. If that means compiling, `on_compiling` runs first."""

    class Announce(numba.core.event.Listener):
        said = False

        def on_start(self, event: object) -> None:
            if not self.said:
                on_compiling()
            self.said = True

        def on_end(self, event: object) -> None:
            pass

    with numba.core.event.install_listener("numba:compile", Announce()):
        try:
            call()
        except Exception:  # Numba unpickles its cache, and damage shows as an error of any kind
            for loop in _cached:
                loop.recompile()  # this empties its cache
            call()
