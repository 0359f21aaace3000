"""Whatever a file holds, each reader gives a result or an InputError."""

from contextlib import suppress

import casadi as ca
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.design.problem.definition import Problem
from trimtab.design.problem.scope import Scope
from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.numbers import NumberReader
from trimtab.files.opening import open_tables
from trimtab.files.settings import check_settings, read_settings
from trimtab.files.times import read_times
from trimtab.landing.airport import Airport
from trimtab.landing.flights import read_flights
from trimtab.landing.orlib import read_orlib
from trimtab.plant.logs.drafting import init
from trimtab.plant.logs.examination import examine
from trimtab.plant.logs.prepare import open_log, prepare
from trimtab.plant.spec import Spec

SPEC = Spec(time="a", period="1min", minimize="b", actions={"c": {"min": 0, "max": 9, "max_step": 1}})
AIRPORT = Airport(
    separation="icao", columns={"target": "a", "wake": "b", "late_cost": "c"}, cost_per_minute={}, max_delay="1h"
)
TIMES = ["2025-03-20 10:00:00", "2025-03-20 10:01:00", "2025-10-26 02:30", "1/2/25", "13/2/25 9:00", "10:02", "0", "60"]
TIMES += ["2025-03-20T10:00+99", "2025-03-20T10:02Z", "9999-12-31", "20250320", "1e18", "-5", "13:00 PM", "May 5 5"]
TIMES += ["0800", "2460", "8.30", "0800Z", "8h30", "0001-01-01 00:00:00"]
VALUES = ["1", "2.5", "1,5", "1,234", "-1e308", "1e308", "1e-320", "nan", "M", "H", "", " ", '"', "\0", "$RT_OFF$"]

junk = st.text(max_size=6)
times, values = (st.one_of(*[st.sampled_from(cells)] * 5, junk) for cells in (TIMES, VALUES))
tables = st.builds(
    lambda header, rows, separator: "\n".join(separator.join(row) for row in [header, *rows]),
    st.sampled_from([["a", "b", "c"], ["a", "b", "c"], ["a", "tag", "value"], []]),
    st.lists(st.tuples(times, values | st.sampled_from("bc"), values), max_size=6),
    st.sampled_from(",;\t"),
)
contents = st.one_of(st.binary(max_size=60), st.text().map(str.encode), *[tables.map(str.encode)] * 4)
leaves = st.one_of(junk, st.sampled_from(["1min", "a", "icao"]), st.integers(), st.floats(), st.booleans())
keys = st.sampled_from(["min", "max", "a", "target", "wake", "hold"])
nested = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner), max_leaves=4)


def inspect(path):
    sources = open_log(path, SPEC)
    examine(prepare(sources, SPEC), sources)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


@pytest.mark.parametrize("reader", [init, inspect, lambda path: read_flights(path, AIRPORT)])
@settings(max_examples=120)
@given(contents)
def test_tables(folder, reader, content):
    (path := folder / "file.csv").write_bytes(content)
    with suppress(InputError):
        reader(path)


@settings(max_examples=40)
@given(st.sampled_from([b"PK\3\4", b"PAR1", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"]), st.binary(max_size=60))
def test_binary_tables(folder, mark, content):
    (path := folder / "file").write_bytes(mark + content + mark + b"?")
    with pytest.raises(InputError):
        open_tables(path)


@settings(max_examples=150)
@given(st.lists(times | values | st.text("0123456789-/.: TZ+h,e", max_size=20), min_size=1, max_size=4), st.booleans())
def test_cells(cells, zoned):
    column, lines = pl.Series("x", cells), pl.Series(range(len(cells)))
    with suppress(InputError):
        assert len(NumberReader("f").read([column], lines)["x"].values) == len(cells)
    with suppress(InputError):
        form = TableFormat(time_zone="Europe/Paris" if zoned else None)
        assert len(read_times(column, lines, "f", form).values) == len(cells)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*"()+-*/,<=`. e\n\0", "**", "x", "1", "1e999", "min", " if ", " else ", " not ", " and ", "²", "0x"]
        )
        | st.sampled_from(["(" * 300, "-" * 3000, "x+" * 3000, "9" * 5000]),
        max_size=12,
    ).map("".join)
    | st.text(max_size=20)
)
def test_expressions(text):
    with suppress(InputError):
        Scope("f", {"x": ca.SX.sym("x")}, {}).read(text, "key")


@given(st.text() | st.lists(values, min_size=8, max_size=8).map(lambda words: " ".join(["1", *words])))
def test_or_library(folder, text):
    (path := folder / "file.txt").write_text(text, "utf-8")
    with suppress(InputError):
        read_orlib(path, 1)


@pytest.mark.parametrize("model", [Spec, Airport, Problem])
@settings(max_examples=50)
@given(st.data())
def test_settings(folder, model, data):
    (path := folder / "file.toml").write_bytes(data.draw(contents))
    with suppress(InputError):
        read_settings(path, model)
    with suppress(InputError):
        check_settings("f", data.draw(st.dictionaries(st.sampled_from(list(model.model_fields)), nested)), model)
