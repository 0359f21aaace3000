"""Effects whose sign the engineer knows. The model keeps it at every setting, and says where the log disagrees."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.files.errors import InputError, suggest
from trimtab.files.text import match_name
from trimtab.plant.models.equation import Equation
from trimtab.plant.spec import Spec

_POINTS, _ROUNDS = 100, 200
CONTRADICTED = 2.0
"""In standard errors."""


@dataclass(frozen=True)
class KnownSign:
    setpoint: int
    signal: int
    sign: int

    def slopes(self, equation: Equation, inputs: np.ndarray) -> np.ndarray:
        """(points, weights): times the weights, the settled slope at each of `inputs`, positive if it has the sign."""
        padded, (first, second) = np.c_[inputs, np.ones(len(inputs))], equation.pairs[:, equation.features[0]]
        of_features = (first == self.setpoint) * padded[:, second] + (second == self.setpoint) * padded[:, first]
        return self.sign * np.pad(of_features, ((0, 0), (0, len(equation.posterior.mean) - equation.size)))

    def score(self, equation: Equation, inputs: np.ndarray) -> float:
        """By how many standard errors the mean slope has the sign. 0 if the model has no such effect."""
        slope = self.slopes(equation, inputs.mean(axis=0, keepdims=True))[0]
        return float(slope @ equation.posterior.mean / np.sqrt(slope @ equation.posterior.covariance @ slope + 1e-20))


def known_signs(spec: Spec, measured: list[int]) -> list[KnownSign]:
    """`measured` are the columns of the model's first signals."""
    names, found = [spec.names[column] for column in measured], []
    for place, (setpoint, action) in enumerate(spec.actions.items()):
        for written, direction in action.effects.items():
            if not (name := match_name(written, names)):
                raise InputError(
                    f"The spec: actions.{setpoint}.effects has {written!r}, which is not a measurement behind the "
                    f"objective or a limit. {suggest(written, names)}"
                )
            found.append(KnownSign(place, names.index(name), 1 if direction == "raises" else -1))
    return found


def with_signs(equations: list[Equation], signs: list[KnownSign], inputs: np.ndarray) -> list[Equation]:
    """The most probable weights that keep the signs, at the log's rows with each setpoint at both of its ends.

    This is Hildreth's (1957) method for a quadratic programme, in the metric of the posterior.
    """
    equations, sample = list(equations), inputs[:: len(inputs) // _POINTS + 1]
    for signal in sorted({known.signal for known in signs}):
        equation, posterior = equations[signal], equations[signal].posterior
        slopes = np.concatenate(
            [
                known.slopes(equation, np.where(np.arange(inputs.shape[1]) == known.setpoint, end, sample))
                for known in signs
                if known.signal == signal
                for end in np.quantile(inputs[:, known.setpoint], [0, 1])
            ]
        )
        moves, mean, multipliers = slopes @ posterior.covariance, posterior.mean.copy(), np.zeros(len(slopes))
        variances = (moves * slopes).sum(axis=1) + 1e-20
        for _ in range(_ROUNDS):
            steps = np.maximum(-(slopes @ mean) / variances, -multipliers)
            worst = int(np.argmax(steps**2 * variances))
            multipliers[worst] += steps[worst]
            mean += steps[worst] * moves[worst]
        equations[signal] = replace(equation, posterior=replace(posterior, mean=mean))
    return equations
