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

_MODULES = {
    "Advice": "advisor",
    "Advisor": "advisor",
    "advise": "advisor",
    "demo": "demonstration",
    "Drafted": "drafting",
    "init": "drafting",
    "Inspected": "inspection",
    "inspect": "inspection",
    "Trained": "results",
    "train": "training",
}
"""Each name is imported on first use, so that JAX loads only once there is something to learn or to advise."""


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
