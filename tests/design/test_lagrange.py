import math
from importlib.resources import files

import numpy as np
import pytest

from trimtab import design
from trimtab.design.problem.source import read_source
from trimtab.design.simulation.simulation import Simulation
from trimtab.files.errors import InputError


def model(goal, coordinates, **energies):
    lines = [f'{name} = "{text}"' for name, text in energies.items()]
    return "\n".join(["duration = 3", f'minimize = "{goal}"', "[coordinates]", *coordinates, "[energies]", *lines])


def test_a_forced_damped_spring_matches_its_closed_form(write):
    coordinate = 'x = { speed = "v", force = 10 }'
    text = model("final(x)", [coordinate], kinetic="v**2", potential="5*x**2", dissipation="2*v**2")
    exact = 1 - math.exp(-3) * (math.cos(6) + math.sin(6) / 2)
    assert design.simulate(write("p.toml", text)).objective == pytest.approx(exact)


def test_an_orbit_in_polar_coordinates_has_the_textbook_equations(write):
    text = model("final(r)", ['r = { speed = "u", start = 1 }', 'a = { speed = "w" }'], kinetic="(u**2 + (r*w)**2)/2",
                 potential="-1/r")  # fmt: skip
    rates = Simulation(read_source(write("p.toml", text))).equations.rates
    r, u, w = 2, 0.3, 0.7
    assert rates(0, [r, 1, u, w], []).full().ravel() == pytest.approx([u, w, r * w**2 - 1 / r**2, -2 * u * w / r])


def test_a_mass_that_grows_with_time_keeps_its_momentum(write):
    text = model("final(v)", ['x = { speed = "v", start_speed = 1 }'], kinetic="(1 + t)*v**2/2")
    assert design.simulate(write("p.toml", text)).objective == pytest.approx(1 / 4)


def test_a_motor_s_flux_gives_both_torque_and_back_voltage(write):
    coordinates = ['q = { speed = "i", force = 12 }', 'angle = { speed = "w" }']
    text = model("final(w)", coordinates, kinetic="w**2", magnetic="i**2/4 + 3*angle*i", dissipation="i**2")
    rates = Simulation(read_source(write("p.toml", text))).equations.rates
    i, w = 1.5, 2
    assert rates(0, [0, 0.4, i, w], []).full().ravel()[2:] == pytest.approx([(12 - 2 * i - 3 * w) / 0.5, 3 * i / 2])


def test_an_acceleration_can_be_measured_by_name(write):
    coordinate = 'x = { speed = "v", acceleration = "a", start = 1 }'
    text = model("peak(a)", [coordinate], kinetic="v**2/2", potential="9*x**2/2")
    assert design.simulate(write("p.toml", text)).objective == pytest.approx(9)


def test_a_coordinate_without_mass_is_named(write):
    text = model("peak(x)", ['x = { speed = "v" }', 'y = { speed = "w" }'], kinetic="v**2", potential="(x - y)**2")
    with pytest.raises(InputError, match=r"singular in y\."):
        design.simulate(write("p.toml", text))


def test_the_roll_former_has_the_paper_s_size_and_both_solvers_agree_on_it():
    simulation = Simulation(read_source(files("trimtab.design") / "examples/roll_former.toml"))
    problem = simulation.problem
    assert (len(problem.coordinates), len(problem.variables)) == (11, 8)
    assert np.allclose(simulation.respond(problem.start)[0].goals, simulation.verify(problem.start)[0].goals, rtol=1e-3)
