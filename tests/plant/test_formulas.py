import numpy as np
import pytest
from numpy.testing import assert_array_equal

from trimtab.files.errors import InputError
from trimtab.plant.formulas import Formulas
from trimtab.plant.spec import Spec

COLUMNS = {"u": np.zeros(3), "coal": np.array([6, 8, np.nan]), "1MW": np.array([2.0, 0, 1]), "coal-u": np.ones(3)}


def formulas(objective, **signals):
    actions = {"u": {"min": 0, "max": 1, "max_step": 1}}
    spec = Spec(time="t", period="1s", minimize=objective, actions=actions, signals=signals)
    return Formulas.of(spec, COLUMNS.__contains__, "f")


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        ("`coal` / `1MW`", [3, np.nan, np.nan]),
        ("coal-u", [1, 1, 1]),
        ("coal - u", [6, 8, np.nan]),
        ("coal > 7", [0, 1, np.nan]),
        ("1 if coal > 7 else max(`1MW`, 3)", [3, 1, np.nan]),
    ],
)
def test_values(objective, expected):
    assert_array_equal(formulas(objective).derive(COLUMNS, 3)[objective], expected)


def test_signals_use_each_other_and_only_needed_columns_are_read():
    found = formulas("b", b="a + 1", a="2 * coal", unused="`1MW`")
    assert (found.columns, found.sources("b")) == (["u", "coal"], {"coal"})
    assert_array_equal(found.derive(COLUMNS, 3)["b"], [13, 17, np.nan])


@pytest.mark.parametrize(
    ("objective", "signals", "message"),
    [
        ("a", {"a": "b", "b": "a"}, "circular"),
        ("coal / 1MW", {}, "backticks"),
        ("mean(coal)", {}, "'mean' is not a function"),
    ],
)
def test_refusals(objective, signals, message):
    with pytest.raises(InputError, match=message):
        formulas(objective, **signals)
