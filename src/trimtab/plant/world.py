"""A model with the log's own noise: the stand-in for the plant in which policies are tuned and tried."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from trimtab.learn.networks import STATIC
from trimtab.plant.dataset import Dataset
from trimtab.plant.fence import Fence
from trimtab.plant.models.checks import Model, over_log

CHATTER_COST = 0.15
"""What a unit of `roughness` must earn, in standard deviations of the objective."""


class Policy(Protocol):
    stepwise: ClassVar[bool]
    """Whether its wishes are single steps rather than destinations. Small steps add up, so none is dropped."""

    @property
    def window(self) -> int: ...

    def propose(self, rows: Array) -> Array:
        """(cases, window, columns) of scaled rows to the setpoints wished for next, (cases, setpoints)."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hold:
    stepwise: ClassVar[bool] = False
    setpoints: int = field(metadata=STATIC)
    window: int = field(default=1, metadata=STATIC)

    def propose(self, rows: Array) -> Array:
        return rows[:, -1, : self.setpoints]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class World:
    model: Model
    knock_on: Array
    """(setpoints, columns): how the states that the model leaves out shift with the setpoints."""
    outputs: tuple[int, ...] = field(metadata=STATIC)
    inputs: int = field(metadata=STATIC)

    @staticmethod
    def of(model: Model, data: Dataset) -> "World":
        spec = data.spec
        knock_on = np.linalg.lstsq(np.c_[data.inputs, np.ones(len(data))], data.values, rcond=1e-4)[0][
            : len(spec.actions)
        ]
        knock_on[:, : spec.input_count] = np.eye(len(spec.actions), spec.input_count)
        return World(model, jnp.asarray(knock_on), tuple(spec.output_places), spec.input_count)


def surprises(model: Model, data: Dataset) -> np.ndarray:
    """(rows, outputs): what the model missed at each row, in its own spreads. 0 where it lacks a whole window."""
    mean, spread = over_log(model, data, data.inputs)
    return (data.outputs - mean.mean(axis=0)) / spread.mean(axis=0) * (data.streak >= data.window)[:, None]


@partial(jax.jit, static_argnames="past")
def roll_out(world: World, policy: Policy, fence: Fence, logged: Array, surprise: Array, past: int) -> Array:
    """The inputs under `policy`, which takes over after `past` of the `logged` rows, (cases, rows, columns)."""
    count, window, outputs = len(world.knock_on), world.model.edges[-1], np.array(world.outputs)

    def step(rows: Array, coming: tuple[Array, Array]) -> tuple[Array, Any]:
        row, noise = coming
        setpoints = fence.move(rows[:, -1], policy.propose(rows[:, -policy.window :]), policy.stepwise)
        row = (row + (setpoints - row[:, :count]) @ world.knock_on).at[:, :count].set(setpoints)
        rows = jnp.concatenate([rows[:, 1:], row[:, None]], axis=1)
        mean, spread = (
            members.mean(axis=0)[:, 0] for members in world.model.predict(rows[:, -window:, : world.inputs])
        )
        responding = outputs >= world.inputs
        return rows.at[:, -1, outputs[responding]].set((mean + spread * noise)[:, responding]), row[:, : world.inputs]

    _, inputs = jax.lax.scan(
        step, logged[:, :past], (logged[:, past:].swapaxes(0, 1), surprise[:, past:].swapaxes(0, 1))
    )
    return jnp.concatenate([logged[:, :past, : world.inputs], inputs.swapaxes(0, 1)], axis=1)


def roughness(setpoints: Any) -> Any:
    """How much scaled setpoints, (cases, rows, setpoints), change pace each row, plus half of how far they move."""
    moves = setpoints[:, 1:] - setpoints[:, :-1]
    return abs(moves[:, 1:] - moves[:, :-1]).sum(axis=-1).mean() + abs(moves).sum(axis=-1).mean() / 2


def settling_rows(fence: Fence, window: int) -> int:
    """How long after a policy takes over its setpoints have arrived, and the plant has followed.

    `fence` is scaled. Its ranges are rounded up, so that an update can mostly use the code that training compiled.
    """
    crossing = 3 * np.ceil(np.ptp(fence.visited, axis=0) / 3) / np.where(fence.step > 0, fence.step, np.inf)
    return window + int(min(crossing.max(), 200))
