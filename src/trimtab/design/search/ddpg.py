"""The paper's method: DDPG, with one simulation as each step."""

import jax
import numpy as np

from trimtab.design.search.environment import DesignEnvironment
from trimtab.design.search.evaluation import Evaluator
from trimtab.learn.ddpg import DDPG, DDPGSettings
from trimtab.learn.networks import MLP
from trimtab.learn.replay import Replay, Transitions
from trimtab.learn.steps import finite_metrics

HIDDEN = (400, 300)
BATCH = 64
SIDE_BY_SIDE = 4
EPISODE_STEPS = 10
UPDATES_PER_SIMULATION = 5
NOISE = 0.4, 0.03
"""The spread of the action noise at the start and at the end of the search."""
SETTINGS = DDPGSettings(discount=0.1, saturation_penalty=1e-3)


def ddpg_search(
    evaluator: Evaluator, simulations: int, rng: np.random.Generator, history: list[dict[str, float]]
) -> None:
    """Adds to `history` after each episode. The evaluator keeps the best design."""
    env, budget, replay = DesignEnvironment(evaluator), evaluator.budget, Replay(simulations)
    actor = MLP.start([1, *HIDDEN, env.actions], rng, last_scale=0.1)
    agent = DDPG.start(actor, MLP.start([1 + env.actions, *HIDDEN, 1], rng), SETTINGS)
    updates = 0
    planned = simulations // SIDE_BY_SIDE * SIDE_BY_SIDE
    while planned and (progress := budget.fraction(replay.added, planned)) < 1:
        state, noise = env.reset(SIDE_BY_SIDE), np.zeros((SIDE_BY_SIDE, env.actions))
        spread = NOISE[0] * (NOISE[1] / NOISE[0]) ** progress
        filling = replay.added < max(BATCH, simulations // 16)
        total = 0.0
        metrics: dict[str, jax.Array] = {}
        for _ in range(EPISODE_STEPS):
            noise = 0.5 * noise + spread * rng.normal(size=noise.shape)  # Ornstein-Uhlenbeck, reset each episode
            if filling:
                action = rng.uniform(-1, 1, noise.shape)
            else:
                action = np.clip(np.asarray(agent.act(jax.device_put(state))) + noise, -1, 1)
                # JAX runs these updates in the background while the simulations run.
                agent, metrics = agent.update(replay.sample(rng, UPDATES_PER_SIMULATION * SIDE_BY_SIDE, BATCH))
                updates += UPDATES_PER_SIMULATION * SIDE_BY_SIDE
            next_state, reward = env.step(action)
            replay.add(Transitions(state, action, reward, next_state, np.ones(SIDE_BY_SIDE)))
            state, total = next_state, total + reward.mean()
            if budget.spent or replay.added == planned:
                break
        history.append({"episode": len(history) + 1, "updates": updates, "reward": total, **finite_metrics(metrics)})
