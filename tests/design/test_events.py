"""Impacts, switches and dry friction, against exact solutions."""

import numpy as np
import pytest

from trimtab import design
from trimtab.design.problem.source import read_source
from trimtab.design.simulation.simulation import Simulation
from trimtab.files.errors import InputError, NoAnswerError

BALL = {
    "duration": 10,
    "minimize": "integral(height)",
    "constants": {"e": 0.6},
    "states": {"height": {"start": 2, "rate": "v"}, "v": {"rate": "-10"}},
    "events": [{"when": "height < 0", "set": {"v": "-e*v"}}],
    "limits": {"lowest(height)": {"min": -1e-6}, "final(abs(v))": {"max": 1e-6}},
}


def figures(problem):
    """By the second simulation, after checking that the search's solver agrees."""
    simulation = Simulation(read_source(problem))
    searched, verified = (runs(simulation.problem.start)[0].goals for runs in (simulation.respond, simulation.verify))
    assert searched == pytest.approx(verified, rel=1e-4, abs=1e-5)
    return verified


@pytest.mark.parametrize("e", [0, 0.3, 0.85])
@pytest.mark.parametrize("when", ["height < 0", "0 >= height and v < 0"])
def test_bounces_pile_up_and_the_ball_then_rests(e, when):
    area, lowest, speed = figures(BALL | {"constants": {"e": e}, "events": [{"when": when, "set": {"v": "-e*v"}}]})
    assert area == pytest.approx(2 / 3 * 2 * 0.4**0.5 * (1 + e**3) / (1 - e**3), rel=1e-6)
    assert (lowest, speed) == pytest.approx((0, 0), abs=1e-7)


def test_a_resting_body_lifts_off_when_it_is_pulled():
    states = BALL["states"] | {"v": {"rate": "-10 + 5*max(t - 5, 0)"}}
    assert figures(BALL | {"states": states, "minimize": "final(height)"})[0] == pytest.approx(5 * 3**3 / 6, rel=1e-5)


def test_a_thermostat_switches_at_its_two_levels():
    problem = {
        "duration": 5 * np.log(3),
        "minimize": "integral(on)",
        "states": {"heat": {"start": 1, "rate": "4*on - heat"}, "on": {"start": 1, "rate": 0}},
        "events": [{"when": "heat > 2", "set": {"on": 0}}, {"when": "heat < 1", "set": {"on": 1}}],
        "limits": {"highest(heat)": {"max": 3}, "lowest(heat)": {"min": 0.5}},
    }
    assert figures(problem) == pytest.approx([5 * np.log(1.5), 2, 1], rel=1e-6)


@pytest.mark.parametrize(("friction", "rest"), [(0.15, -0.1), (0.3, -0.2), (1.2, 1)])
def test_dry_friction_sticks_where_the_spring_cannot_overcome_it(friction, rest):
    problem = {
        "duration": 15,
        "minimize": "final(x)",
        "signals": {"push": f"-x - {friction}*sign(v)"},
        "states": {"x": {"start": 1, "rate": "v"}, "v": {"rate": "push"}},
        "limits": {"peak(push, 12)": {"max": 1}},
    }
    assert figures(problem) == pytest.approx([rest, 0], abs=1e-6)


def test_a_stuck_block_slips_once_the_force_passes_the_friction():
    problem = {"duration": 5, "minimize": "final(v)", "states": {"v": {"rate": "t - 2*sign(v)"}}}
    assert figures(problem)[0] == pytest.approx(4.5, rel=1e-6)


def test_an_event_that_never_settles_or_cannot_be_read_is_named():
    relay = [{"when": "x > 1", "set": {"u": -1}}, {"when": "x < 1", "set": {"u": 1}}]
    problem = {"duration": 3, "minimize": "final(x)", "states": {"x": {"rate": "u"}, "u": {"start": 1, "rate": 0}}}
    with pytest.raises(NoAnswerError, match="never settles"):
        design.simulate(problem | {"events": relay})
    with pytest.raises(InputError, match="must compare"):
        design.simulate(problem | {"events": [{"when": "x == 1", "set": {"u": 0}}]})
    with pytest.raises(InputError, match="not a state"):
        design.simulate(problem | {"events": [{"when": "x > 1", "set": {"t": 0}}]})
