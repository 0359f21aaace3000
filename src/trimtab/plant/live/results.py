"""What serving and reviewing return."""

import numpy as np
from pydantic import computed_field

from trimtab.plant.advice.drift import Drift
from trimtab.plant.live.effects import Episode
from trimtab.report.page import shown
from trimtab.report.result import Result


class Served(Result):
    """What the record held when the service stopped."""

    record: str | None
    rows: int
    responses: int

    def summary(self) -> str:
        kept = f"{self.record} holds" if self.record else "No record was kept of"
        return f"Stopped. {kept} {self.rows:,} rows and {self.responses:,} responses."


class Reviewed(Result):
    """How advice was taken, and its predicted and realised effects."""

    objective: str
    start: str
    end: str
    rows: int
    advice: int
    accepted: int
    dismissed: dict[str, int]
    """How often each reason was given."""
    models: list[str]
    episodes: list[Episode]
    drift: Drift

    @property
    def scored(self) -> np.ndarray:
        """Rows of predicted and realised."""
        return np.array([(e.predicted, e.realised) for e in self.episodes if e.realised is not None]).reshape(-1, 2)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def effect(self) -> dict[str, float | None] | None:
        """The means over the scored episodes, and the standard error of their difference."""
        if not len(scored := self.scored):
            return None
        predicted, realised = scored.mean(axis=0).tolist()
        error = float(np.diff(scored).std(ddof=1) / np.sqrt(len(scored))) if len(scored) > 1 else None
        return {"predicted": predicted, "realised": realised, "error": error}

    def headline(self) -> str:
        if not (effect := self.effect):
            return "No accepted advice has enough complete rows around it yet to show its effect."
        doubt = f", give or take {shown(2 * effect['error'], 2)}" if effect["error"] else ""
        return (
            f"Over {len(self.scored)} episode{'s' * (len(self.scored) > 1)} of accepted advice, {self.objective} was "
            f"predicted to change by {effect['predicted']:+.3g}, and changed by {effect['realised']:+.3g}{doubt}."
        )

    def summary(self) -> str:
        return "\n".join(
            [
                f"{self.rows:,} rows from {self.start} to {self.end}. Advice was accepted {self.accepted:,} times, "
                f"and dismissed {sum(self.dismissed.values()):,} times.",
                self.headline(),
                f"{'Retrain with `plant update`. ' * (self.drift.status == 'retrain')}{self.drift.reason}",
            ]
        )
