"""The learned policies: their networks, how they act on windows, and how they are stored."""

from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from trimtab.files.errors import InputError
from trimtab.files.stored import model_bytes, model_file, naming_damage, read_model
from trimtab.landing.paper.environments import FEATURES, OrderingEnvironment, TimingEnvironment
from trimtab.landing.paper.windows import WINDOW, Windows
from trimtab.learn import ddpg
from trimtab.learn.networks import MLP, Network
from trimtab.learn.packing import by_name, pack, unpack

_KIND, _VERSION = "landing policy", 1
_WIDTH = 64
SEEDS = 4
REACH = 4.0
"""How far from its target, in mean separations, the DDPG actor can ask an aircraft to land."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PairNetwork:
    """One output for each aircraft, from its own features and a sum over its pairs, so for any number of aircraft."""

    pair: MLP
    single: MLP

    @staticmethod
    def start(features: int, rng: np.random.Generator, last_scale: float = 1.0) -> "PairNetwork":
        pair = MLP.start([2 * features + 2, _WIDTH, _WIDTH // 2], rng)
        return PairNetwork(pair, MLP.start([features + _WIDTH // 2, _WIDTH, _WIDTH, 1], rng, last_scale))

    def __call__(self, state: Array, action: Array | None = None) -> Array:
        own, gaps = state[..., :FEATURES], state[..., FEATURES:]
        if action is not None:
            own = jnp.concatenate([own, REACH / 2 * action[..., None]], axis=-1)
        pairs = self.pair(own[..., None, :], own[..., None, :, :], jnp.stack([gaps, gaps.mT], axis=-1))
        others = 1 - jnp.eye(own.shape[-2])[..., None]
        return self.single(own, (jax.nn.relu(pairs) * others).sum(axis=-2))[..., 0]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WindowCritic:
    """DDPG's critic: a window's value is the sum of its aircraft's."""

    network: PairNetwork

    def __call__(self, state: Array, action: Array) -> Array:
        return self.network(state, action).sum(axis=-1, keepdims=True)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NextToLand:
    """DQN's network: the value of landing each aircraft next. One that has landed cannot be chosen."""

    network: PairNetwork

    def __call__(self, state: Array) -> Array:
        return jnp.where(state[..., 0] > 0, self.network(state), -1e6)


@jax.jit
def _values(network: NextToLand, state: Array) -> Array:
    return network(state)


def shares_from(windows: Windows, action: np.ndarray) -> np.ndarray:
    """The paper's action a in [0, 1], from the actor's output in [-1, 1], which is centred on the target."""
    return windows.shares_of(windows.target + REACH * windows.time_unit * action)


@dataclass(frozen=True)
class Policy:
    method: str
    """Either "ddpg" or "dqn"."""
    network: Network
    window: int = WINDOW

    @staticmethod
    def untrained(method: str, rng: np.random.Generator, window: int = WINDOW) -> "Policy":
        network = PairNetwork.start(FEATURES, rng, last_scale=0.1)
        return Policy(method, network if method == "ddpg" else NextToLand(network), window)

    def times(self, windows: Windows) -> np.ndarray:
        """The time wanted for each aircraft."""
        if self.method == "ddpg":
            action = np.asarray(ddpg.act(self.network, TimingEnvironment(windows).state))
            return windows.times_at(shares_from(windows, action))
        return self.seeds(windows, 1)[:, 0]

    def seeds(self, windows: Windows, count: int = SEEDS) -> np.ndarray:
        """(windows, count, aircraft): the times of DQN's order, then of those where it once takes its second choice."""
        size = windows.target.shape[1]
        env, detour = OrderingEnvironment(windows.repeated(count)), np.tile(np.arange(count), len(windows.target))
        for step in range(1, size + 1):
            ranked = np.argsort(-np.asarray(_values(self.network, env.state)), axis=1)
            env.step(np.where(detour == step, ranked[:, int(step < size)], ranked[:, 0]))
        return env.times.reshape(-1, count, size)

    def to_bytes(self) -> bytes:
        arrays: dict[str, np.ndarray] = {}
        return model_bytes(_KIND, _VERSION, pack(self, arrays), arrays)

    @staticmethod
    def load(path: str | Path, method: str) -> "Policy":
        file = model_file(path)
        structure, arrays, _ = read_model(file.read_bytes(), file, _KIND, _VERSION)
        with naming_damage(file):
            policy = unpack(structure, jax.device_put(arrays), by_name(Policy, NextToLand, PairNetwork, MLP))
        if policy.method != method:
            raise InputError(f"{path}: this is a {policy.method} policy. Train one with --method {method}.")
        return policy
