"""TOML files, checked against a pydantic model in which an unknown key is an error."""

import re
import tomllib
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError, model_validator

from trimtab.files import limits
from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.text import check_file, fold, match_name, open_text

_UNIT_SECONDS = {
    unit: seconds
    for units, seconds in [
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    ]
    for unit in units.split()
}
_DURATION_PART = r"(\d+(?:[.,]\d+)?)\s*([a-z]+)\s*"


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    spelled = str(text).strip().lower()
    parts = re.findall(_DURATION_PART, spelled) if re.fullmatch(f"-?({_DURATION_PART})+", spelled) else []
    if not parts or any(unit not in _UNIT_SECONDS for _, unit in parts):
        raise ValueError(f'{text!r} is not a duration. Write a number with a unit, such as "30s", "5min" or "1h"')
    seconds = sum(float(number.replace(",", ".")) * _UNIT_SECONDS[unit] for number, unit in parts)
    if seconds > 1e10:
        raise ValueError(f"{text!r} is longer than 300 years")
    return timedelta(seconds=-seconds if spelled.startswith("-") else seconds)


def spell_duration(duration: timedelta) -> str:
    for unit in ("d", "h", "min", "s"):
        if duration and not duration % timedelta(seconds=_UNIT_SECONDS[unit]):
            return f"{duration // timedelta(seconds=_UNIT_SECONDS[unit])}{unit}"
    return f"{duration / timedelta(milliseconds=1):.3f}".rstrip("0").rstrip(".") + "ms"


def _not_negative(text: object) -> timedelta:
    if (duration := parse_duration(text)) < timedelta(0):
        raise ValueError(f"{text!r} is negative. Leave out the sign")
    return duration


Offset = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(spell_duration)]
Duration = Annotated[timedelta, BeforeValidator(_not_negative), PlainSerializer(spell_duration)]
AnyCase = BeforeValidator(lambda word: fold(word) if isinstance(word, str) else word)


class Settings(BaseModel):
    """A table in a settings file. Its keys may be in any letter case."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        fields = {key: match_name(key, cls.model_fields) for key in table}
        if unknown := [key for key, field in fields.items() if field is None]:
            raise ValueError(
                " ".join(f"{key!r} is not a key here. {suggest(key, cls.model_fields)}" for key in unknown)
            )
        if len(set(fields.values())) < len(fields):
            raise ValueError(f"one of the keys {', '.join(fields)} is given twice. Keep one")
        return {fields[key]: value for key, value in table.items()}


class Goal(Settings):
    """A file with an objective."""

    minimize: str | None = None
    maximize: str | None = None

    @property
    def objective(self) -> str:
        return self.minimize or self.maximize or ""

    @property
    def sign(self) -> float:
        """What the objective is multiplied by, so that lower is better."""
        return 1.0 if self.maximize is None else -1.0


class Bounds(Settings):
    """A `min`, a `max` or both."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> "Bounds":
        if self.min is None and self.max is None:
            raise ValueError("give a min, a max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}). Swap them")
        return self

    def sides(self) -> list[tuple[float, float]]:
        """(sign, bound) for each side, such that sign * (value - bound) is positive past it."""
        return [(sign, bound) for sign, bound in [(-1.0, self.min), (1.0, self.max)] if bound is not None]

    def margin(self, value: float) -> float:
        """From `value` to the nearer bound. Negative past it."""
        return min(sign * (bound - value) for sign, bound in self.sides())

    def __str__(self) -> str:
        return " and ".join(f"{'at most' if sign > 0 else 'at least'} {bound:g}" for sign, bound in self.sides())


Model = TypeVar("Model", bound=BaseModel)


def read_settings(path: str | Path, model: type[Model]) -> Model:
    path = Path(path)
    check_file(path, limits.SETTINGS_BYTES)
    with open_text(path) as file:
        text = file.read().replace("\xa0", " ")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path}: this is not valid TOML: {error}. Put text in straight quotes ("), and write numbers with a '
            "decimal point. A key with spaces or non-English letters needs quotes too."
        ) from None
    return check_settings(path, table, model)


def check_settings(place: object, table: Mapping[str, Any], model: type[Model]) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        refuse(place, [_describe(fault) for fault in error.errors()])
        raise


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
        return f"{key}{': ' if key else ''}{cause}{'' if cause.endswith(('.', '?')) else '.'}"
    rule = "Input should be a table, such as { key = value }" if fault["type"] == "model_type" else fault["msg"]
    return f"{key} is {str(fault['input'])[:60]!r}, but {re.sub('^[A-Z][a-z]+ should', 'it should', rule)}."
