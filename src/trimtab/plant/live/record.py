"""The record: one SQLite file of rows, advice, models and responses. Whatever a call has stored survives a crash."""

import hashlib
import json
import math
import sqlite3
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from trimtab.files.errors import InputError
from trimtab.plant.advice.advisor import Advice
from trimtab.plant.live.private import make_private
from trimtab.plant.logs.categories import Labels, code_of
from trimtab.plant.logs.readings import Readings, Series, in_order
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import Spec
from trimtab.search.budget import log

_APPLICATION, _VERSION = 0x74726D74, 1
_CELLS = TypeAdapter(dict[str, float | str | None])
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
CREATE TABLE models (version TEXT PRIMARY KEY, file BLOB NOT NULL);
CREATE TABLE deployments (id INTEGER PRIMARY KEY, at REAL NOT NULL, version TEXT NOT NULL, how TEXT NOT NULL);
CREATE TABLE rows (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, time INTEGER NOT NULL, clock TEXT NOT NULL, cells TEXT NOT NULL
);
CREATE INDEX rows_by_time ON rows (time);
CREATE TABLE advice (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, time INTEGER NOT NULL, version TEXT NOT NULL, advice TEXT NOT NULL
);
CREATE TABLE responses (advice INTEGER PRIMARY KEY, at REAL NOT NULL, accepted INTEGER NOT NULL, reason TEXT NOT NULL);
COMMIT;
"""


class RecordError(OSError):
    """The record cannot be read or written, as when the disk is full."""


class Issued(BaseModel):
    """Advice as it was given."""

    id: int
    at: float
    """When its newest row arrived, in seconds since 1970."""
    time: int
    """That row's stamp, in microseconds since 1970."""
    version: str
    advice: Advice


class Response(BaseModel):
    issued: Issued
    at: float
    accepted: bool
    reason: str


def version_of(model: bytes) -> str:
    return hashlib.sha256(model).hexdigest()[:12]


def clock_of(readings: Readings) -> str:
    return "zoned" if readings.zone else "local" if readings.dated else "elapsed"


class Record:
    """With no path, it is kept in a temporary file. Any number may read it while one writes."""

    def __init__(self, path: Path | None, write: bool) -> None:
        self.path, self._connections = path, list[sqlite3.Connection]()
        if not write and not (path and path.is_file()):
            raise InputError(f"{path}: no such file. Give the record that `plant serve` wrote.")
        try:
            with self.faults():
                self._open(write)
        except BaseException:
            self.close()
            raise

    def _connect(self, address: str) -> sqlite3.Connection:
        self._connections.append(sqlite3.connect(address, 1, uri=True, check_same_thread=False))
        return self._connections[-1]

    def _open(self, write: bool) -> None:
        address = self.path.resolve().as_uri() if self.path else ""
        if write and self.path and not self.path.exists():
            make_private(self.path)
        self._db = self._connect(address if write else f"{address}?mode=ro")
        blank = write and not self._one("SELECT count(*) FROM sqlite_master")
        if not blank and self._one("PRAGMA application_id") != _APPLICATION:
            raise InputError(f"{self.path}: this is not a trimtab record. Name another file.")
        if (version := self._one("PRAGMA user_version")) > _VERSION:
            raise InputError(f"{self.path}: its format is version {version}, newer than {_VERSION}. Upgrade trimtab.")
        if not write:
            self._db.execute("BEGIN")  # every query then sees the same moment
            return
        if self.path:
            # SQLite gives the files that it makes beside a database the same permissions.
            for file in (Path(f"{self.path.resolve()}{ending}") for ending in ("", "-wal", "-shm", ".lock")):
                if file.exists() or file.suffix == ".lock":
                    make_private(file)
            try:  # the system lifts this lock when its process dies
                self._connect(f"{address}.lock").execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise InputError(f"{self.path}: another service has this record. Stop it, or set --record.") from None
        self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {_SCHEMA * blank}")

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, FileNotFoundError, PermissionError) as error:
            raise RecordError(f"{self.path}: {error}. Check the disk and the path, or name another record.") from None

    @contextmanager
    def change(self) -> Iterator[None]:
        """All that is added inside is stored together, or none of it."""
        with self.faults(), self._db:
            yield

    def _one(self, query: str, *values: object) -> Any:
        return (self._db.execute(query, values).fetchone() or [None])[0]

    def count(self, table: str) -> int:
        return self._one(f"SELECT count(*) FROM {table}")

    def deploy(self, model: bytes, how: str) -> None:
        """`how` is "start", "swap" or "back"."""
        self._db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (version := version_of(model), model))
        self._db.execute("INSERT INTO deployments VALUES (NULL, ?, ?, ?)", (time.time(), version, how))

    def deployments(self) -> list[tuple[float, str, str]]:
        return self._db.execute("SELECT at, version, how FROM deployments ORDER BY id").fetchall()

    def model(self, version: str) -> bytes:
        return self._one("SELECT file FROM models WHERE version = ?", version)

    def add_rows(self, readings: Readings, at: float) -> int:
        """Returns how many were new. A row that is sent again is stored once."""
        rows: dict[int, dict[str, float | str | None]] = {stamp: {} for stamp in readings.stamps.tolist()}
        for name, (times, values) in readings.series.items():
            for stamp, value in zip(times.tolist(), values.tolist(), strict=True):
                rows[stamp][name] = readings.labels.get(value, value) if math.isfinite(value) else None
        return self._db.executemany(
            "INSERT INTO rows SELECT NULL, :at, :time, :clock, :cells "
            "WHERE NOT EXISTS (SELECT * FROM rows WHERE time = :time AND cells = :cells)",
            (
                {"at": at, "time": stamp, "clock": clock_of(readings), "cells": json.dumps(cells)}
                for stamp, cells in rows.items()
            ),
        ).rowcount

    def clock(self) -> str | None:
        return self._one("SELECT clock FROM rows LIMIT 1")

    def _newest(self, latest: int | None) -> int | None:
        """The newest stamp up to `latest`. Any beyond it were stored under a wrong clock."""
        return self._one("SELECT max(time) FROM rows WHERE time <= ?", 2**63 - 1 if latest is None else latest)

    def newest_arrival(self, latest: int | None) -> float:
        """When the newest stamp first arrived."""
        return self._one("SELECT min(at) FROM rows WHERE time = ?", self._newest(latest)) or 0

    def readings(
        self, spec: Spec, columns: list[str], span: int | None = None, latest: int | None = None
    ) -> Readings | None:
        """All of them, or those of the last `span` microseconds and each column's last before it."""
        if (newest := self._newest(latest)) is None:
            return None
        start = -(2**63) if span is None else newest - span
        earlier, unseen = list[tuple[int, str]](), set(columns)
        for row in self._db.execute("SELECT time, cells FROM rows WHERE time < ? ORDER BY time DESC", (start,)):
            if not unseen:
                break
            if found := unseen & _cells(*row).keys():
                earlier, unseen = [row, *earlier], unseen - found
        recent = self._db.execute(
            "SELECT time, cells FROM rows WHERE time BETWEEN ? AND ? ORDER BY time, id", (start, newest)
        )
        labels: Labels = {}
        stamps, series = _series([earlier, recent], columns, labels)
        clock = self.clock()
        zone = (ZoneInfo(spec.time_zone) if spec.time_zone else UTC) if clock == "zoned" else None
        return Readings(series, np.unique(stamps), len(stamps), zone, clock != "elapsed", spec, labels)

    def add_advice(self, advice: Advice, at: float, stamp: int, version: str) -> Issued:
        added = self._db.execute(
            "INSERT INTO advice VALUES (NULL, ?, ?, ?, ?)", (at, stamp, version, advice.model_dump_json())
        )
        return Issued(id=added.lastrowid or 0, at=at, time=stamp, version=version, advice=advice)

    def advice(self, number: int | None = None) -> Issued | None:
        """The newest, if no number is given."""
        query = "SELECT * FROM advice WHERE id = coalesce(?, (SELECT max(id) FROM advice))"
        row = self._db.execute(query, (number,)).fetchone()
        return row and _issued(*row)

    def add_response(self, response: Response) -> None:
        values = response.issued.id, response.at, response.accepted, response.reason
        self._db.execute("INSERT INTO responses VALUES (?, ?, ?, ?)", values)

    def responses(self, most: int = -1, to: int | None = None) -> list[Response]:
        """Newest first: all, or the `most` newest, or the one `to` an advice."""
        rows = self._db.execute(
            "SELECT r.at, accepted, reason, a.* FROM responses r JOIN advice a ON a.id = r.advice "
            f"WHERE {'? IS NULL' if to is None else 'r.advice = ?'} ORDER BY r.advice DESC LIMIT ?",
            (to, most),
        )
        return [
            Response(issued=issued, at=at, accepted=yes, reason=reason)
            for at, yes, reason, *advice in rows
            if (issued := _issued(*advice))
        ]


def _issued(number: int, at: float, stamp: int, version: str, advice: str) -> Issued | None:
    try:
        return Issued(id=number, at=at, time=stamp, version=version, advice=Advice.model_validate_json(advice))
    except ValidationError:
        _warn_of_damage(f"advice number {number}")
        return None


def _cells(stamp: int, cells: str) -> dict[str, float | str | None]:
    try:
        return _CELLS.validate_json(cells)
    except ValidationError:
        _warn_of_damage(f"the row with time = {stamp}")
        return {}


@cache
def _warn_of_damage(what: str) -> None:
    log.warning(f"In the record, {what} is damaged, and is passed over. Check the disk.")


def _series(
    parts: list[Iterable[tuple[int, str]]], columns: list[str], labels: Labels
) -> tuple[np.ndarray, dict[str, Series]]:
    """The text of any labels is added to `labels`."""
    stamps = array("q")
    found: dict[str, tuple[array, array]] = defaultdict(lambda: (array("q"), array("d")))
    for stamp, cells in (row for part in parts for row in part):
        stamps.append(stamp)
        for name, value in _cells(stamp, cells).items():
            times, values = found[name]
            times.append(stamp)
            if isinstance(value, str):
                labels[code_of(value)] = value
            values.append(code_of(value) if isinstance(value, str) else math.nan if value is None else value)
    return np.array(stamps), {name: in_order(name, [Series(*map(np.array, found[name]))], Tally()) for name in columns}
