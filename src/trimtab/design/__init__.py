"""Tune a machine's parameters against its equations of motion."""

from trimtab.design.commands import compare, optimize, simulate
from trimtab.design.demo import demo
from trimtab.design.results import Compared, Optimized, Simulated

__all__ = ["Compared", "Optimized", "Simulated", "compare", "demo", "optimize", "simulate"]
