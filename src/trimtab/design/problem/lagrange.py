"""Lagrange's equations, derived from a machine's energies."""

import casadi as ca
import numpy as np

from trimtab.design.problem.definition import Problem
from trimtab.design.problem.scope import Scope
from trimtab.files.errors import InputError


def accelerations(problem: Problem, scope: Scope, design: ca.SX) -> ca.SX:
    """q'' from d/dt (dL/dq') - dL/dq + dD/dq' = Q, where L = kinetic + magnetic - potential.

    A coil's coordinate is its charge, so its magnetic (co-)energy counts as kinetic.
    """
    assert problem.energies
    energy = {name: scope.read(text, f"energies.{name}") for name, text in problem.energies}
    coordinates = problem.coordinates
    q = ca.vertcat(*(scope.values[name] for name in coordinates))
    speeds = ca.vertcat(*(scope.values[coordinate.speed] for coordinate in coordinates.values()))
    forces = ca.vertcat(*(scope.read(c.force, f"coordinates.{name}.force") for name, c in coordinates.items()))
    others = ca.vertcat(ca.SX(0, 1), *(scope.values[name] for name in problem.states))
    other_rates = ca.vertcat(
        ca.SX(0, 1), *(scope.read(s.rate, f"states.{name}.rate") for name, s in problem.states.items())
    )

    lagrangian = energy["kinetic"] + energy["magnetic"] - energy["potential"]
    momentum = ca.gradient(lagrangian, speeds)
    mass = ca.jacobian(momentum, speeds)
    _check_mass(problem, scope, mass, design)
    drift = ca.jacobian(momentum, ca.vertcat(q, others, scope.time)) @ ca.vertcat(speeds, other_rates, 1)
    return ca.solve(mass, forces + ca.gradient(lagrangian, q) - ca.gradient(energy["dissipation"], speeds) - drift)


def _check_mass(problem: Problem, scope: Scope, mass: ca.SX, design: ca.SX) -> None:
    """Tests the mass matrix at the start design and an arbitrary state."""
    at_start = ca.substitute(mass, design, ca.DM(problem.parameters_at(problem.start)[0]))
    free = ca.vertcat(ca.SX(0, 1), *ca.symvar(at_start))
    numbers = ca.Function("mass", [free], [at_start])(np.random.default_rng(0).uniform(0.1, 0.4, free.numel())).full()
    if not np.isfinite(numbers).all():
        return  # the arbitrary state is outside the model's domain, and the simulation will tell
    sizes = np.sqrt(np.abs(numbers.diagonal()))
    sizes[sizes == 0] = 1
    _, strengths, directions = np.linalg.svd(numbers / np.outer(sizes, sizes))
    if strengths[-1] < 1e-12:
        weights = np.abs(directions[strengths < 1e-12]).max(axis=0)
        names = [name for name, weight in zip(problem.coordinates, weights, strict=True) if weight > 1e-6]
        raise InputError(
            f"{scope.place}: the mass matrix is singular in {', '.join(names)}. Give each coordinate's speed a kinetic "
            "or magnetic energy of its own, or move a first-order quantity to [states]."
        )
