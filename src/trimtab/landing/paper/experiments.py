"""The paper's two experiments, on 4-aircraft cases that training has not seen."""

import numpy as np

from trimtab.landing.paper.cases import optimum, paper_cases
from trimtab.landing.paper.policies import Policy
from trimtab.landing.paper.swarm import swarm_times
from trimtab.search.budget import Budget


def mean_costs(policy: Policy, rng: np.random.Generator, count: int = 1_000) -> dict[str, float]:
    """The mean cost of the policy and of its rivals. Both swarms get the same number of evaluations."""
    cases = paper_cases(rng, count)
    times = {"FCFS": cases.target, policy.method.upper(): policy.times(cases), "PSO": swarm_times(cases, rng, Budget())}
    if policy.method == "dqn":
        times["DQN + PSO"] = swarm_times(cases, rng, Budget(), policy.seeds(cases))
    return {name: float(cases.total(wanted).mean()) for name, wanted in times.items()} | {
        "optimum": float(optimum(cases).mean())
    }
