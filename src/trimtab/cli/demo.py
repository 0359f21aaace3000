"""`trimtab demo`, which is the one command that spans the jobs."""

from importlib import import_module
from pathlib import Path

from pydantic import SerializeAsAny

from trimtab.files.errors import InputError
from trimtab.report.page import Link, Page, Section
from trimtab.report.result import Output, Result
from trimtab.search.budget import log

_EXAMPLES = {
    "plant": "Setpoint advice, learned from a week of a simulated coal boiler's log and then tried on that boiler.",
    "design": "A roll former's design, tuned against its equations of motion to shake its frame less.",
    "landing": "A morning's generated arrivals, scheduled onto runways.",
}


class Demos(Result):
    plant: SerializeAsAny[Result]
    design: SerializeAsAny[Result]
    landing: SerializeAsAny[Result]

    @property
    def succeeded(self) -> bool:
        return all(result.succeeded for _, result in self)

    def summary(self) -> str:
        return "\n\n".join(f"== {job} ==\n{result.summary()}" for job, result in self) + "\n"


def run_demos(job: str | None, out: Path, seed: int, time_limit: float | None) -> Result:
    def demo(name: str, folder: Path) -> Result:
        log.info(f"Running the {name} demo")
        return import_module(f"trimtab.{name}").demo(folder, seed=seed, time_limit=time_limit)

    if job:
        return demo(job, out)
    output = Output(out)
    results = Demos(**{name: demo(name, out / name) for name in Demos.model_fields})
    sections = [
        Section(name.title(), [_EXAMPLES[name], result.summary().splitlines()[0], Link(f"{name}/report.html")])
        for name, result in results
    ]
    output.write(
        results,
        lambda: Page(
            "The trimtab demo", "Each folder holds an example's input files and its report.", "neutral", {}, sections
        ),
    )
    return results


def serve_demo(job: str | None, out: Path, port: int, seed: int, time_limit: float | None) -> Result:
    if job != "plant":
        raise InputError("Only the plant demo can be served. Run: trimtab demo plant --serve")
    from trimtab.plant.boiler import control_room

    folder = out / job if (out / job).is_dir() else out  # where the demo of all three jobs put it
    return control_room.serve_demo(folder, port=port, seed=seed, time_limit=time_limit)
