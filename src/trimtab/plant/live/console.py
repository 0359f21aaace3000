"""The console: rows in, advice out, and the operator's response, with all of it in the record first."""

import time
from collections.abc import Callable, Coroutine, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import InputError
from trimtab.files.stored import model_file
from trimtab.files.times import SECOND, microseconds, moment
from trimtab.plant.advice.advisor import Advice
from trimtab.plant.advice.drift import Drift, drift
from trimtab.plant.advice.whatif import WhatIf, what_if
from trimtab.plant.live.deployment import Deployed, check_alike, starting_model, versions
from trimtab.plant.live.history import History, read_rows, span_of
from trimtab.plant.live.record import Issued, Record, Response, clock_of
from trimtab.plant.live.trial import Plan
from trimtab.plant.logs.prepare import Log, Rows
from trimtab.plant.logs.readings import Readings
from trimtab.plant.stored import PlantModel
from trimtab.search.budget import log

Feed = Callable[[], Coroutine[Any, Any, None]]
"""Runs on the event loop for as long as the service does, and gives the console its rows."""
_STALE_PERIODS = 3
_LONGEST_REASON = 500
_CLOCK_ERROR = timedelta(minutes=5)
"""By how much a feeder's clock may be ahead, if that is more than a period."""
_CLOCKS = {"zoned": "a time zone", "local": "a date and no time zone", "elapsed": "no date"}


def present(clock: str) -> int:
    """This machine's time, in microseconds as a row's stamp would have it. With no zone, that is its local time."""
    now = time.time()
    return int((now + time.localtime(now).tm_gmtoff * (clock == "local")) * SECOND)


class ConflictError(InputError):
    """The request was sound, but events have overtaken it."""


class Receipt(BaseModel):
    stored: int
    """How many of the rows were new to the record."""
    advice_id: int | None
    advice: Advice | None
    withdrawn: str | None
    """Why there is no advice, or why it must not be acted on."""


class Console:
    """Call it from one thread at a time. With no `record`, nothing outlasts it."""

    def __init__(
        self,
        model: str | Path,
        record: str | Path | None = None,
        *,
        stale_after: float | None = None,
        rehearsal: bool = False,
        plan: str | Path | None = None,
    ) -> None:
        """Advice is withdrawn once no newer row has come for `stale_after` seconds: by default, three periods.

        In a `rehearsal`, such as a replay, the rows' times are not held against the clock. With a trial's
        `plan`, advice is withheld in its periods off.
        """
        if stale_after is not None and not stale_after > 0:
            raise InputError(f"--stale-after is {stale_after}, but it should be a number of seconds above 0.")
        file = model_file(model)
        spec = PlantModel.load(file).about.spec  # a damaged model must not leave an empty record behind
        self.plan = None if plan is None else Plan.read(plan, spec)
        self.record, self.rehearsal = Record(Path(record) if record else None, write=True), rehearsal
        try:
            with self.record.faults():
                self._start(starting_model(self.record, file.read_bytes(), file), stale_after)
        except BaseException:
            self.record.close()
            raise

    def _start(self, deployed: Deployed, stale_after: float | None) -> None:
        self.deployed = deployed
        spec = self.deployed.advisor.spec
        self.stale_after = stale_after or max(_STALE_PERIODS * spec.period, spec.max_gap or timedelta()).total_seconds()
        self.feed_fault: str | None = None
        """A feed sets this while it cannot get rows."""
        self.on_accept: Callable[[Advice], None] | None = None
        self.history = History(0)
        self.log: Log | None = None
        self.issued: Issued | None = None
        self._lacking: str | None = None
        self._drift: tuple[Log, Drift] | None = None
        self._arrived, self._ticks_then = (
            self.record.newest_arrival(self._latest_stamp(self.record.clock())),
            time.monotonic(),
        )
        self._resume(self.deployed, self.record.advice())

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, *error: object) -> None:
        self.record.close()

    def submit(self, rows: Rows) -> Receipt:
        """Store `rows`, and advise for the row after the newest."""
        return self.take(read_rows(rows, self.deployed.advisor))

    def take(self, readings: Readings) -> Receipt:
        self._check_times(readings)
        history, now = self.history.plus(readings), time.time()
        # A row that only repeats or fills in the past does not show that the feed is alive.
        newer = history.newest != self.history.newest
        at, ticks = (now, time.monotonic()) if newer else (self._arrived, self._ticks_then)
        with self.record.change():
            stored = self.record.add_rows(self.plan.marked(readings) if self.plan else readings, now)
            state = self._advise(self.deployed, history, at) if stored else (self.log, self.issued, self._lacking)
        self.history, (self.log, self.issued, self._lacking) = history, state
        self._arrived, self._ticks_then = at, ticks
        number, advice = (self.issued.id, self.issued.advice) if self.issued else (None, None)
        if self.plan and self.plan.pause(history.readings or readings):  # a feeder must not act on it either
            number, advice = None, None
        return Receipt(stored=stored, advice_id=number, advice=advice, withdrawn=self.withdrawn)

    def _check_times(self, readings: Readings) -> None:
        known = self.history.readings
        if known and clock_of(readings) != clock_of(known):
            raise InputError(
                f"These rows' times have {_CLOCKS[clock_of(readings)]}, but the record's have "
                f"{_CLOCKS[clock_of(known)]}. Write them alike, or start another record."
            )
        # Advice follows the newest stamp, so one that is too far ahead would silence it.
        newest, clock = int(readings.stamps[-1]), clock_of(readings)
        if (latest := self._latest_stamp(clock)) is not None and newest > latest:
            raise InputError(
                f"A row's time, {moment(newest, readings.zone)}, is in the future. Check the clock, and send times "
                "with their zone. For rows from a simulator, set --rehearsal."
            )
        if known and clock == "elapsed" and not self.rehearsal:
            jump = np.diff(readings.stamps[readings.stamps > known.stamps[-1]], prepend=known.stamps[-1]).max(initial=0)
            if jump > (time.time() - self._arrived + self.stale_after) * SECOND + self._allowance:
                raise InputError(f"A row's time is {jump / SECOND:g} s after the last, which is in the future.")

    @property
    def _allowance(self) -> int:
        return microseconds(max(_CLOCK_ERROR, self.deployed.advisor.spec.period))

    def _latest_stamp(self, clock: str | None) -> int | None:
        return present(clock) + self._allowance if clock in ("zoned", "local") and not self.rehearsal else None

    def _advise(self, deployed: Deployed, history: History, at: float) -> tuple[Log | None, Issued | None, str | None]:
        if not (rows := history.log(deployed.advisor)):
            return None, None, None
        try:
            advice = deployed.advisor.advise_on(rows)
        except InputError as lacking:
            return rows, None, str(lacking)
        return rows, self.record.add_advice(advice, at, int(rows.times[-1]), deployed.version), None

    def _resume(self, deployed: Deployed, last: Issued | None, how: str | None = None) -> None:
        advisor, history = deployed.advisor, History(span_of(deployed.advisor))
        with self.record.change():
            latest = self._latest_stamp(self.record.clock())
            if how:
                self.record.deploy(deployed.file, how)
            if readings := self.record.readings(advisor.spec, advisor.formulas.columns, history.span, latest):
                history = history.plus(readings)
            stands = last and (last.version, last.time) == (deployed.version, history.newest)
            state = (history.log(advisor), last, None) if stands else self._advise(deployed, history, self._arrived)
        self.deployed, self.history, self._drift = deployed, history, None
        self.log, self.issued, self._lacking = state

    @property
    def withdrawn(self) -> str | None:
        """Why no advice stands just now, if none does."""
        if self.feed_fault or not self.issued:
            return self.feed_fault or self._lacking or "No rows have arrived yet."
        pause = self.plan.pause(self.history.readings) if self.plan and self.history.readings else None
        return self._staleness(self.issued) or pause

    def _staleness(self, issued: Issued) -> str | None:
        now = time.time()
        # A clock that was set back passes the time of the last row again.
        if (silence := max(abs(now - issued.at), time.monotonic() - self._ticks_then)) > self.stale_after:
            return f"The data is stale: no newer row has arrived for {timedelta(seconds=round(silence))}."
        if (readings := self.history.readings) and readings.dated and not self.rehearsal:
            lag = (present(clock_of(readings)) - issued.time) / SECOND
            if lag > self.stale_after:
                local = "" if readings.zone else ", by this machine's local time"
                return f"The data is stale: its newest row is stamped {timedelta(seconds=round(lag))} ago{local}."
        return None

    def drift(self) -> Drift:
        """Whether the model still fits the newest rows."""
        if not self.log:
            return Drift(status="unknown", reason="No rows have arrived yet.", rows=0)
        if not self._drift or self._drift[0] is not self.log:
            found = drift(self.deployed.advisor.model, self.log)
            if found.status == "retrain" and not (self._drift and self._drift[1].status == "retrain"):
                log.warning(f"The plant has drifted, so retrain with `plant update`. {found.reason}")
            self._drift = self.log, found
        return self._drift[1]

    def respond(self, advice_id: int, accepted: bool, reason: str = "") -> Response:
        """Record the operator's answer. Advice takes one, and can be accepted only while it stands."""
        reason = reason.strip()
        if len(reason) > _LONGEST_REASON or not (accepted or reason):
            raise InputError(f"Give a reason of up to {_LONGEST_REASON} characters. Dismissing advice needs one.")
        if not (issued := self.record.advice(advice_id)):
            raise InputError(f"There is no advice number {advice_id}. Use the advice_id that came with it.")
        if earlier := self.record.responses(to=advice_id):
            if (earlier[0].accepted, earlier[0].reason) == (accepted, reason):
                return earlier[0]
            raise ConflictError(f"This advice was already {'accepted' if earlier[0].accepted else 'dismissed'}.")
        if accepted and (obstacle := self._why_not(issued)):
            raise ConflictError(f"This advice cannot be accepted. {obstacle}")
        response = Response(issued=issued, at=time.time(), accepted=accepted, reason=reason)
        with self.record.change():
            self.record.add_response(response)
        if accepted and self.on_accept:
            self.on_accept(issued.advice)
        return response

    def _why_not(self, issued: Issued) -> str | None:
        if self.withdrawn or not self.issued:
            return self.withdrawn
        if issued.advice.abstained or self.issued.advice.abstained:
            return "The advisor abstains."
        if self._staleness(issued) or issued.version != self.deployed.version:
            return "Newer advice has replaced it."
        return None

    def whatif(self, changes: Mapping[str, float]) -> WhatIf:
        """What moving the setpoints in `changes` would do, from the newest rows."""
        if not self.log:
            raise ConflictError("No rows have arrived yet.")
        return what_if(self.deployed.advisor.model, self.log, changes)

    def swap(self, model: str | Path) -> None:
        """Advise from another model from now on."""
        self.deploy(Deployed.of((file := model_file(model)).read_bytes(), file), "swap")

    def swap_back(self) -> None:
        """Return to the model that was in use before this one."""
        self.deploy(Deployed.of(self.previous_model(), self.record.path), "back")

    def previous_model(self) -> bytes:
        if len(stack := versions(self.record)) < 2:
            raise ConflictError("There is no earlier model to go back to.")
        return self.record.model(stack[-2])

    def deploy(self, deployed: Deployed, how: str) -> None:
        old, new = self.deployed.advisor.model.about, deployed.advisor.model.about
        check_alike(old, new, "Serve that model by itself, with another --record.")
        self._resume(deployed, self.issued, how)
        log.info(f"Advising from model {deployed.version}")
