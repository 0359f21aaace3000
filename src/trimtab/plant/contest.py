"""From a dataset to a policy: fit the models, test them, fit the candidates, and keep the best that is shown safe."""

from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.fence import Fence
from trimtab.plant.methods import METHODS
from trimtab.plant.methods.bcq import BCQPolicy, fit_bcq
from trimtab.plant.methods.steered import SteeredPolicy, steer, support
from trimtab.plant.models.causes import UNTESTED
from trimtab.plant.models.checks import Model
from trimtab.plant.models.ensemble import Ensemble, fit_ensemble
from trimtab.plant.models.response import fit_response
from trimtab.plant.models.selection import Tested
from trimtab.plant.risk import allowances
from trimtab.plant.trials import Proving, Trial
from trimtab.plant.world import CHATTER_COST, Hold, Policy, World, surprises
from trimtab.search.budget import Budget, log

_MEMORY = 12
"""How many of its own last moves the ensemble's policy sees."""
_TRIES = 4
_NO_SWAY = 0.06
_NOTABLE_SWAY = 0.1
"""Setpoints that move a limit's column by fewer of its standard deviations need no confirmed effect on it."""
_FURTHER = 0.4
"""The effort of training on from existing weights, as a share of training anew."""
NO_TIME = "not fitted, for lack of time"
History = list[dict[str, float]]


@dataclass(frozen=True)
class Entry:
    """A candidate. One that was not tried has only a remark."""

    name: str
    policy: Policy | None = None
    trial: Trial | None = None
    history: History = field(default_factory=list)
    margins: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """For each limit, how much further inside it the policy was told to stay."""
    remark: str = ""


class Contest:
    """Everything is fitted on the earlier part of the log, and judged on the later."""

    thorough = False
    """Whether a method that is not steered, and so is slow, gets its full training and further tries."""

    def __init__(
        self, data: Dataset, rng: np.random.Generator, budget: Budget, start: Model | None = None, ensemble: bool = True
    ) -> None:
        """The `ensemble`, if there is to be one, trains on from `start`."""
        self.data, self.rng, self.budget, self.limits = data, rng, budget, allowances(data)
        self.earlier, self.later = data.split()
        response = fit_response(self.earlier, rng)
        models: dict[str, Model] = {"response": response.model}
        if ensemble:
            blank = Ensemble.untrained(data.spec.input_count, len(data.spec.outputs), data.window, rng)
            start, effort = (start, _FURTHER) if isinstance(start, Ensemble) else (blank, 1.0)
            models["ensemble"] = fit_ensemble(start, self.earlier, rng, budget.share(0.3), effort)
        self.tested = {name: Tested.on(self.later, name, model, response.doubted) for name, model in models.items()}
        self.tested["response"] = self.tested["response"].with_other_quarters(data, response.doubted, rng)
        # Where habits follow the outcome, only the response model tells them apart from causes.
        self.referee = min(
            self.tested.values(),
            key=lambda tested: (not tested.confirmed(0), tested.misfit if tested.confirmed(0) else 0),
        )
        self.untrusted = response.untrusted
        self.limits = tuple(limit.waived() if self._unmoved(limit.output) else limit for limit in self.limits)
        binding = [0, *(limit.output for limit in self.limits if limit.operators_rate)]
        self.held = [
            name for name, pairs in zip(data.spec.actions, self.untrusted, strict=True) if pairs[binding].any()
        ]
        self.fence = Fence.of(data.spec, data.profile, self.held, scaled=True)
        self.proving = Proving(World.of(self.referee.model, data), self.later, self.fence, self.limits, rng)

    def _unmoved(self, output: int) -> bool:
        """Whether the setpoints surely do next to nothing to this output, so that advice cannot change its risk."""
        return self.referee.sway[output] < _NO_SWAY and not self.referee.confirmed(output)

    @property
    def obstacle(self) -> str | None:
        """Why no policy can be shown to gain, whatever it does."""
        spec, referee = self.data.spec, self.referee
        if not referee.confirmed(0):
            return f"On held-out time, the setpoints were not seen to change {spec.objective} as any model predicted."
        for limit in self.limits:
            swayed = referee.sway[limit.output] > _NOTABLE_SWAY
            if limit.operators_rate and swayed and not referee.confirmed(limit.output):
                return (
                    f"The log cannot tell how the setpoints affect {limit.name}, "
                    "so advice could not be shown to keep its limit."
                )
        if len(self.held) == len(spec.actions):
            return "The operators' moves react to the outcome in a way that would look just like their effect."
        return None

    def apart(self) -> "Contest":
        """The same contest with random numbers of its own, so that threads give the same result on every run."""
        other = copy(self)
        other.rng = self.rng.spawn(1)[0]
        return other

    def enter(self, method: str, budget: Budget, start: Policy | None = None) -> Entry:
        if method == "hold":
            return Entry(method, hold := Hold(len(self.data.spec.actions)), self.proving.run(hold))
        if METHODS[method].steered and method not in self.tested:
            return Entry(method, remark=NO_TIME)
        if METHODS[method].steered and not self.tested[method].confirmed(0):
            return Entry(method, remark="its model's effects were not confirmed on held-out time")
        log.info(f"Fitting the {method} candidate")
        model = self.tested.get(method, self.referee).model
        blank = Entry(method, start, margins=np.zeros(len(self.limits), np.float32))
        return self._fit_safely(blank, model, self.earlier, self.proving, budget)

    def _fit_safely(self, entry: Entry, model: Model, data: Dataset, proving: Proving, budget: Budget) -> Entry:
        """A policy that its trial finds too near a limit is tuned again, with the limit moved in by the shortfall."""
        method = METHODS[entry.name]
        worth_retrying = model is proving.world.model if method.steered else self.thorough
        for _ in range(_TRIES if worth_retrying else 1):
            shortfalls = entry.trial.shortfalls(self.limits) if entry.trial else 0
            margins = entry.margins + shortfalls * method.retreat
            policy, history = self._fit(entry.name, model, data, budget.share(0.7), entry.policy, margins)
            entry = Entry(entry.name, policy, trial := proving.run(policy), entry.history or history, margins)
            if trial.keeps(self.limits):
                break
        return entry

    def gain(self, trial: Trial) -> tuple[float, float, float]:
        return trial.gain(self.referee.realised[0].share, min(self.referee.realised[0].error, UNTESTED))

    def winner(self, entries: list[Entry]) -> Entry | None:
        """Of the safe candidates whose gain is surely above zero, the one with the best estimate, less its chatter."""
        merits = [
            (gain[1] - CHATTER_COST * entry.trial.roughness, place)
            for place, entry in enumerate(entries)
            if entry.name != "hold"
            and entry.trial
            and entry.trial.keeps(self.limits)
            and (gain := self.gain(entry.trial))[0] > 0
        ]
        return entries[max(merits)[1]] if merits and not self.obstacle else None

    def on_all_rows(self, winner: Entry) -> tuple[Entry, World]:
        """The winner after learning from the held-out rows too, unless that leaves it unsafe or without a gain."""
        log.info("Learning from the held-out rows too")
        models = {
            name: self._refit(self.tested[name].model) for name in {self.referee.name, winner.name} & self.tested.keys()
        }
        proving = Proving(World.of(models[self.referee.name], self.data), self.data, self.fence, self.limits, self.rng)
        model = models.get(winner.name, proving.world.model)
        refined = self._fit_safely(replace(winner, trial=None), model, self.data, proving, self.budget)
        if self.winner([refined]):
            self.proving = proving
            return refined, proving.world
        return winner, self.proving.world

    def _refit(self, model: Model) -> Model:
        if isinstance(model, Ensemble):
            return fit_ensemble(model, self.data, self.rng, self.budget.share(0.4), _FURTHER)
        return fit_response(self.data, self.rng).model

    def _fit(
        self, method: str, model: Model, data: Dataset, budget: Budget, start: Policy | None, margins: np.ndarray
    ) -> tuple[Policy, History]:
        effort = _FURTHER if start else 1.0
        if not METHODS[method].steered:
            first = start if isinstance(start, BCQPolicy) else BCQPolicy.untrained(data, self.rng)
            return fit_bcq(first, data, self.limits, margins, self.rng, budget, effort * (1 if self.thorough else 0.5))
        if isinstance(start, SteeredPolicy):
            usual, reach = support(data)
            policy = replace(start, model=model, usual=usual, reach=reach)
        else:
            policy = SteeredPolicy.untrained(model, data, _MEMORY * (method == "ensemble"), self.rng)
        # A model misses by more on rows that it has not seen, so its misses on those that it has are enlarged.
        seen, unseen = (
            surprises(self.tested[method].model, part)[part.ends].std(axis=0) for part in (self.earlier, self.later)
        )
        noise = surprises(model, data) * np.clip(unseen / (seen + 1e-6), 1, 2)
        return steer(policy, data, noise, self.fence, self.limits, margins, self.rng, budget, effort)
