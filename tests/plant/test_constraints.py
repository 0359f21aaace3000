import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.plant.logs.profile import Profile
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.spec import Spec

CENTRE, SPREAD = np.array([4.3, 50.0]), np.array([1.7, 9.0])
levels, proposals, loads, steps = st.floats(0, 10), st.floats(-50, 50), st.floats(-20, 120), st.floats(0.05, 12)
bands = st.lists(st.tuples(st.floats(-1, 10), st.floats(0.01, 3)).map(lambda b: (b[0], b[0] + b[1])), max_size=3)


def constraints(step=1.0, visited=(0, 10), holes=(), held=(), scaled=False, **action):
    valve = {"min": 0, "max": 10, "max_step": step, **action}
    spec = Spec(time="time", period="1min", minimize="cost", disturbances=["load"], actions={"valve": valve})
    profile = Profile(
        centre=[*CENTRE, 0],
        spread=[*SPREAD, 1],
        low=[visited[0], 0, 0],
        high=[visited[1], 100, 1],
        holes=[list(holes)],
        frozen_after={},
    )
    return Constraints.of(spec, profile, list(held), scaled)


def move(constraints, now, proposed, load=50.0):
    return constraints.move(np.array([now, load], float), np.array([proposed], float)).item()


def settle(constraints, now, proposed, load=50.0):
    for _ in range(30):
        now = move(constraints, now, proposed, load)
    return now


def inside(value, bands, rounding=1e-12):
    return any(start + rounding < value < end - rounding for start, end in bands)


@given(levels, proposals, steps, bands, bands, loads)
def test_a_move_is_exactly_inside_the_range_and_the_step(now, proposed, step, forbidden, holes, load):
    limits = constraints(step, (1, 9), holes, forbidden=forbidden, by_load=[(0, -2, 6), (100, 4, 14)])
    moved = move(limits, now, proposed, load)
    assert 0 <= moved <= 10
    assert abs(moved - now) <= step


@given(levels, proposals, steps, bands, bands)
def test_a_move_never_enters_a_band_or_a_hole(now, proposed, step, forbidden, holes):
    moved = move(constraints(step, holes=holes, forbidden=forbidden), now, proposed)
    assert inside(now, forbidden + holes, 0) or not inside(moved, forbidden + holes)


@given(levels, proposals, loads)
def test_moves_end_inside_the_bounds_at_the_load(now, proposed, load):
    low = np.interp(load, [0, 100], [1, 5])
    assert low - 1e-9 <= settle(constraints(by_load=[(0, 1, 4), (100, 5, 8)]), now, proposed, load) <= low + 3 + 1e-9


@given(levels, proposals)
def test_moves_end_at_the_proposal_or_the_edge_of_what_was_visited(now, proposed):
    assert settle(constraints(visited=(2, 7)), now, proposed) == pytest.approx(np.clip(proposed, 2, 7), abs=0.06)


@given(levels, proposals, bands)
def test_a_held_setpoint_never_moves(now, proposed, forbidden):
    assert move(constraints(held=["valve"], forbidden=forbidden), now, proposed) == now


@pytest.mark.parametrize(("band", "end"), [((4, 4.8), 9), ((4, 6), 4)])
def test_a_band_is_crossed_only_if_one_step_clears_it(band, end):
    assert settle(constraints(forbidden=[band]), 0.5, 9) == end


def test_a_move_too_small_to_matter_is_not_made():
    assert [move(constraints(), 5, proposed) for proposed in (5.01, 5.2)] == [5, 5.2]


def test_a_forbidden_band_prevails_over_a_hole():
    limits = constraints(12, holes=[(2, 8)], forbidden=[(6, 7.5)], by_load=[(0, 3, 7)])
    assert move(limits, 3, 9) == 6


@pytest.mark.parametrize(("start", "proposed"), [(0, 1), (1, 0)])
def test_levels_one_step_apart_are_all_reached(start, proposed):
    holes = [(level / 10, (level + 1) / 10) for level in range(10)]
    assert settle(constraints(0.1, (0, 1), holes), start, proposed) == pytest.approx(proposed)

    scaled, row = constraints(0.1, (0, 1), holes, scaled=True), jnp.array((np.array([start, 50]) - CENTRE) / SPREAD)
    for _ in range(12):
        target = scaled.supported(jnp.array([(proposed - CENTRE[0]) / SPREAD[0]]), scaled.low, scaled.high)
        row = row.at[:1].set(scaled.limited(row[:1], target))
    assert float(row[0]) * SPREAD[0] + CENTRE[0] == pytest.approx(proposed, abs=1e-4)


@given(levels, proposals, loads)
def test_the_scaled_constraints_agree_with_the_plain_ones(now, proposed, load):
    settings = {"visited": (1, 9), "by_load": [(0, 1, 4), (100, 5, 8)]}
    now_scaled, load_scaled = (np.array([now, load]) - CENTRE) / SPREAD
    moved = move(constraints(scaled=True, **settings), now_scaled, (proposed - CENTRE[0]) / SPREAD[0], load_scaled)
    assert moved * SPREAD[0] + CENTRE[0] == pytest.approx(move(constraints(**settings), now, proposed, load), abs=0.06)
