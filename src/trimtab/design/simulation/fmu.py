"""An FMU as a function from values to outputs, run by FMPy."""

import math
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trimtab.design.problem.definition import Problem
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files import expressions as ex
from trimtab.files.errors import InputError, needs_extra, refuse, suggest


class Fmu:
    """The FMU is given those of the variables and constants that it has. Every variable must be one."""

    def __init__(self, problem: Problem, file: Path) -> None:
        with needs_extra("fmu"):
            import fmpy

        assert problem.model
        self._outputs, self._over_time = problem.model.outputs, bool(problem.duration)
        self._folder = tempfile.TemporaryDirectory()
        try:
            self._description = fmpy.read_model_description(fmpy.extract(file, self._folder.name), validate=False)
        except Exception as error:
            raise InputError(f"{file}: this cannot be read as an FMU ({error}). Export it again.") from None
        experiment = self._description.defaultExperiment
        self._duration = problem.duration or float((experiment and experiment.stopTime) or 1)
        self._variables = {variable.name: variable for variable in self._description.modelVariables}
        refuse(file, list(self._faults(problem)))

    def _faults(self, problem: Problem) -> Iterator[str]:
        for name in [*problem.variables, *self._outputs]:
            if name not in self._variables:
                yield f"the FMU has no {name!r}. {suggest(name, self._variables)}"
        texts = [*problem.objectives, *problem.measured_signals, *problem.limits, *problem.signals.values()]
        used = {name for text in texts for name in ex.names_in(ex.parse(text, "The problem"))}
        for name in [*problem.variables, *problem.constants]:
            if (own := self._variables.get(name)) is None:
                if name in problem.constants and name not in used:
                    yield f"the FMU has no {name!r}, and no expression uses it. {suggest(name, self._variables)}"
                continue
            if not _settable(own, self._description.fmiVersion):
                yield f"the FMU does not let {name!r} be set. Export it as a parameter, or use another name."
            # FMPy would cut off the fraction, and so simulate another design than the one that is reported.
            elif not own.type.startswith(("Real", "Float")) and not _always_whole(problem, name):
                yield (
                    f"{name!r} has the type {own.type} in the FMU, but may be a fraction here. Give it whole numbers "
                    "only, with integer = true for a variable, and no tolerance."
                )

    def __call__(self, values: Mapping[str, float], tolerance: float, points: int) -> dict[str, Any]:
        import fmpy

        interval, reached = self._interval(self._duration / points), [0.0]

        def advanced(time: float, _recorder: object) -> bool:
            """FMPy would try a discarded step again and again. The standard has a master go back or stop."""
            if self._description.coSimulation and time <= reached[0]:
                raise SimulationError("the FMU discarded a step")
            reached[0] = time
            return True

        result = fmpy.simulate_fmu(
            self._folder.name,
            model_description=self._description,
            start_time=0.0,
            stop_time=max(self._duration, math.ceil(self._duration / interval - 1e-6) * interval),
            output_interval=interval,
            step_finished=advanced,
            relative_tolerance=tolerance,
            start_values={name: value for name, value in values.items() if name in self._variables},
            output=self._outputs,
        )
        if not self._over_time:
            return {name: result[name][-1] for name in self._outputs}
        return {"t": result["time"], **{name: result[name] for name in self._outputs}}

    def _interval(self, wanted: float) -> float:
        """From one output to the next. For co-simulation it is also the step, which the FMU may prescribe."""
        simulation, experiment = self._description.coSimulation, self._description.defaultExperiment
        if not simulation:
            return wanted
        if internal := float(simulation.fixedInternalStepSize or 0):
            return internal * max(round(wanted / internal), 1)
        if not (stated := float((experiment and experiment.stepSize) or 0)):
            return wanted
        return min(wanted, stated) if simulation.canHandleVariableCommunicationStepSize else stated


def _settable(variable: Any, version: str) -> bool:
    """By the tests with which FMPy applies start values."""
    from fmpy import simulation

    if version == "1.0":
        return simulation.has_start_value(variable)
    return simulation.settable_in_instantiated(variable) or simulation.settable_in_initialization_mode(variable)


def _always_whole(problem: Problem, name: str) -> bool:
    if name in problem.tolerances:
        return False
    if variable := problem.variables.get(name):
        return bool(variable.options) and not any(value % 1 for value in [variable.min, *variable.choices])
    return not any(values.get(name, 0) % 1 for values in [problem.constants, *problem.conditions.values()])
