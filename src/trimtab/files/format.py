"""The settings that settle how a table is read, where the table itself cannot."""

import codecs
from collections.abc import Mapping
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import field_validator

from trimtab.files.settings import AnyCase, Settings, check_settings


class TableFormat(Settings):
    """Top-level keys of every settings file that describes a table."""

    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, AnyCase] = None
    decimal: Literal[".", ","] | None = None
    time_zone: str | None = None
    time_unit: Annotated[Literal["ms", "s", "min", "h", "d", "hhmm"] | None, AnyCase] = None
    encoding: str | None = None
    sheet: str | None = None

    def with_options(self, options: Mapping[str, str | None]) -> Self:
        """For a table that was saved in another way than the one that these settings describe."""
        if not (given := {key: value for key, value in options.items() if value}):
            return self
        return self.model_copy(update=check_settings("The options", given, TableFormat).model_dump(exclude_unset=True))

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone. Use a name such as "Europe/Paris"') from None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")  # the registry also holds codecs that are not for text, such as base64
            return name and codecs.lookup(name).name
        except (LookupError, ValueError):
            raise ValueError(f'{name!r} is not an encoding. Use a name such as "utf-8", "cp1252" or "gbk"') from None
