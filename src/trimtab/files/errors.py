"""The errors that trimtab raises on purpose. Each message names the place, the cause and the remedy."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A file or an argument cannot be used as it is. The command line exits with code 2."""


class NoAnswerError(RuntimeError):
    """The input was read, but the work gave no usable answer. The command line exits with code 3."""


class MissingExtraError(InputError, ImportError):
    """An optional part of trimtab is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In trimtab\'s folder, run: pip install ".[{extra}]"'
        ) from None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name or, failing that, lists some."""
    by_lower = {other.lower(): other for other in known}
    if close := get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    names = [repr(other) for other in by_lower.values()]
    return f"The choices are {', '.join(names[:12]) or 'none'}{', ...' if len(names) > 12 else '.'}"


def some_of(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def refuse(place: object, faults: list[str]) -> None:
    """Raise one error for all `faults`, if there are any."""
    if len(faults) == 1:
        raise InputError(f"{place}: {faults[0]}")
    if faults:
        shown = "".join(f"\n  - {fault}" for fault in faults[:20])
        raise InputError(f"{place} has {len(faults)} faults{', first' if len(faults) > 20 else ''}:{shown}")


def choose(what: str, name: str, choices: Iterable[str]) -> str:
    if name.lower() not in choices:
        raise InputError(f"{name!r} is not a {what} here. Choose one of {', '.join(choices)}.")
    return name.lower()
