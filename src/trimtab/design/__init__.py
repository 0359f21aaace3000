"""Tune a machine's parameters against its equations of motion."""

from trimtab.design.commands import compare, optimize, simulate
from trimtab.design.demo import demo
from trimtab.design.fitting import fit
from trimtab.design.problem.definition import Problem
from trimtab.design.results import Compared, Fitted, Optimized, Simulated

__all__ = ["Compared", "Fitted", "Optimized", "Problem", "Simulated", "compare", "demo", "fit", "optimize", "simulate"]
