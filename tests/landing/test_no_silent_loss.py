"""Neither the order of the rows, nor their units, nor a guess may change a schedule unseen."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest

from trimtab import landing
from trimtab.files.errors import InputError
from trimtab.landing.wake import standard_separations
from trimtab.search import cores

AIRPORT = """
separation = "icao"
max_advance = "1min"
max_delay = "1h"
columns = {{ id = "{0}", wake = "{1}", target = "{2}" }}
[cost_per_minute]
H = {{ early = 50, late = 130 }}
M = {{ early = 20, late = 55 }}
L = {{ early = 8, late = 20 }}
"""


@pytest.fixture
def files(write):
    def written(rows, top="", names=("id", "wake", "eta")):
        flights = write("flights.csv", "\n".join([",".join(names), *rows]))
        return {"flights": flights, "airport": write("airport.toml", top + AIRPORT.format(*names))}

    return written


def slots(result):
    return [(row.id, row.runway, row.time) for row in result.schedule]


@pytest.mark.parametrize("seed", range(6))
def test_shuffling_rows_and_renaming_columns_change_nothing(files, seed):
    rng = np.random.default_rng(seed)
    minutes = (23 * 60 + 50 + rng.integers(25, size=12)) % 1440  # with ties, and across midnight
    rows = [f"f{i},{rng.choice(list('HML'))},{minute // 60}:{minute % 60:02}" for i, minute in enumerate(minutes)]
    first = landing.solve(**files(rows))
    other = landing.solve(**files(rng.permutation(rows), names=("Flug Nr.", "尾流", "t [UTC]")))
    assert (slots(other), other.cost, other.fcfs_cost) == (slots(first), first.cost, first.fcfs_cost)
    assert np.ptp([row.delay for row in first.schedule]) < 3600


@pytest.mark.parametrize("seed", range(3))
def test_a_change_of_units_changes_no_schedule(write, seed):
    rng = np.random.default_rng(seed)
    target, rates, gaps = rng.integers(20, 90, 10), rng.integers(1, 9, (10, 2)), rng.integers(3, 15, (10, 10))

    def solved(time, cost):
        times = time * np.c_[target, target - 15, target, target + 150]
        table = np.c_[times, cost * rates / time, time * gaps]
        path = write("case.txt", " ".join(map(repr, [10, 0, *table.ravel().tolist()])))
        result = landing.solve(path, prove=True)
        return result.status, result.cost / cost, [row.id for row in result.schedule]

    status, cost, order = solved(1, 1)
    for units in [(1, 1e-7), (1, 3e9), (1e-8, 1), (60, 1e-3)]:
        assert solved(*units) == (status, pytest.approx(cost, rel=1e-9), order)
    assert (status, solved(1 / 3600, 1)[1]) == ("optimal", pytest.approx(cost, rel=1e-6))


def test_groups_of_clock_times_are_refused_until_the_day_is_stated(files):
    rows = ["a,H,05:00", "b,M,13:00", "c,M,21:00", "d,L,05:00:20"]
    with pytest.raises(InputError, match="day_starts"):
        landing.solve(**files(rows))
    result = landing.solve(**files(rows, 'day_starts = "3:00"'), method="fcfs")
    assert slots(result)[:2] == [("a", "1", "05:00:00"), ("d", "1", "05:04:09")]


def test_traffic_all_round_the_clock_needs_its_day_stated(files):
    with pytest.raises(InputError, match="no lull"):
        landing.solve(**files([f"f{i},M,{i // 2}:{i % 2 * 30:02}" for i in range(48)]))


def test_check_holds_landings_apart_on_whichever_day_they_were_put(files, write, monkeypatch):
    monkeypatch.setattr("trimtab.landing.clock.on_one_day", lambda seconds, *_: seconds + np.array([0, 86_400]))
    schedule = write("schedule.csv", "id,runway,time\na,1,05:00:00\nd,1,05:00:20")
    checked = landing.check(schedule=schedule, **files(["a,H,05:00:00", "d,L,05:00:20"]))
    assert checked.faults == ["d is 20 s behind a, but needs 249"]


@pytest.mark.parametrize(
    ("times", "top"),
    [
        ("0905 1410", ""),
        ("0905Z 1410Z", ""),
        ("09.05 14.10", ""),
        ("9h05 14h10", ""),
        ("905 1410", 'time_unit = "hhmm"'),
    ],
)
def test_clock_times_without_a_colon(files, times, top):
    rows = [f"{name},M,{time}" for name, time in zip("ab", times.split(), strict=True)]
    assert slots(landing.solve(**files(rows, top), method="fcfs")) == [("a", "1", "09:05:00"), ("b", "1", "14:10:00")]


@pytest.mark.parametrize("times", ["905 1410", "9.05 14.1", "0.375 0.5901"])
def test_numbers_that_may_be_clock_times_are_refused(files, times):
    with pytest.raises(InputError, match="time_unit"):
        landing.solve(**files([f"{name},M,{time}" for name, time in zip("ab", times.split(), strict=True)]))


def test_a_time_that_the_clock_showed_twice_is_refused(files):
    with pytest.raises(InputError, match="showed twice"):
        landing.solve(**files(["a,M,2026-10-25 02:30", "b,M,2026-10-25 03:30"], 'time_zone = "Europe/Paris"'))


@pytest.mark.parametrize("row", ["c,,10:20", "c,NA,10:20", "c,M,", "c,M,TBD", "c,M,25:61", "c,,", ",,soon", "GABCD,,"])
def test_a_flight_is_left_out_only_if_the_airport_file_says_so(files, write, row):
    rows, schedule = ["a,M,10:00", row, "b,M,10:10"], write("s.csv", "id,runway,time\na,1,10:00\nb,1,10:10")
    for command in (landing.solve, lambda **given: landing.check(schedule=schedule, **given)):
        with pytest.raises(InputError, match=r"line 3: .* skip_incomplete = true"):
            command(**files(rows))
    result = landing.solve(**files(rows, "skip_incomplete = true"), method="fcfs")
    assert (result.flights, [row.line for row in result.skipped]) == (2, [3])


def test_headings_units_and_totals_are_not_flights(files):
    result = landing.solve(**files([",,UTC", "a,M,10:00", "id,wake,eta", "b,M,10:10", "Total: 2,,"]), method="fcfs")
    assert (result.flights, len(result.skipped)) == (2, 3)


@pytest.mark.parametrize("standard", ["icao", "recat-eu"])
def test_the_wake_distance_holds_all_along_the_common_path(standard):
    (heavy, light), miles = ("HL", 6) if standard == "icao" else ("BF", 7)
    seconds = standard_separations(standard, {heavy: 160, light: 100}, 8, 60)[heavy][light]
    before_landing = np.linspace(0, 8 / 160, 50)  # hours, for the leader
    gaps = 100 * (before_landing + seconds / 3600) - 160 * before_landing
    assert gaps.min() == pytest.approx(miles, abs=0.03)
    assert gaps.min() >= miles - 1e-9


def test_highs_works_before_and_after_a_callers_own_solve_with_two_threads(write):
    def own():
        (solver := highspy.Highs()).silent()
        solver.setOptionValue("threads", 2)
        solver.addVar(0, 1)
        return solver.run()

    path = write("case.txt", "2 0  0 10 10 11 1 1 0 9  0 10 10 11 1 1 9 0")
    with ThreadPoolExecutor(1) as caller:
        found = [caller.submit(work).result() for work in (own, lambda: landing.solve(path).status, own)]
    assert found == [highspy.HighsStatus.kOk, "infeasible", highspy.HighsStatus.kOk]


def test_sixteen_workers_find_the_same_cost_as_one(files, monkeypatch):
    rng = np.random.default_rng(0)
    rows = [f"f{i},{rng.choice(list('HML'))},{4 + i // 10}:{rng.integers(12):02}" for i in range(160)]
    costs = []
    for workers in (1, 16):
        monkeypatch.setattr(cores, "usable", lambda workers=workers: workers)
        result = landing.solve(**files(rows), prove=True)
        costs.append((result.status, result.cost))
    assert costs == [("optimal", pytest.approx(costs[0][1]))] * 2


def test_a_damaged_compile_cache_is_replaced(write, tmp_path):
    program = write(
        "loop.py",
        "from trimtab.landing.solver.compiling import compiled, warm_up\n"
        "@compiled\ndef twice(x): return 2 * x\nwarm_up(lambda: print(twice(21)), lambda: None)",
    )
    for _ in range(2):
        assert subprocess.run([sys.executable, program], capture_output=True, text=True).stdout == "42\n"
        (cached,) = tmp_path.glob("__pycache__/*.nbc")
        cached.write_bytes(cached.read_bytes()[:100])
