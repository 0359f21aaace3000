"""Updating the stored model of the kiln, after a change whose effect is known."""

import json
from pathlib import Path

import polars as pl
import pytest
from starlette.testclient import TestClient

from trimtab import plant
from trimtab.files.errors import InputError
from trimtab.plant.live.service import service
from trimtab.plant.logs.profile import Profile

STORED = Path(__file__).with_name("stored")


def test_after_a_change_the_update_is_recommended_and_keeps_the_limit_again(kiln, tmp_path):
    before, hotter = (STORED / "model.safetensors").read_bytes(), pl.col("heat") + 3
    result = plant.update(STORED, kiln().run(11, 3000).with_columns(hotter), tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["recommended"] is True
    assert result.comparison.old_error["heat"] == pytest.approx(3, abs=0.1)
    assert result.comparison.new_error["heat"] == pytest.approx(0.3, abs=0.05)
    recent = kiln().run(12, 64).with_columns(hotter)
    # Heat now reaches its limit at a feed of 5.75, where it was 6.5.
    assert plant.advise(tmp_path, recent).heading == pytest.approx({"air": 6, "feed": 5.75}, abs=0.3)
    assert (STORED / "model.safetensors").read_bytes() == before
    with plant.Console(STORED, rehearsal=True) as console:
        client = TestClient(
            service(console, None, "secret"), "http://127.0.0.1:8000", headers={"authorization": "Bearer secret"}
        )
        old = console.submit(recent).advice.heading["feed"]
        assert client.put("/model", content=(tmp_path / "model.safetensors").read_bytes()).is_success
        assert client.get("/state").json()["advice"]["heading"]["feed"] == pytest.approx(5.75, abs=0.3)
        assert client.get("/state").json()["advice"]["heading"]["feed"] != old


def test_an_unchanged_plant_keeps_its_model(kiln):
    result = plant.update(STORED, kiln().run(11, 3000))
    assert (result.recommended, result.verdict) == (False, "gain")


def test_a_log_that_shows_no_effect_recommends_nothing(kiln, tmp_path):
    result = plant.update(STORED, kiln(effect=0).run(11, 3000), tmp_path)
    assert (result.recommended, result.verdict) == (False, "no_gain_shown")
    assert "cannot judge" in result.summary()


def test_the_old_model_is_never_written_over(kiln):
    with pytest.raises(InputError, match="never changed"):
        plant.update(STORED / "model.safetensors", kiln().run(11, 100), STORED / ".." / "stored")


def test_a_hole_remains_only_where_neither_log_has_been():
    def visited(low, high, holes):
        return Profile(centre=[low], spread=[1], low=[low], high=[high], holes=[holes], frozen_after={})

    both = visited(0, 10, [(2, 4), (6, 9)]).widened(visited(3, 7, []))
    assert (both.centre, both.low, both.high, both.holes) == ([0], [0], [10], [[(2, 3), (7, 9)]])
    assert visited(0, 1, []).widened(visited(3, 4, [])).holes == [[(1, 3)]]
