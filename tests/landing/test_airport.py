"""The airport file's rules, through FCFS and `check`, on cases small enough to work out on paper."""

import csv

import pytest
import xlsxwriter

from trimtab import landing
from trimtab.files.errors import InputError
from trimtab.landing.wake import standard_separations

AIRPORT = """
{top}
[columns]
id = "id"
wake = "wake"
target = "eta"
{columns}
[separation_seconds]
H = {{ H = 90, M = 120 }}
M = {{ H = 60, M = 60 }}
[cost_per_minute]
H = {{ early = 60, late = 120 }}
M = {{ early = 30, late = {late} }}
"""
TWO_RUNWAYS = 'runways = ["L", "R"]\n'


@pytest.fixture
def case(write):
    class Case:
        def __init__(self, rows, top="", extra=None, late=60):
            columns = f'{extra} = "extra"' if extra else ""
            self.airport = write("airport.toml", AIRPORT.format(top=top, columns=columns, late=late))
            self.flights = write("flights.csv", "\n".join(["id,wake,eta" + ",extra" * bool(extra), *rows.split()]))

        def solve(self, method="fcfs", out=None):
            return landing.solve(self.flights, out, airport=self.airport, method=method)

        def landings(self):
            return " ".join(f"{row.id},{row.runway},{row.time}" for row in self.solve().schedule)

        def faults(self, rows):
            schedule = write("schedule.csv", "\n".join(["id,runway,time", *rows.split()]))
            return landing.check(self.flights, schedule, airport=self.airport).faults

    return Case


def test_the_gap_depends_on_who_leads(case):
    flights = case("a,M,10:00:00 b,H,10:00:10 c,M,10:00:20")
    assert flights.landings() == "a,1,10:00:00 b,1,10:01:00 c,1,10:03:00"
    assert flights.solve().cost == 2 * 50 + 160
    assert flights.faults("a,1,10:00:00 b,1,10:01:00 c,1,10:02:59") == ["c is 119 s behind b, but needs 120"]


def test_overlapping_closures_push_a_flight_past_both(case):
    top = 'closures = [{ runway = 1, start = "10:00", end = "10:10" }, { runway = 1, start = "10:05", end = "10:20" }]'
    flights = case("a,M,09:59:00 b,M,10:01:00", top)
    assert flights.landings() == "a,1,09:59:00 b,1,10:20:00"
    assert flights.faults("a,1,09:59:00 b,1,10:10:00") == ["b lands while runway 1 is closed"]


def test_a_night_closure_holds_on_every_day(case):
    top = 'closures = [{ runway = 1, start = "23:30", end = "01:00" }]'
    flights = case("a,M,2026-06-01T23:45:00Z b,M,2026-06-03T00:30:00Z", top)
    assert flights.landings() == "a,1,2026-06-02T01:00:00Z b,1,2026-06-03T01:00:00Z"


def test_dependent_runways_keep_their_gap(case):
    rows = "a,H,10:00:00 b,M,10:00:00"
    assert case(rows, TWO_RUNWAYS).landings() == "a,L,10:00:00 b,R,10:00:00"
    flights = case(rows, TWO_RUNWAYS + 'dependent_runways = [{ runways = ["L", "R"], gap = "40s" }]')
    assert flights.landings() == "a,L,10:00:00 b,R,10:00:40"
    assert flights.faults("a,L,10:00:00 b,R,10:00:39") == ["b is 39 s behind a, but needs 40"]


def test_runways_are_limited_by_class_and_by_flight(case):
    flights = case("a,H,10:00:00, b,M,10:00:00,R", TWO_RUNWAYS + 'runway_classes = { L = ["M"] }', "runways")
    assert flights.landings() == "a,R,10:00:00 b,R,10:02:00"
    assert flights.faults("a,L,10:00:00 b,R,10:00:00") == ["a may not use runway L"]


def test_a_fixed_flight_stays_put_and_an_earlier_one_gives_way(case):
    flights = case("a,H,10:00:00, b,M,10:01:00,10:01:00", extra="fixed_time")
    assert flights.landings() == "b,1,10:01:00 a,1,10:02:00"
    assert flights.faults("a,1,10:00:00 b,1,10:02:00") == ["b lands at 10:02:00, outside 10:01:00 to 10:01:00"]


def test_times_without_dates_run_on_past_midnight(case):
    flights = case("a,H,23:59:30 b,M,00:00:10")
    assert flights.landings() == "a,1,23:59:30 b,1,00:01:30"
    assert flights.solve().cost == 80
    assert flights.faults(flights.landings()) == []


def test_delay_costs_are_piecewise(case):
    flights = case("a,H,10:00:00 b,M,10:00:00", 'delay_steps = ["30s", "90s"]', late=[60, 120, 600])
    assert flights.solve().cost == 30 * 1 + 60 * 2 + 30 * 10


def test_wake_codes_are_mapped_and_skipped_rows_are_listed(case):
    rows = "a,Heavy,10:00:00 b,MJ,10:00:00 c,HELI,10:00:00 d,NA,10:00:00 e,M,NA"
    result = case(rows, 'skip_incomplete = true\nwake_codes = { MJ = "M", HELI = "skip" }').solve()
    assert [(row.id, row.delay) for row in result.schedule] == [("a", 0), ("b", 120)]
    assert [(row.id, row.line) for row in result.skipped] == [("c", 4), ("d", 5), ("e", 6)]


def test_check_finds_missing_repeated_and_unknown_flights(case):
    faults = case("a,M,10:00:00 b,M,10:05:00").faults("a,1,10:00:00 a,1,10:05:00 z,1,10:09:00")
    assert faults == ["a lands more than once", "z is not one of the flights", "b does not land"]


def test_a_method_that_breaks_a_rule_gives_way_to_fcfs_and_says_so(case):
    flights = case("a,H,10:00:00 b,M,10:00:01", "max_shift = 0", late=600)
    result = flights.solve("pso")
    assert (result.status, result.method, result.cost) == ("feasible", "fcfs", 1190)
    assert "so this is FCFS" in result.summary()
    assert "a moves 1 places, more than 0" in result.faults


def test_no_schedule_is_written_when_none_keeps_the_rules(case, tmp_path):
    result = case("a,M,10:00:00 b,M,10:00:00", 'max_delay = "30s"').solve("pso", tmp_path / "out")
    assert (result.status, result.cost) == ("unknown", None)
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["report.html", "result.json"]


def test_users_text_stays_text_in_the_csv_and_the_report(case, tmp_path):
    flights, out = case("=1+1,M,10:00:00 <b>bold</b>,M,10:00:10"), tmp_path / "out"
    flights.solve(out=out)
    rows = csv.DictReader((out / "schedule.csv").read_text().splitlines())
    assert [row["id"] for row in rows] == ["'=1+1", "<b>bold</b>"]
    assert "<td>&lt;b&gt;bold&lt;/b&gt;</td>" in (out / "report.html").read_text("utf-8")
    assert landing.check(flights.flights, out / "schedule.csv", airport=flights.airport).valid


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rows": "a,X,10:00:00"}, "line 2: 'X' is not a wake class"),
        ({"top": 'max_dealy = "1h"'}, "Did you mean 'max_delay'"),
        ({"top": "max_delay = 5"}, "not a duration"),
        ({"top": 'closures = [{ runway = "9", start = "10:00", end = "11:00" }]'}, "'9' is not a runway"),
        ({"late": "nan"}, r"cost_per_minute\.M\.late"),
        ({"late": [1, 2]}, "2 rates, but 0 delay_steps need 1"),
        ({"late": [2, 1], "top": 'delay_steps = ["1min"]'}, "falls as the delay grows"),
    ],
)
def test_errors_name_their_cause(case, arguments, cause):
    with pytest.raises(InputError, match=cause):
        case(**{"rows": "a,M,10:00:00"} | arguments).solve()


def test_a_missing_column_is_named(case):
    flights = case("a,M,10:00:00")
    flights.flights.write_text("id,wake,arrival\na,M,10:00:00\n")
    with pytest.raises(InputError, match="'eta'"):
        flights.solve()


def test_miles_become_seconds_at_the_follower_s_speed_with_two_floors():
    icao = standard_separations("icao", {"L": 120, "M": 150, "H": 200}, 0, 60)
    assert (icao["H"]["L"], icao["L"]["M"], icao["L"]["H"]) == (180, 72, 60)
    assert standard_separations("recat-eu", {"F": 120}, 0, 60)["A"]["F"] == 240


def test_a_real_day_passes_its_own_check(shared, tmp_path):
    flights, airport = (shared / "landing/traffic" / name for name in ["heathrow_2017-08-01.csv", "heathrow.toml"])
    result = landing.solve(flights, tmp_path, airport=airport, method="fcfs")
    checked = landing.check(flights, tmp_path / "schedule.csv", airport=airport)
    assert (result.flights, checked.valid, checked.cost) == (656, True, result.cost)


def test_a_workbook_s_error_cell_is_refused_and_not_taken_for_the_class_s_cost(case, tmp_path):
    flights = case("a,M,10:00:00,1", extra="late_cost")
    with xlsxwriter.Workbook(tmp_path / "flights.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(
            [["id", "wake", "eta", "extra"], ["a", "M", "10:00:00", 1.5], ["b", "M", "10:00:10"]]
        ):
            sheet.write_row(place, 0, row)
        sheet.write_formula(2, 3, "=1/0", value="#DIV/0!")
    with pytest.raises(InputError, match="line 3: '#DIV/0!' in 'extra' is not a finite number"):
        landing.solve(tmp_path / "flights.xlsx", airport=flights.airport, method="fcfs")
