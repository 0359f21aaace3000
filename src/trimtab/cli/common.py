"""The options that commands share, and how a result or an error reaches the terminal."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.files.errors import InputError, NoAnswerError

if TYPE_CHECKING:
    from trimtab.report.result import Result

Out = Annotated[Path, typer.Option(help="The folder for result.json and report.html.")]
Seed = Annotated[int, typer.Option(help="The seed of every random choice.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop searching or training after this long.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the summary.")]


def assigned(assignments: list[str]) -> dict[str, float]:
    try:
        return {name.strip(): float(value) for name, value in (text.rsplit("=", 1) for text in assignments)}
    except ValueError:
        raise InputError(f"--set takes NAME=NUMBER, such as --set k=0.5, but got {' '.join(assignments)}.") from None


def run(work: Callable[[], "Result"], json: bool, out: Path | None = None) -> None:
    """Exits with 2 for bad input, and with 3 where there is no feasible answer or a check fails."""
    progress = logging.getLogger("trimtab")
    progress.handlers, progress.propagate = [logging.StreamHandler()], False
    progress.setLevel(logging.INFO)
    try:
        result = work()
    except (InputError, NoAnswerError, OSError) as error:
        typer.echo(f"Error: {_printable(str(error))}", err=True)
        if json:
            from json import dumps

            typer.echo(dumps({"error": str(error)}))
        raise typer.Exit(3 if isinstance(error, NoAnswerError) else 2) from None
    finally:
        progress.handlers, progress.propagate = [], True
    report = f"\nReport: {out / 'report.html'}" if out else ""
    typer.echo(result.model_dump_json(ensure_ascii=True) if json else _printable(result.summary() + report))
    raise typer.Exit(0 if result.succeeded else 3)


def _printable(text: str) -> str:
    """Names from a file must not send control codes to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
