import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.files import expressions as ex
from trimtab.files.errors import InputError

FUNCTIONS = {"number": float, **ex.ARITHMETIC, **ex.COMPARISONS, "and": ex.many_arguments(lambda a, b: a and b)}
PIECES = [*"+-*/%<>=!(),`.^ \n\0_ex1²", "**", "if", "else", "not", "and", "or", "lambda", "1e999", "f(", "`a b`"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * x", 7),
        ("-x ** 2", -9),
        ("2 ** -1", 0.5),
        ("1 < x <= 3", True),
        ("`1JT\u2013A` / lambda", 5),
        ("温度 \u2013 x \u00d7 2", 94),
        ("x \u2265 3", True),
        ("1_000 +\n .5", 1000.5),
    ],
)
def test_values(text, value):
    values = {"x": 3, "1JT\u2013A": 10, "lambda": 2, "温度": 100}
    assert ex.evaluate(ex.parse(text, "f"), values, FUNCTIONS) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x ^ 2", r"Write \*\* for a power"),
        ("x.real", "not an operator"),
        ("open('f')", "not an operator"),
        ("coal flow / 2", "backticks"),
        ("1e999", "not a finite number"),
        ("-" * 300 + "x", "past the limit of 200"),
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("x+" * 10_001 + "x", "past the limit of 20,000"),
    ],
    ids=range(8),
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        ex.parse(text, "f")


def test_calls_are_checked():
    with pytest.raises(InputError, match="'exec' is not a function"):
        ex.check_calls(ex.parse("exec(x)", "f"), FUNCTIONS, "f")
    with pytest.raises(InputError, match="cannot take 2 arguments"):
        ex.check_calls(ex.parse("f(x, x)", "f"), {"f": ex.one_argument(abs)}, "f")


@settings(max_examples=600)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_tree_or_an_input_error(text):
    try:
        tree = ex.parse(text, "f")
    except InputError:
        return
    assert all(isinstance(node, float | str | ex.Call) for node in ex.walk(tree))
