"""The demo: the roll former example, optimised."""

from importlib.resources import files
from pathlib import Path

from trimtab.design.commands import optimize
from trimtab.design.results import Optimized
from trimtab.files.output import write_folder


def demo(out: str | Path, *, seed: int = 0, time_limit: float | None = None) -> Optimized:
    """Copy the roll former's problem file into `out`, and optimise it there."""
    write_folder(Path(out), {"roll_former.toml": (files("trimtab.design") / "examples/roll_former.toml").read_bytes()})
    return optimize(Path(out) / "roll_former.toml", out, seed=seed, time_limit=time_limit)
