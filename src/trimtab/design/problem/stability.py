"""Loop delays and stability margins."""

from math import factorial

import casadi as ca
import numpy as np

MARGINS = ["phase_margin", "gain_margin", "delay_margin"]
_ORDER = 5
_NO_CROSSING = {"phase_margin": 180.0, "gain_margin": 200.0, "delay_margin": 1e6}


def pade(signal: ca.SX, seconds: ca.SX) -> tuple[ca.SX, ca.SX, ca.SX]:
    """The states, rates and output of the (4, 5) Pade approximant of a delay, at rest before time 0.

    Its phase is right to 0.1 degrees up to 4 radians of lag. It has no direct path, so it closes no algebraic loop.
    """

    def terms(own: int, other: int) -> np.ndarray:
        return np.array(
            [factorial(own + other - k) * factorial(own) / factorial(k) / factorial(own - k) for k in range(own + 1)]
        )

    # Powers of the order keep the five states of one size.
    below = terms(_ORDER, _ORDER - 1) * _ORDER ** np.arange(_ORDER + 1.0)
    above = terms(_ORDER - 1, _ORDER) * (-_ORDER) ** np.arange(float(_ORDER))
    states = ca.SX.sym("delay", _ORDER)
    highest = (below[0] * signal - ca.dot(ca.DM(below[:-1]), states)) / below[-1]
    return states, ca.vertcat(states[1:], highest) * _ORDER / seconds, ca.dot(ca.DM(above / above[0]), states)


def margin(kind: str, loop: np.ndarray) -> float:
    """Degrees, decibels or seconds, from the closed loop [[A, B], [C, 1]]. Negative if the closed loop is unstable.

    With w added at the cut, the signal there is w / (1 + L), so L(s) = -C (s - A + B C)^-1 B.
    """
    if not np.isfinite(loop).all():
        return np.nan
    closed, into, out = loop[:-1, :-1], loop[:-1, -1:], loop[-1:, :-1]
    opened = closed - into @ out
    poles = np.linalg.eigvals(closed)
    corners = np.abs(np.r_[poles, np.linalg.eigvals(opened)])
    corners = corners[corners > 1e-9 * corners.max()] if corners.any() else np.ones(1)
    stable = poles.real.max() <= 1e-9 * corners.max()

    def gain(frequencies: np.ndarray) -> np.ndarray:
        return -(out @ np.linalg.solve(1j * frequencies[:, None, None] * np.eye(len(opened)) - opened, into))[:, 0, 0]

    def crossings(side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = np.flatnonzero(np.diff(side))
        low, high = grid[at], grid[at + 1]
        for _ in range(25):
            same = past(gain(middle := np.sqrt(low * high))) == side[at]
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        return low, gain(low)

    # A light resonance is narrower than any even grid, so each corner gets points on either side.
    grid = np.sort(
        np.r_[
            np.geomspace(corners.min() / 100, corners.max() * 100, 200),
            np.outer(corners, [0.99, 0.9999, 1.0001, 1.01]).ravel(),
        ]
    )
    past = (lambda gains: gains.imag > 0) if kind == "gain_margin" else (lambda gains: np.abs(gains) > 1)
    frequencies, gains = crossings(past(gain(grid)))
    if kind == "gain_margin":
        room = np.abs(20 * np.log10(-gains.real[gains.real < 0]))
    elif kind == "phase_margin":
        room = np.abs(np.angle(-gains, deg=True))
    else:
        room = (np.angle(-gains) % (2 * np.pi) if stable else np.abs(np.angle(-gains))) / frequencies
    return float(room.min(initial=_NO_CROSSING[kind]) * (1 if stable else -1))
