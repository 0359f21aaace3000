"""Training the paper's two learners, a hundred episodes at a time."""

import jax
import numpy as np

from trimtab.landing.paper.cases import Cases
from trimtab.landing.paper.environments import FEATURES, OrderingEnvironment, TimingEnvironment
from trimtab.landing.paper.policies import PairNetwork, Policy, WindowCritic, shares_from
from trimtab.landing.paper.windows import Windows
from trimtab.learn.ddpg import DDPG, DDPGSettings
from trimtab.learn.dqn import DQN, DQNSettings
from trimtab.learn.replay import Replay, Transitions
from trimtab.learn.steps import finite_metrics
from trimtab.search.budget import Budget

ROUND_EPISODES = 100
ROUND_UPDATES = 20
BATCH = 64
History = list[dict[str, float]]


def train_policy(
    method: str, cases: Cases, episodes: int, rng: np.random.Generator, budget: Budget
) -> tuple[Policy, History]:
    """The history has each round's mean cost, without exploration and before learning from it, beside FCFS's."""
    network = Policy.untrained(method, rng).network
    agent: DDPG | DQN
    if method == "ddpg":
        critic = WindowCritic(PairNetwork.start(FEATURES + 1, rng))
        agent = DDPG.start(network, critic, DDPGSettings(discount=0, actor_rate=3e-4, critic_rate=2e-3))
    else:
        agent = DQN.start(network, DQNSettings(discount=1, rate=7e-4, copy_every=100))
    replay, history = Replay(100_000), History()
    while True:
        progress = budget.fraction(len(history) * ROUND_EPISODES, episodes)
        windows = cases(rng, ROUND_EPISODES)
        policy = Policy(
            method, agent.actor.network if isinstance(agent, DDPG) else agent.values.network, windows.target.shape[1]
        )
        if progress == 1 and history:
            return policy, history
        costs = {"cost": windows.total(policy.times(windows)).mean(), "fcfs_cost": windows.total(windows.target).mean()}
        if isinstance(agent, DDPG):
            _explore_times(agent, windows, 0.3 - 0.22 * progress, replay, rng)
        else:
            _explore_orders(agent, windows, max(1 - 2 * progress, 0.15), replay, rng)
        agent, metrics = agent.update(replay.sample(rng, ROUND_UPDATES, BATCH))
        history.append({"episodes": (len(history) + 1) * ROUND_EPISODES, **costs, **finite_metrics(metrics)})
        budget.report(f"Training {method}: {history[-1]['episodes']:,} of {episodes:,} episodes")


def _in_units(windows: Windows, reward: np.ndarray) -> np.ndarray:
    return reward / (windows.time_unit * windows.cost_unit)[:, 0]


def _explore_times(agent: DDPG, windows: Windows, noise: float, replay: Replay, rng: np.random.Generator) -> None:
    env = TimingEnvironment(windows)
    chosen = np.asarray(agent.act(jax.device_put(env.state)))
    action = np.clip(chosen + noise * rng.normal(size=chosen.shape), -1, 1)
    # The logarithm keeps a few ruinous tries from taking up the critic's attention.
    reward = -np.log1p(-_in_units(windows, env.step(shares_from(windows, action))))
    replay.add(Transitions(env.state, action, reward, env.state, np.zeros(len(reward))))


def _explore_orders(agent: DQN, windows: Windows, epsilon: float, replay: Replay, rng: np.random.Generator) -> None:
    env = OrderingEnvironment(windows)
    state, size = env.state, windows.target.shape[1]
    for _ in range(size):
        random = (rng.random(env.waiting.shape) + env.waiting).argmax(axis=1)
        action = np.where(rng.random(len(state)) < epsilon, random, agent.act(jax.device_put(state)))
        reward = np.maximum(_in_units(windows, env.step(action)), -30) / size
        replay.add(Transitions(state, action, reward, state := env.state, env.waiting.any(axis=1)))
