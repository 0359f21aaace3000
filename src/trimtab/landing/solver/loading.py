"""Loading the compiled loops. On a first run, a second process compiles `timed` while this one does the beam."""

import subprocess
import sys

import numpy as np

from trimtab.landing.solver.arrays import Arrays, arrays_of
from trimtab.landing.solver.blocks import beam
from trimtab.landing.solver.compiling import warm_up
from trimtab.landing.solver.pricing import Pricing
from trimtab.landing.traffic import Traffic
from trimtab.search import cores
from trimtab.search.budget import log

_GO_ON = np.zeros(1, bool)


def load_loops(traffic: Traffic, timed: bool = True) -> None:
    """Those that this traffic needs."""
    helpers: list[subprocess.Popen[bytes]] = []

    def share_the_work() -> None:
        _announce()
        if timed and cores.usable() > 1:
            code = f"from {__name__} import load_timed; load_timed({len(traffic.runways)})"
            helpers.append(subprocess.Popen([sys.executable, "-P", "-c", code], stderr=subprocess.DEVNULL))

    try:
        warm_up(lambda: beam(_one_flight(), 1, 1, 1.0, _GO_ON), share_the_work)
    finally:
        for process in helpers:
            process.wait()
    if timed:
        load_timed(len(traffic.runways))


def load_timed(runways: int) -> None:
    pricing = Pricing(_one_flight(), np.ones(1))
    warm_up(lambda: pricing.search(1.0, 1, _GO_ON) if runways == 1 else pricing.guide(), _announce)


def _announce() -> None:
    log.info("Compiling the search. This happens once, and does not count against the time limit")


def _one_flight() -> Arrays:
    zero, one, first = np.zeros(1), np.ones((1, 1)), np.zeros(1, int)
    traffic = Traffic(first, zero, zero, one[0], zero, one, first, one > 0, first, first, zero, one, ["1"], 0 * one)
    return arrays_of(traffic, True)
