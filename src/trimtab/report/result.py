"""What every command returns and writes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from trimtab.files.output import claim, write_folder
from trimtab.report.page import Page


class Result(BaseModel, ABC):
    """Its fields are those of `result.json`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @abstractmethod
    def summary(self) -> str:
        """A few lines for a person."""

    @property
    def succeeded(self) -> bool:
        """False if there is no feasible answer, or a check failed."""
        return True


class Output:
    """Where a command writes, if anywhere. Making one checks the folder before the work starts."""

    def __init__(self, folder: str | Path | None, other_files: Iterable[str] = ()) -> None:
        self.folder = None if folder is None else Path(folder)
        if self.folder:
            claim(self.folder, [*other_files, "report.html", "result.json"])

    def write(self, result: Result, page: Callable[[], Page], others: Mapping[str, bytes | None] | None = None) -> None:
        if self.folder:
            files = {"report.html": page().html().encode(), "result.json": result.model_dump_json(indent=2).encode()}
            write_folder(self.folder, {**(others or {}), **files})


def indented(lines: Sequence[object], most: int = 10) -> list[str]:
    """A summary's list, cut short."""
    return [f"  {line}" for line in lines[:most]] + [f"  and {len(lines) - most:,} more"] * (len(lines) > most)
