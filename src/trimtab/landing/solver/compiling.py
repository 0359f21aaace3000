"""Compiling the solver's loops.

Numba drops a loop's cache only when the loop's own file changes. So a cached loop must call only loops in that file,
and a change to a constant that it imports, or to the options here, takes effect only once that file changes too.
"""

from collections.abc import Callable
from typing import Any

import numba

from trimtab.search.budget import log

_cached: list[Any] = []


def compiled(function: Callable[..., Any]) -> Any:
    try:
        _cached.append(numba.njit(cache=True, nogil=True, error_model="numpy")(function))
        return _cached[-1]
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written to
        return numba.njit(nogil=True, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Any:
    """For a loop's helpers, whose array arguments would otherwise be reference-counted at every call."""
    return numba.njit(inline="always")(function)


def warm_up(call: Callable[[], object], what: str) -> None:
    """Runs `call`, and says so if that means compiling."""

    class Announce(numba.core.event.Listener):
        said = False

        def on_start(self, event: object) -> None:
            if not self.said:
                log.info(f"Compiling {what}. This happens once, and does not count against the time limit")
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
