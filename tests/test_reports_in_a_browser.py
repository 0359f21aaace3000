"""The reports as their readers use them: searching, on paper and on a phone."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from trimtab import design, landing, plant

AIRPORT = """
skip_incomplete = true
separation = "icao"
columns = { id = "id", wake = "wake", target = "eta" }
cost_per_minute = { H = { early = 0, late = 2 }, M = { early = 0, late = 1 } }
"""


def minutes(count, step=1):
    return [datetime(2026, 1, 5) + timedelta(minutes=step * row) for row in range(count)]


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("day")).joinpath("airport.toml").write_text(AIRPORT)
    rows = {"id": [f"TT{number}" for number in range(701)], "wake": ["H", "M"] * 350 + [""], "eta": minutes(701, 2)}
    landing.solve(pl.DataFrame(rows), folder, airport=folder / "airport.toml", method="fcfs")
    return (folder / "report.html").as_uri()


def test_any_of_700_flights_is_found_sorted_and_marked_and_skipped_ones_head_the_page(day, tab):
    tab.goto(day)
    expect(tab.locator(".verdict")).to_contain_text("1 flight is skipped")
    rows = tab.locator(".marks tbody tr:visible")
    expect(rows).to_have_count(700)
    assert tab.evaluate("window.find('TT698')")
    for _ in range(2):
        tab.locator(".marks th", has_text="Flight").click()
    expect(rows.first).to_contain_text("TT699")
    tab.locator("input:has(+ .scroll .marks)").fill("tt613")
    rows.click()
    expect(tab.locator(".annotation-text")).to_have_text("TT613")


def test_nothing_is_cut_on_a4_or_covered_on_a_phone(day, tab):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(day)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    for chart in tab.locator(".chart:has(.legend)").all():
        legend, plot = (chart.locator(part).bounding_box() for part in (".legend", ".nsewdrag"))
        assert legend["y"] + legend["height"] <= plot["y"] + 1
    # A page holds under 60 rows, so fewer pages would mean that the table is cut.
    assert tab.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") > 700 / 60
    tab.set_viewport_size({"width": 1200, "height": 800})
    tab.emulate_media(media="print")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    widths = "all => all.map(part => part.getBoundingClientRect().width)"
    assert max(tab.eval_on_selector_all("table, .main-svg", widths)) <= 182 / 25.4 * 96


def test_a_design_s_headline_says_that_the_start_breaks_a_limit(tab, tmp_path):
    problem = {"minimize": "a", "variables": {"a": {"min": 0, "max": 9, "start": 1}}, "limits": {"a": {"min": 2}}}
    design.optimize(problem | {"tolerances": {"a": 1}}, tmp_path)
    tab.goto((tmp_path / "report.html").as_uri())
    expect(tab.locator(".verdict.neutral")).to_contain_text("The start design breaks a limit")
    expect(tab.locator(".verdict")).to_contain_text("At worst across the tolerances, the objective goes from 2 to 4")


def test_a_finding_says_when_and_what_to_do_and_its_chart_keeps_the_peak(tab, write, tmp_path):
    u, y = np.random.default_rng(0).normal(size=(2, 20_000))
    y[600:700], y[12_345] = y[599], 7
    spec = write(
        "p.toml", 'time = "t"\nperiod = "1min"\nminimize = "y"\nactions.u = { min = -9, max = 9, max_step = 9 }'
    )
    plant.inspect(pl.DataFrame({"t": minutes(20_000), "u": u, "y": y}), spec, tmp_path / "out")
    tab.goto((tmp_path / "out/report.html").as_uri())
    expect(tab.locator("td", has_text="y is frozen")).to_contain_text(
        "to 2026-01-05 11:39:00. They are left out. Have the"
    )
    assert 7 in tab.eval_on_selector_all(".chart", "all => all.flatMap(c => c.data.flatMap(trace => trace.y))")
