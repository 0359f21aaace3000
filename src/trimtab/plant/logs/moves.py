"""Telling apart the operators' sudden moves, which act as experiments, from the drift of their habits."""

from dataclasses import dataclass

import numpy as np

_SUDDEN = 4
"""A sudden move is this many times the setpoint's background movement."""
_LAGS = 4


@dataclass(frozen=True)
class Moves:
    """(rows, setpoints): each row's change, less what follows the disturbances, is one or the other."""

    sudden: np.ndarray
    gradual: np.ndarray

    @staticmethod
    def of(inputs: np.ndarray, count: int, follows: np.ndarray) -> "Moves":
        """`inputs` are `count` setpoints, then the disturbances. A row `follows` if no gap is before it."""
        follows = follows & (np.arange(len(inputs)) > 0)
        changes = np.diff(inputs.astype(float), axis=0, prepend=0) * follows[:, None]
        padded = np.pad(changes[:, count:], ((_LAGS - 1, 0), (0, 0)))
        causes = np.concatenate([padded[lag : lag + len(inputs)] for lag in range(_LAGS)], axis=1)
        sudden, gradual = np.zeros((2, len(inputs), count))
        for place, change in enumerate(changes[:, :count].T):
            own, calm = change, follows
            for _ in range(4):  # the fit leaves out the sudden moves, which would blur it
                if change[calm].any():
                    known = causes[calm]
                    own = change - causes @ np.linalg.lstsq(known.T @ known, known.T @ change[calm], rcond=1e-10)[0]
                else:
                    own = change
                # For normal noise, the lower quartile of the size is 0.32 standard deviations.
                background = max(np.quantile(np.abs(own[follows]), 0.25) / 0.32, 0.02 * own[follows].std())
                calm = follows & (np.abs(own) <= _SUDDEN * background)
            # A habit's drift goes on through a sudden move, at much the pace that it had just before.
            before = (own * calm)[np.r_[0, np.maximum.accumulate(np.arange(len(own)) * calm)[:-1]]]
            drift = before * np.clip(own[calm] @ before[calm] / (before[calm] @ before[calm] + 1e-12), 0, 1)
            sudden[:, place] = (own - drift) * (follows & ~calm)
            gradual[:, place] = own * follows - sudden[:, place]
        return Moves(sudden, gradual)

    @property
    def counts(self) -> np.ndarray:
        """How many sudden moves each setpoint made. A ramp over several rows is one."""
        direction = np.sign(self.sudden)
        return ((direction != 0) & (np.diff(direction, axis=0, prepend=0) != 0)).sum(axis=0)

    @property
    def sudden_share(self) -> np.ndarray:
        sudden, gradual = (self.sudden**2).sum(axis=0), (self.gradual**2).sum(axis=0)
        return sudden / np.maximum(sudden + gradual, 1e-12)
