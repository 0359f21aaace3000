import json
import re

import numpy as np
import pytest

from trimtab.report.charts import Chart, line
from trimtab.report.page import Grid, Page, Section, shown

MARKUP = "</script><img src=x>{{ 7*7 }}"


def test_users_text_stays_text_everywhere_on_a_page():
    chart = Chart(MARKUP, MARKUP, MARKUP, [line(MARKUP, [MARKUP], [1])])
    section = Section(MARKUP, [MARKUP, Grid([MARKUP], [[MARKUP]]), chart, [chart]])
    html = Page(MARKUP, MARKUP, "good", {MARKUP: MARKUP}, [section], MARKUP).html()
    assert "<img src=x>" not in html
    assert "<h1>&lt;/script&gt;&lt;img src=x&gt;{{ 7*7 }}</h1>" in html
    figure = json.loads(re.search(r'<script type="application/json">(.*?)</script>', html)[1])
    assert figure["data"][0]["name"] == "&lt;/script&gt;&lt;img src=x&gt;{{ 7*7 }}"


def test_a_thinned_line_keeps_its_peaks():
    y = np.zeros(100_003)
    y[[777, -1]] = 5, -3
    trace = line("", np.arange(len(y)), y)
    assert len(trace["y"]) <= 4_000
    assert {(777, 5), (100_002, -3)} <= set(zip(trace["x"], trace["y"], strict=True))


def test_numbers_that_json_cannot_hold_become_gaps():
    assert line("", [0, 1, 2], [np.nan, np.inf, 1])["y"] == [None, None, 1]


def test_a_line_of_one_point_is_visible():
    assert "markers" in line("", [0], [1])["mode"]


@pytest.mark.parametrize(
    ("value", "text"), [(6e7, "60,000,000"), (0.123456, "0.12346"), (-0.0, "0"), (None, "n/a"), (True, "yes")]
)
def test_shown(value, text):
    assert shown(value) == text
