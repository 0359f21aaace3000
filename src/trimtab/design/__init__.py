"""Tune a machine's parameters against its equations of motion."""

from trimtab.design.commands import optimize, simulate
from trimtab.design.demo import demo
from trimtab.design.results import Optimized, Simulated

__all__ = ["Optimized", "Simulated", "demo", "optimize", "simulate"]
