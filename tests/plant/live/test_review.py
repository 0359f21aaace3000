"""A record's export and its effects, on a kiln whose true effects are known."""

import numpy as np
import polars as pl
import pytest

from trimtab import plant
from trimtab.files.errors import InputError
from trimtab.plant.logs.prepare import open_log, prepare


@pytest.mark.parametrize(
    ("changes", "time"),
    [
        ({}, pl.col("time")),
        ({"decimal": ",", "encoding": "utf-16", "time_zone": "Europe/Paris"}, pl.col("time")),
        ({"time_unit": "min"}, pl.int_range(pl.len())),
    ],
)
def test_the_exported_log_reads_back_as_the_rows_that_were_sent(variant, rows, tmp_path, changes, time):
    model, place = variant(**changes), pl.int_range(pl.len())
    table = rows[:200].with_columns(time=time, spare=pl.when(place != 90).then("spare"), heat=-pl.col("heat").round(3))
    table = table.with_columns(load=pl.when(place == 50).then(np.inf).otherwise("load"))
    with plant.Console(model, tmp_path / "record.sqlite") as console:
        console.respond(console.submit(table).advice_id, False, "=1+1 <b>")
        result = plant.review(tmp_path / "record.sqlite", tmp_path / "out")
    spec = plant.Advisor.load(model).spec
    sent, exported = (prepare(open_log(log, spec), spec) for log in (table, tmp_path / "out/log.csv"))
    np.testing.assert_array_equal(exported.times, sent.times)
    np.testing.assert_array_equal(exported.values, sent.values)
    assert (result.rows, result.dismissed, result.effect) == (200, {"=1+1 <b>": 1}, None)
    assert ",dismissed,'=1+1 <b>," in (tmp_path / "out/responses.csv").read_text()
    assert "<td>=1+1 &lt;b&gt;</td>" in (tmp_path / "out/report.html").read_text()


class Operator:
    """Goes back to poor settings every 100 rows, and later follows the advice for a while."""

    def __init__(self, console):
        self.console, self.rows = console, 0

    def advise(self, recent):
        receipt, self.rows = self.console.submit(recent if not self.rows else recent[-1]), self.rows + 1
        if 50 <= self.rows % 100 < 58:
            return self.console.respond(receipt.advice_id, True).issued.advice
        wanted = {"air": 4.0, "feed": 5.0} if self.rows % 100 < 50 else receipt.advice.current
        return receipt.advice.model_copy(update={"setpoints": wanted})


@pytest.mark.parametrize("effect", [1.0, 0.0])
def test_the_realised_effect_is_the_true_one_whatever_was_predicted(console, kiln, tmp_path, effect):
    kiln(effect).run(5, 600, Operator(console))
    result = plant.review(tmp_path / "record.sqlite", tmp_path / "out")
    saving = 0.5 * (4 - 6) ** 2 + (6.4 - 5)
    assert [episode.accepted for episode in result.episodes] == [8] * 5
    assert result.effect["predicted"] == pytest.approx(-saving, abs=0.3)
    assert result.effect["realised"] == pytest.approx(-saving * effect, abs=0.3)


def test_an_empty_or_missing_record_is_refused(console, tmp_path):
    with pytest.raises(InputError, match="no rows"):
        plant.review(tmp_path / "record.sqlite")
    with pytest.raises(InputError, match="no such file"):
        plant.review(tmp_path / "typo.sqlite")
