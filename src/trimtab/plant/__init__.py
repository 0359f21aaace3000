"""From a plant's logged history alone, learn setpoint advice that lowers cost and keeps limits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trimtab.plant.advice.advisor import Advice, Advisor, advise, whatif
    from trimtab.plant.advice.whatif import WhatIf
    from trimtab.plant.boiler.demonstration import demo
    from trimtab.plant.live.console import Console
    from trimtab.plant.live.results import Reviewed, Served
    from trimtab.plant.live.review import review
    from trimtab.plant.live.serving import serve
    from trimtab.plant.logs.drafting import Drafted, init
    from trimtab.plant.logs.examination import Inspected
    from trimtab.plant.logs.inspection import inspect
    from trimtab.plant.results import Trained, Updated
    from trimtab.plant.training.train import train
    from trimtab.plant.training.update import update
    from trimtab.plant.trials.experiment import Planned, experiment
    from trimtab.plant.trials.verify import Verified, verify

__all__ = [
    "Advice", "Advisor", "Console", "Drafted", "Inspected", "Planned", "Reviewed", "Served", "Trained", "Updated",
    "Verified", "WhatIf",
    "advise", "demo", "experiment", "init", "inspect", "review", "serve", "train", "update", "verify", "whatif",
]  # fmt: skip

_MODULES = {
    "advice.advisor": ["Advice", "Advisor", "advise", "whatif"],
    "advice.whatif": ["WhatIf"],
    "boiler.demonstration": ["demo"],
    "logs.drafting": ["Drafted", "init"],
    "logs.examination": ["Inspected"],
    "logs.inspection": ["inspect"],
    "live.console": ["Console"],
    "live.results": ["Reviewed", "Served"],
    "live.review": ["review"],
    "live.serving": ["serve"],
    "results": ["Trained", "Updated"],
    "training.train": ["train"],
    "training.update": ["update"],
    "trials.experiment": ["Planned", "experiment"],
    "trials.verify": ["Verified", "verify"],
}
"""Each name is imported on first use, so that a command loads only what it needs."""


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
