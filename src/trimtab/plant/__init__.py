"""From a plant's logged history alone, learn setpoint advice that lowers cost and keeps limits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trimtab.plant.advisor import Advice, Advisor, advise
    from trimtab.plant.demonstration import demo
    from trimtab.plant.drafting import Drafted, init
    from trimtab.plant.inspection import Inspected, inspect
    from trimtab.plant.results import Trained
    from trimtab.plant.training import train

__all__ = ["Advice", "Advisor", "Drafted", "Inspected", "Trained", "advise", "demo", "init", "inspect", "train"]

_MODULES = ["drafting", "inspection", "results", "advisor", "training", "demonstration"]
"""Lightest first, so that `init` and `inspect` never load JAX."""


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
