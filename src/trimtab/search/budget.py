"""How long a run may go on, and its progress reports."""

import logging
import math
import time
from collections.abc import Iterator

from trimtab.files.errors import InputError

log = logging.getLogger("trimtab")
"""Progress goes here at level INFO. The command line shows it on stderr."""


class Budget:
    """A clock that starts when it is made."""

    def __init__(self, time_limit: float | None = None) -> None:
        if time_limit is not None and not time_limit > 0:
            raise InputError(f"The time limit is {time_limit}, but it should be a number of seconds above 0.")
        self.limit = math.inf if time_limit is None else time_limit
        self._started = time.perf_counter()
        self._reported = -math.inf

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def left(self) -> float:
        return max(self.limit - self.elapsed, 0.0)

    @property
    def spent(self) -> bool:
        return self.left == 0

    def share(self, fraction: float) -> "Budget":
        """A budget for `fraction` of the time that is left."""
        return Budget(max(self.left * fraction, 1e-9))

    def steps(self, planned: int) -> Iterator[float]:
        """For each of up to `planned` steps, the share of the work that is done before it.

        Steps are dropped only once their pace shows that all will not fit, so a limit that is not reached changes
        nothing. The first is always made, and is left out of the pace, since it may compile.
        """
        yield 0.0
        started, done = self.elapsed, 1
        while done < planned and not self.spent:
            fitting = done + self.left * (done - 1) / max(self.elapsed - started, 1e-9) if done > 3 else planned
            yield done / min(planned, fitting)
            done += 1

    def check(self) -> None:
        """For work that is of no use unless it is finished."""
        if self.spent:
            raise TimeoutError

    def fraction(self, done: float, planned: float) -> float:
        """How far a run has come, by its work or by its time, whichever is further."""
        return min(max(done / planned, self.elapsed / self.limit), 1.0)

    @property
    def report_due(self) -> bool:
        return self.elapsed - self._reported >= 2

    def report(self, message: str) -> None:
        """Log `message`, unless another was logged in the last two seconds."""
        if self.report_due:
            self._reported = self.elapsed
            log.info(message)


def check_seed(seed: int) -> int:
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed is {seed}, but it should be a whole number from 0 to {2**31 - 1}.")
    return seed
