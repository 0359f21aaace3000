"""What the engineer knows, what they may ask, and how they prove the gain, on the kiln, whose answers are known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from trimtab import plant
from trimtab.files.errors import InputError
from trimtab.files.settings import check_settings
from trimtab.plant.logs.profile import Profile
from trimtab.plant.models.combinations import avoided_combinations
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.spec import Spec

KNOWN = """
constraints = ["air <= feed - 0.5"]
price = 2
currency = "EUR"
columns.fuel = { label = "Coal", unit = "t/h" }
columns.heat = { label = "Shell" }
"""


@pytest.fixture(scope="module")
def trained(kiln, tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("kiln"), kiln().run(0, 2000)
    spec = KNOWN + kiln.spec.replace("0.7 }", "0.7, resolution = 0.1 }")
    (folder / "plant.toml").write_text(spec.replace("max = 66 }", "max = 66, rate = 0.02 }"))
    return plant.train(log, folder / "plant.toml", folder, method="response"), folder, log


def test_advice_keeps_a_constraint_and_a_resolution_and_speaks_the_plants_terms(kiln, trained):
    (result, folder, _), advisor = trained, plant.Advisor.load(trained[1])
    run = kiln().run(5, 200, advisor)
    steady = run[100:]
    assert (steady["air"] <= steady["feed"] - 0.5 + 1e-9).all()
    assert np.allclose(steady["air"], steady["air"].round(1))
    assert (steady["air"].mean(), steady["feed"].mean()) == pytest.approx((5.7, 6.3), abs=0.3)
    assert "The limit on Shell stops advice from taking feed higher." in advisor.advise(run).reasons
    assert "lowers Coal by" in " ".join(advisor.advise(run[-64:].with_columns(pl.col("air") - 1)).reasons)
    money = 2 * 8760 * result.operators_mean * result.gain_percent.estimate / 100
    assert result.gain_a_year.estimate == pytest.approx(money)
    assert "Coal [t/h]" in (folder / "report.html").read_text("utf-8")


def test_a_table_by_load_keeps_the_gain_where_the_best_setpoints_are_fixed(trained):
    table = pl.read_csv(trained[1] / "table.csv")
    assert (table["air"] <= table["feed"] - 0.5 + 1e-9).all()
    assert table["feed"].to_list() == pytest.approx([6.1] * 6, abs=0.4)
    assert trained[0].table.gain_share_percent > 75


def test_the_report_shows_what_advice_does_and_its_figures_agree_with_the_log(trained, tab):
    result, folder, log = trained
    tab.goto((folder / "report.html").as_uri())
    drawn = dict(
        tab.eval_on_selector_all(".chart", "all => all.map(c => [c.previousElementSibling.textContent, c.data])")
    )
    assert [trace["name"] for trace in drawn["feed"]] == ["operators", "with advice"]
    assert drawn["feed"][1]["y"] == pytest.approx(result.table.setpoints["feed"])
    past = 100 * (log["heat"] > 66).mean()
    assert np.mean(drawn["Time past any limit"][0]["y"]) == pytest.approx(past, abs=0.1)
    assert result.limits[0].operators_percent == pytest.approx(past, abs=0.1)


def test_whatif_covers_the_true_change_and_says_when_it_guesses(trained):
    _, folder, log = trained
    air, feed = log["air"][-1], log["feed"][-1]
    found = plant.whatif(folder, log[-100:], {"air": 3.5, "Feed": 6.0})
    truth = {"fuel": 0.5 * ((3.5 - 6) ** 2 - (air - 6) ** 2) - (6 - feed), "heat": 4 * (6 - feed)}
    for name, change in found.outputs.items():
        assert change.low < truth[name] < change.high < change.low + 0.6 * abs(truth[name]) + 0.3
        assert (change.path[0], change.path[-1]) == pytest.approx((0, change.change), abs=0.1)
    assert found.supported
    assert len(found.chart("fuel").data) == 2
    assert "outside the log's" in plant.whatif(folder, log[-100:], {"feed": 9.5}).summary()
    with pytest.raises(InputError, match="Did you mean 'feed'"):
        plant.whatif(folder, log[-100:], {"fed": 5})


def test_a_rate_that_costs_money_to_keep_gets_its_own_verdict(kiln, write):
    spec = write("plant.toml", kiln.spec.replace("max = 66 }", "max = 55, rate = 0.05 }").replace("air = {", "#"))
    result = plant.train(kiln().run(0, 1500), spec, method="response")
    assert (result.verdict, result.gain_percent.estimate) == ("keeps_limits", pytest.approx(-1.4, abs=0.4))
    assert "at a cost in fuel" in result.headline()


def test_a_known_sign_is_kept_and_a_log_that_contradicts_it_is_reported(kiln, write, tmp_path):
    spec = kiln.spec.replace("air = {", "#").replace("0.7 }\n\n", '0.7, effects = { heat = "lowers" } }\n\n')
    result = plant.train(log := kiln().run(0, 1500), write("plant.toml", spec), tmp_path / "model")
    assert "feed lowers heat, but the log shows the opposite" in result.headline()
    assert result.held_setpoints == ["feed"]
    assert plant.whatif(tmp_path / "model", log, {"feed": log["feed"][-1] + 1}).outputs["heat"].change < 1e-3


tenths = st.integers(0, 100).map(lambda count: count / 10)


@given(
    st.sampled_from(["a <= b", "a + b + c == 15", "2*a - c >= 1", "a <= b <= c", "a + b == 10 and b >= c"]),
    st.lists(st.sampled_from([None, 0.1, 0.5, 1]), min_size=3, max_size=3),
    st.lists(st.sampled_from([1, 1.3, 4]), min_size=3, max_size=3),
    st.lists(st.integers(0, 10), min_size=3, max_size=3),
    st.lists(st.lists(st.floats(-5, 15), min_size=3, max_size=3), min_size=1, max_size=6),
    st.lists(st.tuples(tenths, st.just(0.7)).map(lambda band: (band[0], sum(band))), max_size=1),
)
def test_no_move_breaks_a_constraint_a_resolution_a_range_or_a_step(text, resolutions, steps, start, proposals, bands):
    actions = {
        name: {"min": 0, "max": 10, "max_step": step, "resolution": resolution, "forbidden": bands}
        for name, step, resolution in zip("abc", steps, resolutions, strict=True)
    }
    spec = Spec(time="t", period="1min", minimize="y", actions=actions, constraints=[text])
    profile = Profile(centre=[5] * 4, spread=[1, 2, 3, 1], low=[0] * 4, high=[10] * 4, holes=[[]] * 3, frozen_after={})
    constraints, spacing = Constraints.of(spec, profile, [], False), np.array([each or 1e-7 for each in resolutions])
    now = constraints.nearest(np.array(start, float))
    assume(constraints.keeps(now) and not any(low < value < high for value in now for low, high in bands))
    for proposed in proposals:
        moved = constraints.move(now, np.array(proposed))
        assert all(np.dot(weights, moved) <= bound + 1e-9 for weights, bound in spec.inequalities)
        assert np.abs(moved - spacing * np.round(moved / spacing)).max() < 1e-7
        assert ((moved > -1e-9) & (moved < 10 + 1e-9) & (np.abs(moved - now) < np.add(steps, 1e-9))).all()
        assert not any(low + 1e-9 < value < high - 1e-9 for value in moved for low, high in bands)
        now = moved


def test_setpoints_that_are_tied_move_together_at_the_slower_pace():
    actions = {name: {"min": 0, "max": 100, "max_step": step, "resolution": 1} for name, step in [("a", 9), ("b", 2)]}
    spec = Spec(time="t", period="1min", minimize="y", actions=actions, constraints=["a + b == 100"])
    profile = Profile(centre=[50] * 3, spread=[9] * 3, low=[0] * 3, high=[100] * 3, holes=[[]] * 2, frozen_after={})
    assert Constraints.of(spec, profile, [], False).move(np.array([50.0, 50]), np.array([70.0, 30])).tolist() == [
        52,
        48,
    ]


@pytest.mark.parametrize(
    ("text", "message"), [("air * feed <= 3", "not linear"), ("air < feed", "<=, >= or =="), ("ari <= 1", "mean 'air'")]
)
def test_a_constraint_that_cannot_be_kept_exactly_is_refused(text, message):
    actions = {name: {"min": 0, "max": 1, "max_step": 1} for name in ["air", "feed"]}
    with pytest.raises(InputError, match=message):
        check_settings(
            "f", {"time": "t", "period": "1s", "minimize": "y", "actions": actions, "constraints": [text]}, Spec
        )


def test_only_combinations_that_a_log_surely_avoids_are_ruled_out():
    free = np.random.default_rng(0).uniform(20, 80, (300, 3)).repeat(10, axis=0)
    ordered = np.c_[np.sort(free[:, :2], axis=1), free[:, 2]]
    assert avoided_combinations(free) == []
    assert any(np.dot(weights, [51, 50, 50]) > bound for weights, bound in avoided_combinations(ordered))
    assert all((ordered @ weights <= bound).all() for weights, bound in avoided_combinations(ordered))


def test_a_step_test_keeps_the_spec_and_the_risk_and_is_longer_for_more_precision(trained, tmp_path):
    _, folder, log = trained
    result = plant.experiment(log, folder / "plant.toml", "2027-03-01T06:00", tmp_path)
    plan = pl.read_csv(tmp_path / "plan.csv", try_parse_dates=True)
    rows = plan.upsample("time", every="1m").fill_null(strategy="forward")[10:]
    assert (plan["time"][0], result.tested) == (datetime(2027, 3, 1, 6), ["air", "feed"])
    assert np.abs(np.diff(plan.select("air", "feed"), axis=0)).max() < 0.7 + 1e-9
    assert (rows["air"] <= rows["feed"] - 0.5 + 1e-9).all()
    assert (40 + 4 * rows["feed"] > 66).mean() < 0.03 < 0.3 < rows["feed"].std()
    finer = plant.experiment(log, folder / "plant.toml", "2027-03-01T06:00", precision=result.precision_percent / 2)
    assert finer.periods == pytest.approx(4 * result.periods, rel=0.1)


def trial(seed, effect, on):
    """The load is higher while advice is on, the cost drifts, and the effect takes some rows to come and to go."""
    rng, felt, load, drift, rows = np.random.default_rng(seed), 0, 0, 0, []
    for row, state in enumerate(on):
        felt, load, drift = (
            felt + (state - felt) / 5,
            0.97 * load + 0.3 * rng.normal(),
            0.99 * drift + 0.1 * rng.normal(),
        )
        cost = 100 + 3 * (load + 0.5 * state) + drift - effect * felt + 0.5 * rng.normal()
        rows.append((datetime(2027, 1, 1) + timedelta(minutes=row), load + 0.5 * state, cost, 1, 60, state))
    return pl.DataFrame(rows, ["time", "load", "fuel", "air", "heat", "on"], orient="row").with_columns(feed=1, spare=1)


def test_verify_covers_the_truth_and_calls_no_placebo_a_gain(kiln, write):
    spec, on = write("plant.toml", kiln.spec), np.tile([0, 1, 1, 0], 5).repeat(60)
    real, placebo = ([plant.verify(trial(seed, size, on), spec, advised="on") for seed in range(20)] for size in (2, 0))
    assert sum(result.gain_percent.low < 2 < result.gain_percent.high for result in real) >= 17
    assert sum(result.verdict == "gain" for result in real) >= 18
    assert sum(result.verdict == "gain" for result in placebo) <= 1


def test_verify_says_when_the_periods_are_not_comparable(kiln, write, tmp_path):
    spec, before_and_after = write("plant.toml", kiln.spec), trial(0, 5, np.repeat([0, 1], 600))
    by_load = trial(0, 5, np.tile([0, 1], 10).repeat(60)).with_columns(pl.col("load") + 9 * pl.col("on"))
    for log, cause in [(before_and_after, "only 2 periods"), (by_load, "load was")]:
        result = plant.verify(log, spec, tmp_path / "out", advised="on")
        assert (result.verdict, result.comparable, cause in result.headline()) == ("no_gain_shown", False, True)


def test_the_service_follows_a_planned_trial_and_its_record_gives_the_measured_gain(kiln, trained, tmp_path):
    _, folder, log = trained
    plant.experiment(log, folder / "plant.toml", "2026-01-05T01:10", tmp_path, trial=True)

    class Following:
        """Takes the advice while there is any, and otherwise the operators' usual setpoints."""

        def advise(self, rows):
            self.setpoints = (console.submit(rows[-64 if not console.log else -1 :]).advice or self).setpoints
            self.setpoints = {"air": 4.5, "feed": 5.0} if console.withdrawn else self.setpoints
            return self

        setpoints = None

    with plant.Console(folder, tmp_path / "r.sqlite", rehearsal=True, plan=tmp_path / "plan.csv") as console:
        kiln().run(9, 650, Following())
    result, best = plant.verify(tmp_path / "r.sqlite"), 0.5 * (1.5**2 - 0.3**2) + 1.3
    assert (result.verdict, result.gain_percent.estimate) == ("gain", pytest.approx(best, abs=0.5))
