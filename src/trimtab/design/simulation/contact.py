"""A switching model's equations while some of its surfaces hold it: a body at rest, or friction that sticks.

On a surface, a multiplier takes the value that keeps the state there (Filippov 1988). For a `sign`, that is its own
value, from -1 to 1. For an impact, it is a force along the direction of the impact's change of state, and only pushes.
"""

from dataclasses import dataclass

import casadi as ca

from trimtab.design.problem.building import BUILDING
from trimtab.design.problem.equations import Equations, stack


@dataclass(frozen=True)
class Mode:
    """Functions of t, x and q, which is the design followed by each event's direction."""

    rates: ca.Function
    state: ca.Function
    """With the value of each `sign` that sticks"""
    guards: ca.Function
    """For each surface, what turns negative when this mode ends"""
    approach: ca.Function
    """For each surface, its first and second derivative over time"""

    @staticmethod
    def of(equations: Equations, held: tuple[int, ...]) -> "Mode":
        """`held` counts the events first, and then the signs."""
        assert equations.switching
        with BUILDING:
            t, x, p = equations.rates.sx_in()
            surfaces, events = equations.switching.surfaces(t, x, p), len(equations.switching.resets)
            directions, forces = ca.SX.sym("direction", x.numel(), events), ca.SX.sym("force", events)
            multipliers = stack([forces, x[x.numel() - surfaces.numel() + events :, 0]])

            def along(expression: ca.SX, rates: ca.SX) -> ca.SX:
                return ca.jtimes(expression, ca.vertcat(x, t), ca.vertcat(rates, 1))

            free = equations.rates(t, x, p)
            rates = free + sum(directions[:, i] * forces[i] for i in held if i < events)
            unknown, solved = stack([multipliers[i] for i in held]), stack([])
            if held:
                still = along(stack([along(surfaces[i], free) if i < events else surfaces[i] for i in held]), rates)
                zero = ca.SX.zeros(len(held))
                slopes, offset = (ca.substitute(part, unknown, zero) for part in (ca.jacobian(still, unknown), still))
                solved = -ca.solve(slopes, offset)
            rates, state, values = (ca.substitute(part, unknown, solved) for part in (rates, x, multipliers))
            conditions = equations.switching.conditions(t, x, p)
            guards = [values[i] if i in held else conditions[i] for i in range(events)]
            guards += [
                1 - ca.fabs(values[i]) if i in held else values[i] * surfaces[i]
                for i in range(events, surfaces.numel())
            ]
            speeds = along(surfaces, rates)
            parts = [rates, state, stack(guards), ca.horzcat(speeds, along(speeds, rates)).T]
            return Mode(
                *(ca.Function("mode", [t, x, ca.vertcat(p, ca.vec(directions))], [ca.densify(part)]) for part in parts)
            )
