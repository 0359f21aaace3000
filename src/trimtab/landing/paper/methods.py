"""The paper's methods on whole traffic."""

from pathlib import Path

import numpy as np

from trimtab.files.errors import InputError
from trimtab.landing.paper.cases import cases_from
from trimtab.landing.paper.swarm import swarm_times
from trimtab.landing.paper.windows import Windows, slide
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.search.budget import Budget

EPISODES = 30_000
METHODS = ["pso", "ddpg", "dqn", "dqn-pso"]


def refuse_unknown_rules(traffic: Traffic, method: str) -> None:
    for rule, used in [("[columns] route", (traffic.route >= 0).any()), ("[[spacing]]", len(traffic.spacings))]:
        if used:
            raise InputError(
                f"The {method} method cannot keep {rule}. Drop --method, or remove it from the airport file."
            )


def paper_schedule(
    traffic: Traffic, method: str, policy_path: str | Path | None, rng: np.random.Generator, budget: Budget
) -> tuple[Schedule, list[dict[str, float]]]:
    """The schedule and, if a policy had to be trained on this traffic first, its training history."""
    if method == "pso":
        return slide(traffic, lambda windows: _unless_worse(windows, swarm_times(windows, rng, budget))), []

    from trimtab.landing.paper.policies import Policy
    from trimtab.landing.paper.training import train_policy

    learner = method.removesuffix("-pso")
    if policy_path is None:
        policy, history = train_policy(learner, cases_from(traffic), EPISODES, rng, budget.share(0.7))
    else:
        policy, history = Policy.load(policy_path, learner), []

    def times(windows: Windows) -> np.ndarray:
        budget.report("Scheduling window by window")
        return (
            swarm_times(windows, rng, budget, policy.seeds(windows)) if method == "dqn-pso" else policy.times(windows)
        )

    return slide(traffic, times, policy.window), history


def _unless_worse(windows: Windows, times: np.ndarray) -> np.ndarray:
    """Between a far-apart earliest and latest time, a small swarm from random starts can end worse than FCFS."""
    return np.where((windows.total(times) < windows.total(windows.target))[:, None], times, windows.target)
