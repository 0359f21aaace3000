from itertools import combinations, permutations

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.optimize import linprog

from trimtab import landing
from trimtab.files.errors import InputError
from trimtab.landing.gym import LandingOrderEnv, LandingTimeEnv
from trimtab.landing.paper.cases import optimum, paper_cases, varied_cases
from trimtab.landing.paper.environments import OrderingEnvironment
from trimtab.landing.paper.policies import Policy
from trimtab.landing.paper.swarm import swarm_times
from trimtab.landing.paper.training import train_policy
from trimtab.plant.gym import BoilerEnv
from trimtab.search.budget import Budget

ORDERS = list(permutations(range(4)))


def cases(count):
    return paper_cases(np.random.default_rng(1), count)


def best_cost_of_order(windows, case, order):
    """A linear programme in each aircraft's seconds early and seconds late."""
    target, delay = windows.target[case], np.c_[-np.eye(4), np.eye(4)]
    pairs = list(combinations(order, 2))
    return linprog(
        np.r_[windows.early_cost[case], windows.late_costs[case, :, 0]],
        [delay[a] - delay[b] for a, b in pairs],
        [target[b] - target[a] - windows.separation[case, a, b] for a, b in pairs],
        bounds=[(0, most) for most in np.r_[target - windows.earliest[case], windows.latest[case] - target]],
    ).fun


def test_timed_orders_and_the_optimum_match_linear_programming():
    windows = cases(5)
    exact = np.array([[best_cost_of_order(windows, case, order) for case in range(5)] for order in ORDERS])
    rewards = []
    for order in ORDERS:
        env = OrderingEnvironment(windows)
        rewards.append(sum(env.step(np.full(5, aircraft)) for aircraft in order))
    assert -np.array(rewards) == pytest.approx(exact)
    assert optimum(windows) == pytest.approx(exact.min(axis=0))


def test_the_swarm_alone_comes_near_the_optimum():
    windows = cases(100)
    costs, least = windows.total(swarm_times(windows, np.random.default_rng(0), Budget())), optimum(windows)
    assert (costs >= least - 1e-6).all()
    assert costs.mean() < 1.1 * least.mean()


@pytest.fixture(scope="module", params=["ddpg", "dqn"])
def policy(request):
    return train_policy(request.param, varied_cases, 6_000, np.random.default_rng(0), Budget())[0]


def test_training_beats_fcfs_and_the_untrained_policy(policy):
    windows, untrained = cases(100), Policy.untrained(policy.method, np.random.default_rng(0))
    rivals = [windows.total(times).mean() for times in (windows.target, untrained.times(windows))]
    assert windows.total(policy.times(windows)).mean() < 0.8 * min(rivals)


def test_a_stored_policy_acts_the_same_and_is_refused_for_the_other_method(policy, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(policy.to_bytes())
    assert np.array_equal(Policy.load(tmp_path, policy.method).times(cases(100)), policy.times(cases(100)))
    with pytest.raises(InputError, match=f"this is a {policy.method} policy"):
        Policy.load(path, {"ddpg": "dqn", "dqn": "ddpg"}[policy.method])
    path.write_bytes(path.read_bytes()[:-4] + b"\0\0\0\1")
    with pytest.raises(InputError, match="damaged"):
        Policy.load(path, policy.method)


@pytest.mark.parametrize("name", ["airland8", "airland9"])
def test_a_policy_s_sliding_window_passes_the_judge(policy, shared, judge, tmp_path, name):
    (stored := tmp_path / "policy").write_bytes(policy.to_bytes())
    path, method = shared / "landing/orlib" / f"{name}.txt", policy.method.replace("dqn", "dqn-pso")
    result = landing.solve(path, tmp_path, method=method, policy=stored)
    verdict = judge("landing_judge").judge(path, tmp_path / "schedule.csv", 1)
    assert verdict == {"cost": pytest.approx(result.cost, abs=0.01), "faults": []}
    assert result.method == method
    assert method == "ddpg" or result.cost < result.fcfs_cost


def test_train_writes_a_policy_that_solves_fewer_flights_than_its_window(write, tmp_path):
    costs = landing.train("dqn", tmp_path / "policy", episodes=100).mean_costs
    assert costs["optimum"] <= costs["DQN + PSO"] <= costs["DQN"]
    # Both want time 10, and need 5 between them. The cheapest way is for the second to land 5 early.
    flights = write("a.txt", "2 0  0 0 10 99 9 9 0 5  0 0 10 99 1 9 5 0")
    assert landing.solve(flights, method="dqn-pso", policy=tmp_path / "policy").cost == pytest.approx(5)


@pytest.mark.parametrize("environment", [LandingOrderEnv, LandingTimeEnv, BoilerEnv])
def test_environments_pass_gymnasium_s_checker(environment):
    check_env(environment(), skip_render_check=True)


def test_a_gymnasium_episode_pays_minus_the_cost_of_its_order():
    env = LandingOrderEnv()
    env.reset(seed=1)
    steps = [env.step(aircraft) for aircraft in [2, 2, 3, 1]]
    assert [step[2] for step in steps] == [False, False, False, True]
    assert -sum(step[1] for step in steps) == pytest.approx(best_cost_of_order(cases(1), 0, [2, 0, 3, 1]))
