"""Types, departures, spacing, comparisons and live changes, through the public interface."""

import numpy as np
import polars as pl
import pytest

from trimtab import landing
from trimtab.files.errors import InputError
from trimtab.landing.demo import arrivals_csv

AIRPORT = """
columns = { id = "id", target = "eta", type = "type", operation = "op", route = "route", slot = "slot" }
separation_seconds = { H = { H = 90, M = 120 }, M = { H = 60, M = 60 } }
cost_per_minute = { H = { early = 0, late = 600 }, M = { early = 0, late = 60 } }
[departures]
after_arrival = "40s"
before_arrival = "30s"
same_route = "200s"
separation_seconds = { H = { H = 60, M = 100 }, M = { H = 50, M = 50 } }
"""
FOG = '[[spacing]]\nstart = "08:00"\nend = "09:00"\ngap = "150s"\n'


def flights(*rows):
    return pl.DataFrame(
        [[*row.split(), "", ""][:6] for row in rows], ["id", "type", "eta", "op", "route", "slot"], orient="row"
    )


def delays(rows, airport):
    result = landing.solve(rows, airport=airport)
    assert result.status == "optimal"
    return dict(result.frame().select("id", "delay").rows())


def test_a_type_gives_its_class_and_an_unknown_one_is_refused(write):
    rows = flights("AAA1 b77w 08:00:00 arrival", "BBB1 ZZ99 08:00:10 arrival")
    with pytest.raises(InputError, match="line 2: the aircraft type 'ZZ99'"):
        landing.solve(rows, airport=write("a.toml", AIRPORT))
    result = landing.solve(rows, airport=write("a.toml", 'types = { zz99 = "M" }' + AIRPORT))
    assert (result.cost, result.delay_by["airline"]["BBB"].mean_delay, result.delay_by["class"]["H"].cost) == (
        110,
        110,
        0,
    )
    assert result.delay_by["hour"]["08:00"].fcfs_mean_delay == 55


def test_a_slower_type_is_further_behind_under_a_standard(write):
    text = 'separation = "recat-eu"\ncolumns = { id = "id", target = "eta", type = "type", late_cost = "late" }'
    for follower, seconds in [("A320", 4 / 140 + 6 * (1 / 140 - 1 / 150)), ("A319", 4 / 130 + 6 * (1 / 130 - 1 / 150))]:
        rows = flights("A B77W 08:00:00 a", f"B {follower} 08:00:00 a").with_columns(late=pl.Series([99, 1]))
        assert delays(rows, write("a.toml", text))["B"] == np.ceil(3600 * seconds)


def test_routes_and_slots_hold_over_segregated_runways_and_check_sees_each_rule(write, tmp_path):
    head = 'runways = ["L", "R", "C"]\narrival_runways = "L"'
    airport = write("a.toml", head + AIRPORT + 'runways = ["R", "C"]\n' + FOG)
    rows = flights(
        "A1 A320 08:00:00 arr N", "A2 B744 08:00:10 arr N", "D1 A320 08:00:00 dep N", "D2 A320 08:00:05 dep N",
        "D3 A320 08:00:00 dep S 08:20:00",
    )  # fmt: skip
    assert delays(rows, airport) == {"A1": 0, "A2": 140, "D1": 0, "D2": 195, "D3": 900}
    bad = "id,runway,time\nA2,L,08:00:10\nA1,L,08:02:10\nD1,R,08:00:00\nD2,C,08:01:00\nD3,L,08:26:00\n"
    faults = " ".join(landing.check(rows, write("s.csv", bad), airport=airport).faults)
    for fault in [
        "A2 overtakes A1",
        "the spacing then is 150",
        "on one route, but needs 200",
        "D3 may not use runway L",
    ]:
        assert fault in faults
    with pytest.raises(InputError, match=r"cannot keep \[columns\] route"):
        landing.solve(rows, airport=airport, method="pso")


def test_compare_sets_airport_files_side_by_side(write, tmp_path):
    rows, files = (
        flights("A A320 08:00:00 a", "B A320 08:00:00 a"),
        [write("a.toml", AIRPORT), write("fog.toml", AIRPORT + FOG)],
    )
    result = landing.compare(rows, files, tmp_path / "out")
    assert [(each.cost, each.worst_delay, each.movements_an_hour) for each in result.airports] == [
        (60, 60, 2),
        (150, 150, 2),
    ]
    assert "a.toml costs the least" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_stop_by_work_gives_one_schedule_on_any_number_of_cores(tmp_path, monkeypatch):
    (path := tmp_path / "f.csv").write_bytes(arrivals_csv(np.random.default_rng(1), 80, 70))
    airport, found = landing.__path__[0] + "/examples/airport.toml", []
    for cores in (1, 8):
        monkeypatch.setattr("trimtab.search.cores.usable", lambda cores=cores: cores)
        found.append(landing.solve(path, airport=airport, runways=2, effort=2).frame())
    assert found[0].equals(found[1])


def test_live_changes_move_a_frozen_flight_only_when_they_must(write):
    sequencer, day = landing.Sequencer(write("a.toml", AIRPORT)), "2026-06-01T"

    def plan():
        return {row.id: row.time[11:] for row in sequencer.plan(f"{day}07:55:00")}

    for name, eta in [("A", "08:00"), ("B", "08:02"), ("C", "08:30"), ("D", "08:30")]:
        sequencer.update({"id": name, "type": "A320", "eta": f"{day}{eta}:00", "op": "arrival"})
    assert plan() == {"A": "08:00:00", "B": "08:02:00", "C": "08:30:00", "D": "08:31:00"}
    sequencer.update({"id": "A", "eta": f"{day}08:07:00"})
    assert (plan()["A"], sequencer.moved_frozen) == ("08:07:00", ["A"])
    sequencer.close("1", f"{day}08:01:00", f"{day}08:03:00")
    assert (plan()["B"], sequencer.moved_frozen) == ("08:03:00", ["B"])
    sequencer.set_spacing(f"{day}08:20:00", f"{day}09:00:00", "3min")
    sequencer.prioritise("D")
    assert (plan(), sequencer.moved_frozen) == (
        {"A": "08:07:00", "B": "08:03:00", "C": "08:33:00", "D": "08:30:00"},
        [],
    )


def test_a_replay_takes_closures_spacings_and_priorities(write):
    events = "time,id,event,end,gap\n07:58,1,closure,08:05,\n07:40,,spacing,09:00,100s\n07:30,C,priority,,\n"
    rows = flights("A A320 08:00:00 a", "B A320 08:20:00 a", "C A320 08:20:10 a")
    result = landing.replay(rows, write("a.toml", AIRPORT), events=write("e.csv", events))
    assert dict(result.frame().select("id", "time").rows()) == {"A": "08:05:00", "C": "08:20:10", "B": "08:21:50"}
    assert result.moved_frozen == ["A"]
