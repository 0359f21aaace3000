"""Choosing the window and the model from the log alone, by how they do on later time than they were fitted on."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.models.causes import Realised, realised
from trimtab.plant.models.checks import Model, over_log
from trimtab.plant.models.response import fit_response

_WINDOWS = (4, 8, 16, 32, 64, 128, 256)
_SEARCH_ROWS = 30_000
_SURE, _LEAST_SHARE, _MOST_SHARE = 3.5, 0.5, 2
"""A confirmed effect is this many standard errors above zero, and within these shares of the predicted one."""


def choose_window(data: Dataset, rng: np.random.Generator) -> int:
    """The shortest window past which a longer one explains next to nothing more, with some room to spare."""
    data = data.rows(max(len(data) - _SEARCH_ROWS, 0), len(data))
    enough = max(400, np.count_nonzero(data.streak >= _WINDOWS[1]) / 2)
    windows = [w for w in _WINDOWS if np.count_nonzero(data.streak >= w) >= max(enough, 20 * w)] or [_WINDOWS[0]]
    responding = np.array(data.spec.output_places) >= data.spec.input_count
    evidence = []
    for window in windows:
        # Shortening every run by the same rows leaves each window the same outcomes to explain.
        alike = replace(data, window=window, streak=np.maximum(data.streak - windows[-1] + window, 1))
        evidence.append(fit_response(alike, rng).evidence[responding].sum() / len(alike.ends))
    place = int(np.argmax(np.array(evidence) >= max(evidence) - 0.02))
    spare = windows[min(place + 1, len(windows) - 1)]
    return spare if spare <= 64 and np.count_nonzero(data.streak >= spare) >= 50 * spare else windows[place]


@dataclass(frozen=True)
class Tested:
    """A model, and how its predictions for each output came true on held-out rows."""

    name: str
    model: Model
    realised: list[Realised]
    sway: np.ndarray
    """For each output, how much the model says that the setpoints' moves changed it, in standard deviations."""

    @staticmethod
    def on(data: Dataset, name: str, model: Model, doubted: np.ndarray) -> "Tested":
        at_means = data.inputs * (np.arange(data.spec.input_count) >= len(data.spec.actions))
        moved, unmoved = (over_log(model, data, inputs)[0][:, data.ends] for inputs in (data.inputs, at_means))
        checks = [
            realised(data, place, moved.mean(axis=0)[:, place], unmoved.mean(axis=0)[:, place], doubted)
            for place in range(moved.shape[-1])
        ]
        return Tested(name, model, checks, np.sqrt(((moved - unmoved) ** 2).mean(axis=(0, 1))))

    def with_other_quarters(self, data: Dataset, doubted: np.ndarray, rng: np.random.Generator) -> "Tested":
        """Adds the tests of a response model on each earlier quarter, fitted without it. Sudden moves are scarce."""
        cuts, checks = data.ends[np.arange(4) * len(data.ends) // 4], [self.realised]
        for start, stop in pairwise(cuts):
            model = fit_response(data.without(start, stop), rng).model
            checks.append(Tested.on(data.rows(start - data.window + 1, stop), self.name, model, doubted).realised)
        pooled = []
        for quarters in zip(*checks, strict=True):
            weights = np.array([1 / max(check.error, 0.02) ** 2 for check in quarters]) + 1e-12
            share = np.average([check.share for check in quarters], weights=weights)
            pooled.append(Realised(float(share), float(weights.sum() ** -0.5), quarters[0].unexplained))
        return replace(self, realised=pooled)

    def confirmed(self, output: int) -> bool:
        """Whether the setpoints' moves really had the effect on this output that the model predicted."""
        check = self.realised[output]
        return check.share > _SURE * check.error and _LEAST_SHARE < check.share < _MOST_SHARE

    @property
    def misfit(self) -> float:
        return float(sum(np.log(check.unexplained + 1e-3) for check in self.realised))
