"""The objective and the limits' columns, from a model's inputs and signals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.learn.networks import Array
from trimtab.plant.formulas import MOST_SOURCES, Formulas
from trimtab.plant.logs.profile import Profile
from trimtab.plant.models.signals import Inputs, Signals
from trimtab.plant.spec import Spec


@dataclass(frozen=True)
class Outputs:
    """An output that the spec gives as a formula is computed from its sources, and not learned."""

    spec: Spec
    profile: Profile
    formulas: Formulas

    @cached_property
    def sources(self) -> list[list[int]]:
        """For each output, the columns that it is computed from, or else its own."""
        names, found = self.spec.names, []
        inputs = set(names[: self.spec.input_count])
        for name in self.spec.outputs:
            sources = self.formulas.sources(name, inputs)
            computed = sources <= set(names) and len(sources - inputs) <= MOST_SOURCES
            found.append(sorted(map(names.index, sources if computed else [name])))
        return found

    @property
    def measured(self) -> list[int]:
        """The columns that a model must predict."""
        return list(dict.fromkeys(c for columns in self.sources for c in columns if c >= self.spec.input_count))

    def signals_of(self, output: int, signals: Signals) -> list[int]:
        """Which of a model's signals the output depends on."""
        columns = self._columns(output, signals)
        return [signals.columns.index(column) for column in columns if column >= self.spec.input_count]

    def _columns(self, output: int, signals: Signals) -> list[int]:
        own = self.spec.output_places[output]
        return [own] if own in signals.columns else self.sources[output]

    def __call__(self, layout: Inputs, signals: Signals, inputs: Array, values: Array) -> Array:
        """(..., outputs + signals), scaled, from `inputs` in that layout and the `values` of those signals."""
        xp, restored, names = values.__array_namespace__(), signals.restored(values), self.spec.names
        centre, spread, found = self.profile.centre, self.profile.spread, []

        def scaled(column: int) -> Array:
            if column >= self.spec.input_count:
                return restored[..., signals.columns.index(column)]
            return xp.broadcast_to(inputs[..., int(np.searchsorted(layout.columns, column))], values.shape[:-1])

        for output, own in enumerate(self.spec.output_places):
            if (columns := self._columns(output, signals)) == [own]:
                found.append(scaled(own))
                continue
            known = {names[column]: centre[column] + spread[column] * scaled(column) for column in columns}
            value = (self.formulas.compute(names[own], known, xp) - centre[own]) / spread[own]
            found.append(xp.broadcast_to(xp.nan_to_num(value).clip(-1e3, 1e3), values.shape[:-1]))
        return xp.concat([xp.stack(found, axis=-1), restored], axis=-1)
