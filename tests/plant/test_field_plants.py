"""A small plant for each way in which advice can fail in the field, trained on and then followed in closed loop."""

from collections import deque
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from trimtab import plant
from trimtab.plant import Advisor


class Plant:
    """One setpoint, `u`, from 0 to 10. By default, operators try a new level now and then."""

    spec, minutes, every, step = "", 30, 1, 1.0

    def operators(self, row, u):
        return 5 + 1.2 * self.rng.normal() if self.rng.random() < 1 / 25 else self.wanted

    def run(self, seed, rows, advisor=None):
        """The log, and the advice. After 64 rows the advisor takes over, with the same noise."""
        self.rng, noise, log, advices = np.random.default_rng([seed, 1]), np.random.default_rng(seed), [], []
        u = self.wanted = 5.0
        for row in range(rows):
            if not advisor or row < 64:
                self.wanted = self.operators(log[-1], u) if log else u
            elif row % self.every == 0:
                advices.append(advisor.advise(pl.DataFrame(log[-64:])))
                self.wanted = advices[-1].setpoints["u"]
            u = float(np.clip(np.clip(self.wanted, u - self.step, u + self.step), 0, 10))
            time = datetime(2026, 1, 5) + timedelta(minutes=self.minutes * row)
            log.append({"time": time, "u": u, **self.respond(u, time, noise.normal(size=4).tolist())})
        return pl.DataFrame(log), advices

    @classmethod
    def trained(cls, folder, rows=4000, extra=""):
        head = f'time = "time"\nperiod = "{cls.minutes}min"\n{extra}\n{cls.spec}\n'
        (folder / "plant.toml").write_text(f"{head}[actions]\nu = {{ min = 0, max = 10, max_step = {cls.step} }}")
        cls().run(0, rows)[0].write_csv(folder / "log.csv")
        result = plant.train(folder / "log.csv", folder / "plant.toml", folder / "model", method="response")
        return result, Advisor.load(folder / "model")


class Tank(Plant):
    """Pumping less saves nothing in the end. Pumping at night does. The spec has no lower limit on the level."""

    spec = 'minimize = "price * power"\ndisturbances = ["price"]\nlimits.level = { max = 9 }'
    level, step = 5.0, 2.0

    def operators(self, row, u):
        return 5 + 1.2 * (5 - row["level"]) + 1.5 * self.rng.normal() if self.rng.random() < 1 / 6 else self.wanted

    def respond(self, u, time, noise):
        self.level += (u - 5 + 0.3 * noise[0]) / 10
        return {
            "price": 1.0 if time.hour < 8 else 2.0,
            "power": 3 * u + 0.1 * noise[1],
            "level": self.level + 0.02 * noise[2],
        }


def test_a_store_is_used_to_buy_cheaply_and_is_not_run_down(tmp_path):
    result, advisor = Tank.trained(tmp_path)
    (advised, _), (theirs, _) = Tank().run(1, 64 + 48 * 14, advisor), Tank().run(0, 4000)
    late, bill = advised[-48 * 10 :], (pl.col("price") * pl.col("power")).mean()
    assert theirs["level"].min() - 0.2 < advised["level"].min() < advised["level"].max() < theirs["level"].max()
    assert late["u"].mean() == pytest.approx(5, abs=0.05)
    saved = 100 * (1 - late.select(bill).item() / theirs.select(bill).item())
    assert 3 < result.gain_percent.low < saved < result.gain_percent.high


class Furnace(Plant):
    """Running hotter saves 2 at once, and costs 3 over the next 200 rows. So the best setting is a low one."""

    spec, coke = 'minimize = "cost"\nstates = ["drop"]', 0.0

    def respond(self, u, time, noise):
        self.coke += (u - 5 - self.coke) / 200
        return {"cost": 50 - 2 * (u - 5) + 3 * self.coke + 0.4 * noise[0], "drop": 2 + self.coke + 0.02 * noise[1]}


def test_a_saving_that_wear_takes_back_is_not_taken(tmp_path):
    result, advisor = Furnace.trained(tmp_path, 6000)
    setting = Furnace().run(1, 120, advisor)[0]["u"][-1]
    assert setting < 4
    assert result.gain_percent.low < 2 * (5 - setting) < result.gain_percent.high


class Doser(Plant):
    """Every move is a reaction to the outlet, which answers three rows late. The inlet is not logged."""

    spec, minutes, step, scale = 'minimize = "u"\nlimits.outlet = { max = 30 }', 5, 0.3, 1.0

    def __init__(self, scale=1.0):
        self.pipe, self.inlet, self.scale = deque([5.0] * 3), 0.0, scale

    def operators(self, row, u):
        looks = self.rng.random() < 1 / 8
        return u + 0.06 * (row["outlet"] - 19 + 4 * self.rng.normal()) if looks else self.wanted

    def respond(self, u, time, noise):
        self.pipe.append(u)
        self.inlet = 0.995 * self.inlet + 0.07 * noise[0]
        return {"outlet": self.scale * 19 * np.exp(0.45 * (5 + self.inlet - self.pipe.popleft()) + 0.04 * noise[1])}


@pytest.fixture(scope="module")
def doser(tmp_path_factory):
    return Doser.trained(tmp_path_factory.mktemp("doser"), 6000)


def test_moves_that_are_all_reactions_still_show_the_effect(doser):
    result, advisor = doser
    advised, theirs = (Doser().run(1, 1200, who)[0][100:] for who in (advisor, None))
    assert [effect.direction for effect in result.effects] == ["lowers"]
    assert result.gain_percent.low < 100 * (1 - advised["u"].mean() / theirs["u"].mean()) < result.gain_percent.high
    assert 100 * (advised["outlet"] > 30).mean() < result.limits[0].allowed_percent + 0.5


def test_each_move_agrees_with_its_heading_and_its_reason(doser):
    moves = [advice for advice in Doser().run(2, 500, doser[1])[1] if advice.setpoints != advice.current]
    assert len(moves) > 100
    for advice in moves:
        now, move = advice.current["u"], advice.setpoints["u"] - advice.current["u"]
        assert (advice.heading["u"] - now) / move >= 1
        assert ("cuts the risk on outlet" if move > 0 else "lowers u") in " ".join(advice.reasons)


def test_on_a_changed_plant_advice_stays_as_safe_as_the_operators_and_its_risk_is_true(doser):
    (advised, advices), (theirs, _) = (Doser(scale=1.3).run(3, 1200, who) for who in (doser[1], None))
    past = 100 * (advised["outlet"][64:] > 30).mean()
    assert past < max(100 * (theirs["outlet"] > 30).mean(), doser[0].limits[0].allowed_percent) + 1
    assert np.mean([advice.limits["outlet"].risk_percent for advice in advices]) > past - 3


def test_a_failed_promise_shows_the_true_risk_and_leads_back(doser):
    rows = Doser().run(4, 200, doser[1])[0][-64:].with_columns(u=3.5, outlet=pl.col("outlet") + 8)
    advice = doser[1].advise(rows)
    assert (advice.leading_back, advice.abstained) == (True, False)
    assert advice.setpoints["u"] == pytest.approx(3.8)
    assert advice.limits["outlet"].risk_percent >= 100 * (rows["outlet"] > 30).mean() > 50


class DoserByHand(Doser):
    every = 12


def test_advice_entered_hourly_keeps_a_wider_margin_and_its_promise(doser, tmp_path):
    result, advisor = DoserByHand.trained(tmp_path, 6000, 'advise_every = "1h"')
    advised, advices = DoserByHand().run(1, 3000, advisor)
    assert 0 < result.gain_percent.estimate < doser[0].gain_percent.estimate
    assert 0.3 < max(abs(advice.setpoints["u"] - advice.current["u"]) for advice in advices) <= 12 * 0.3
    assert 100 * (advised["outlet"][64:] > 30).mean() < result.limits[0].allowed_percent + 1


class Extruder(Plant):
    """Each grade has its own best setting."""

    spec, best, grade = 'minimize = "energy"\ndisturbances = ["grade"]', {"soft": 4.0, "hard": 6.5, "7": 5.0}, "soft"

    def respond(self, u, time, noise):
        self.grade = list(self.best)[time.toordinal() % 3]
        return {"grade": self.grade, "energy": 20 + (u - self.best[self.grade]) ** 2 + 0.3 * noise[0]}


@pytest.fixture(scope="module")
def extruder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extruder")
    return folder / "model", Extruder.trained(folder)[1], Extruder().run(1, 64)[0]


@pytest.mark.parametrize(("label", "best"), [("soft", 4), (" HARD", 6.5), (7, 5)])
def test_each_grade_gets_its_own_setting(extruder, label, best):
    _, advisor, rows = extruder
    advice = advisor.advise(
        rows.with_columns(grade=pl.lit(label), u=3.0, energy=pl.col("energy") * 0.01 + 20 + (3 - best) ** 2)
    )
    assert advice.heading["u"] == pytest.approx(best, abs=0.2)


def test_an_unseen_grade_makes_the_advisor_abstain(extruder):
    _, advisor, rows = extruder
    advice = advisor.advise(pl.concat([rows[:-1], rows[-1:].with_columns(grade=pl.lit("glass"))]))
    assert (advice.abstained, advice.reasons) == (True, ["grade is 'glass', which the training log did not have."])


def test_grades_come_through_the_record_and_a_long_layout_as_text(extruder, tmp_path):
    model, advisor, rows = extruder
    with plant.Console(model, tmp_path / "record.sqlite") as console:
        assert console.submit(rows).advice == advisor.advise(rows)
    with plant.Console(model, tmp_path / "record.sqlite") as console:
        assert console.log["grade"].tolist() == [["7", "hard", "soft"].index(label) for label in rows["grade"]]
    plant.review(tmp_path / "record.sqlite", tmp_path / "review")
    assert pl.read_csv(tmp_path / "review/log.csv", infer_schema=False)["grade"].equals(rows["grade"])
    long = rows.with_columns(pl.col("u", "energy").cast(pl.String)).unpivot(index="time", variable_name="tag")
    assert advisor.advise(long) == advisor.advise(rows)


class Drifting(Plant):
    """The setpoint does nothing, and moves seldom, while the cost wanders over weeks."""

    spec, drift = 'minimize = "cost"', 0.0

    def operators(self, row, u):
        return 5 + 1.2 * self.rng.normal() if self.rng.random() < 1 / 300 else self.wanted

    def respond(self, u, time, noise):
        self.drift = 0.999 * self.drift + 0.15 * noise[0]
        return {"cost": 50 + self.drift + 0.3 * noise[1]}


class Chased(Plant):
    """The setpoint does nothing. Operators raise it when the cost is high, and the cost then falls by itself."""

    spec, upset = 'minimize = "cost"', 0.0

    def operators(self, row, u):
        return 5 + (row["cost"] - 50) + 0.3 * self.rng.normal() if self.rng.random() < 1 / 6 else self.wanted

    def respond(self, u, time, noise):
        self.upset = 0.93 * self.upset + 0.4 * noise[0]
        return {"cost": 50 + self.upset + 0.2 * noise[1]}


@pytest.mark.parametrize("kind", [Drifting, Chased])
@pytest.mark.parametrize("seed", range(4))
def test_no_gain_is_claimed_where_none_exists(kind, seed, write):
    spec = f'time = "time"\nperiod = "30min"\n{kind.spec}\nactions.u = {{ min = 0, max = 10, max_step = 1 }}'
    assert (
        plant.train(kind().run(seed, 3000)[0], write("plant.toml", spec), method="response").verdict == "no_gain_shown"
    )


def test_an_effect_that_has_gone_in_the_newest_rows_is_not_claimed(write):
    log = Furnace().run(0, 4000)[0].with_columns(cost=50 + 0.4 * np.random.default_rng(0).normal(size=4000))
    log = log.with_columns(cost=pl.col("cost") - 2 * (pl.col("u") - 5) * (pl.int_range(4000) < 3000))
    spec = 'time = "time"\nperiod = "30min"\nminimize = "cost"\nactions.u = { min = 0, max = 10, max_step = 1 }'
    assert plant.train(log, write("plant.toml", spec), method="response").verdict == "no_gain_shown"
