import json
import math
import re

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from typer.testing import CliRunner

from trimtab import design
from trimtab.cli import app
from trimtab.design.gym import DesignEnv

# x = sin(w t)/w with w = sqrt(k). Its peak acceleration is w, and a stroke of 0.5 needs w >= 2.
SPRING = """
duration = 3
minimize = "peak(k*x)"
[variables]
k = { min = 1, max = 16, start = 9 }
[states]
x = { rate = "v" }
v = { start = 1, rate = "-k*x" }
[limits]
"peak(x)" = { max = 0.5 }
"""


def test_the_swarm_finds_the_optimum_on_the_limit_and_repeats_with_its_seed(write):
    first, again = (design.optimize(write("p.toml", SPRING), method="pso", simulations=300, seed=3) for _ in range(2))
    assert (first.status, first.start_objective) == ("feasible", pytest.approx(3))
    assert 2 * (1 - 1e-4) <= first.objective < 2.01
    assert first.design == again.design
    assert first.simulations <= 300


def test_ddpg_s_reward_rises_and_its_design_nears_the_optimum(write, tmp_path):
    result = design.optimize(write("p.toml", SPRING), tmp_path / "out", method="ddpg", simulations=170)
    assert 2 * (1 - 1e-4) <= result.objective < 2.05
    assert result.simulations <= 170
    page = (tmp_path / "out/report.html").read_text("utf-8")
    chart = re.search(r'Reward per episode</figcaption>.*?json">(.*?)</script>', page, re.DOTALL)[1]
    rewards = json.loads(chart)["data"][0]["y"]
    assert rewards[-1] > max(rewards[:2])


def test_maximize_goes_the_other_way(write):
    result = design.optimize(write("p.toml", SPRING.replace("minimize", "maximize")), method="pso", simulations=100)
    assert result.objective == pytest.approx(4)


def test_failed_simulations_are_counted_and_never_win(write):
    text = SPRING.replace('"-k*x"', '"-k*x + 1e-9*sqrt(k - 10)"')
    result = design.optimize(write("p.toml", text), method="pso", simulations=100)
    assert (result.status, result.start_objective) == ("feasible", None)
    assert result.objective == pytest.approx(math.sqrt(10), rel=0.02)
    assert sum(result.failures.values()) > 1


def test_limits_that_cannot_be_met_give_the_nearest_design_and_exit_code_3(write, tmp_path):
    path = write("p.toml", SPRING.replace("max = 0.5", "max = 0.1"))
    options = ["--out", str(tmp_path / "out"), "--method", "pso", "--simulations", "100", "--json"]
    run = CliRunner().invoke(app, ["design", "optimize", str(path), *options])
    result = json.loads(run.stdout)
    assert (run.exit_code, result["status"], result["design"]) == (3, "infeasible", {"k": 16})
    assert result == json.loads((tmp_path / "out/result.json").read_text())


@pytest.mark.parametrize(("value", "code", "said"), [("k=4", 0, "objective is 2,"), ("k", 2, "NAME=NUMBER")])
def test_set_on_the_command_line(write, tmp_path, value, code, said):
    arguments = [str(write("p.toml", SPRING)), "--out", str(tmp_path / "out"), "--set", value]
    run = CliRunner().invoke(app, ["design", "simulate", *arguments])
    assert run.exit_code == code
    assert said in run.output


@pytest.mark.parametrize(("limit", "lines"), [("peak(x)", [0.5, -0.5]), ("highest(x)", [0.5]), ("2*peak(x)", [])])
def test_a_chart_draws_a_limit_only_where_it_is_a_level_of_the_signal(write, tmp_path, limit, lines):
    design.simulate(write("p.toml", SPRING.replace('"peak(x)"', f'"{limit}"')), tmp_path / "out")
    charts = re.findall(
        r'</div>\n<script type="application/json">(.*)</script>', (tmp_path / "out/report.html").read_text("utf-8")
    )
    assert [shape["y0"] for shape in json.loads(charts[1])["layout"]["shapes"]] == lines


def test_the_environment_passes_gymnasium_s_checker_and_pays_the_fall_less_the_excess(write):
    env = DesignEnv(write("p.toml", SPRING), steps=2)
    check_env(env, skip_render_check=True)
    env.reset()
    state, reward, _, truncated, info = env.step(np.array([-0.6]))
    assert (state[0], reward, info["design"]["k"]) == pytest.approx((2 / 3, math.log1p(1 / 3), 4), abs=1e-4)
    assert not truncated
    _, reward, terminated, truncated, _ = env.step(np.array([-1]))
    assert (reward, terminated, truncated) == (pytest.approx(-math.log1p(2 - 2 / 3), abs=1e-4), False, True)
