"""What the model expects if advice is followed from now on, beside holding still."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from trimtab.plant.fence import Fence
from trimtab.plant.world import Policy, World, roll_out

RECENT_ROWS = 4


class Outlook(NamedTuple):
    """All scaled, with the disturbances staying as they are. The arrays are JAX's or NumPy's."""

    wish: Any
    """(setpoints,): what the policy wants next."""
    heading: Any
    """(setpoints,): where its moves lead."""
    mean: Any
    """(2 + setpoints, rows, outputs): holding, following the advice, and following it for one setpoint alone."""
    spread: Any


@partial(jax.jit, static_argnames=("planned", "ahead"))
def outlook(world: World, policy: Policy, fence: Fence, rows: Array, planned: int, ahead: int) -> Outlook:
    """`rows` is (rows, columns). The policy runs for `planned` rows, and its setpoints then rest until `ahead`."""
    count, window, past = len(world.knock_on), world.model.edges[-1], len(rows)
    mean, spread = (
        side.mean(axis=0) for side in world.model.predict(rows[-window - RECENT_ROWS + 1 :, : world.inputs])
    )
    errors = rows[-RECENT_ROWS:, jnp.array(world.outputs)] - mean
    coming = jnp.pad(rows, ((0, planned), (0, 0)), "edge")[None]
    # A surprise is expected to fade by half: part of it is noise, and part is drift.
    surprise = jnp.broadcast_to((errors / spread).mean(axis=0) / 2, (1, past + planned, len(world.outputs)))
    advised = roll_out(world, policy, fence, coming, surprise, past)[0]
    heading = advised[-planned // 2 :].mean(axis=0)
    advised = jnp.concatenate([advised, jnp.broadcast_to(heading, (ahead - planned, len(heading)))])[
        past - window + 1 :
    ]
    held = jnp.pad(rows[past - window + 1 :, : world.inputs], ((0, ahead), (0, 0)), "edge")
    follows = jnp.concatenate([jnp.zeros((1, world.inputs)), jnp.ones((1, world.inputs)), jnp.eye(count, world.inputs)])
    mean, spread = (side.mean(axis=0) for side in world.model.predict(held + follows[:, None] * (advised - held)))
    wish = policy.propose(rows[None, -policy.window :])[0]
    return Outlook(wish, heading[:count], mean + spread * surprise[0, 0], spread)
