from datetime import datetime, timedelta

import numpy as np
import pytest

from trimtab import landing
from trimtab.files.errors import InputError
from trimtab.landing.demo import arrivals_csv

AIRPORT = """
max_delay = "2h"
freeze = "10min"
{extra}
[columns]
id = "flight"
wake = "wake"
target = "eta"
[separation_seconds]
J = {{ J = 90, H = 120, M = 160, L = 190 }}
H = {{ J = 90, H = 90, M = 120, L = 150 }}
M = {{ J = 60, H = 60, M = 60, L = 120 }}
L = {{ J = 60, H = 60, M = 60, L = 70 }}
[cost_per_minute]
J = {{ early = 50, late = 200 }}
H = {{ early = 50, late = 150 }}
M = {{ early = 20, late = 60 }}
L = {{ early = 5, late = 6 }}
"""


def at(minutes):
    return (datetime(2026, 6, 1, 23, 30) + timedelta(minutes=minutes)).isoformat()


def times(plan):
    return {landing.id: landing.time for landing in plan}


def light_then_heavy(write, now, extra=""):
    """The heavy is due ten seconds after the light. Putting it first saves 125 and costs the light 16."""
    sequencer = landing.Sequencer(write("airport.toml", AIRPORT.format(extra=extra)))
    sequencer.update({"flight": "light", "wake": "L", "eta": at(30)})
    sequencer.plan(at(0))
    sequencer.update({"flight": "heavy", "wake": "H", "eta": at(30 + 1 / 6)})
    return sequencer, times(sequencer.plan(at(now)))


def test_a_flight_moves_when_it_pays(write):
    sequencer, plan = light_then_heavy(write, 5, "move_cost = 100")
    assert plan == {"heavy": at(30 + 1 / 6), "light": at(32 + 2 / 3)}
    assert sequencer.time_changes == 1


@pytest.mark.parametrize(("now", "extra"), [(5, "move_cost = 120"), (21, "move_cost = 0")])
def test_a_flight_stays_put_when_moving_does_not_pay_or_it_is_frozen(write, now, extra):
    sequencer, plan = light_then_heavy(write, now, extra)
    assert plan == {"light": at(30), "heavy": at(31)}
    assert sequencer.time_changes == 0


def test_diversions_and_go_arounds(write):
    sequencer, _ = light_then_heavy(write, 21)
    sequencer.go_around("light", at(42))
    assert times(sequencer.plan(at(30))) == {"heavy": at(31), "light": at(42)}
    sequencer.divert("heavy")
    assert times(sequencer.plan(at(30.5))) == {"light": at(42)}
    with pytest.raises(InputError, match="no flight 'heavy'"):
        sequencer.divert("heavy")
    with pytest.raises(InputError, match="not a wake class"):
        sequencer.update({"flight": "other", "wake": "Z", "eta": at(50)})
    assert times(sequencer.plan(at(31))) == {"light": at(42)}


def test_an_events_file_is_followed(write):
    flights = write("flights.csv", f"flight,wake,eta\nA,M,{at(30)}\nB,M,{at(35)}\nC,M,{at(40)}\nD,M,{at(60)}\n")
    lines = [f"{at(10)},B,divert,", f"{at(12)},C,Estimate,{at(45)}", f"{at(30)},A,go-around,{at(45)}"]
    events = write("events.csv", "\n".join(["time,id,event,target", *lines]))
    result = landing.replay(flights, write("airport.toml", AIRPORT.format(extra="")), events=events)
    assert times(result.schedule) == {"C": at(45), "A": at(46), "D": at(60)}
    assert (result.cost, result.diversions, result.go_arounds, result.time_changes) == (60, 1, 1, 1)


def test_a_simulated_day_is_cheaper_and_steadier_than_fcfs(write, tmp_path):
    flights = write("flights.csv", arrivals_csv(np.random.default_rng(0), 120, 40).decode())
    airport = write("airport.toml", AIRPORT.format(extra='max_advance = "1min"'))
    result = landing.replay(flights, airport, tmp_path / "out", seed=1)
    assert result.flights + result.diversions == 120
    assert result.cost < 0.8 * result.fcfs_cost
    assert result.time_changes < result.fcfs_time_changes
    assert result.schedule == landing.replay(flights, airport, seed=1).schedule
    assert "Beside FCFS" in (tmp_path / "out/report.html").read_text("utf-8")
