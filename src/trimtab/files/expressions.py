"""Expressions with Python's operators, parsed into a tree. Nothing is ever executed; each job supplies functions."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from inspect import signature
from typing import Any

from trimtab.files import limits
from trimtab.files.errors import InputError, suggest


@dataclass(frozen=True)
class Call:
    """A function or, under its symbol, an operator."""

    function: str
    arguments: tuple["Expression", ...]


Expression = float | str | Call
"""A number, a name or a call."""

Functions = Mapping[str, Callable[..., Any]]

ARITHMETIC: Functions = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "negative": operator.neg,
}
COMPARISONS: Functions = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}

_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Mod: "%",
    ast.FloorDiv: "//",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "negative",
}
_TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`|(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>[^\W\d]\w*)|(?P<stray>[^-+*/%<>=!(),\s])"
)
_TYPESET = {"\u2212": "-", "\u2013": "-", "\u00d7": "*", "\u00f7": "/", "\u2264": "<=", "\u2265": ">="}
"""Operators as a word processor writes them."""
_KEYWORDS = {"and", "or", "not", "if", "else"}


def parse(text: str, place: str) -> Expression:
    """The tree of `text`. Backticks quote any name."""
    limits.check_limit(place, "characters", len(text), limits.EXPRESSION_LENGTH, "Split it into signals.")
    leaves: list[Expression] = []

    def fail(cause: str) -> InputError:
        return InputError(f"{place}: cannot read {text[:80]!r}: {cause}.")

    # Python's parser sees only placeholders, so a name may be a keyword, such as lambda, or hold any character.
    def placeholder(token: re.Match[str]) -> str:
        if token[0] in _TYPESET:
            return _TYPESET[token[0]]
        if token["stray"]:
            remedy = "Write ** for a power" if token[0] == "^" else "Put a name that holds it in `backticks`"
            raise fail(f"{token[0]!r} is not an operator. {remedy}")
        if token[0] in _KEYWORDS:
            return f" {token[0]} "
        if token["number"] and not math.isfinite(number := float(token[0].replace("_", ""))):
            raise fail(f"{token[0]} is not a finite number")
        leaves.append(number if token["number"] else token["quoted"] or token["word"])
        return f" _{len(leaves) - 1} "

    def convert(node: ast.AST, depth: int) -> Expression:
        limits.check_limit(place, "levels of nesting", depth, limits.EXPRESSION_DEPTH, "Split it into signals.")

        def call(function: str, *nodes: ast.AST) -> Call:
            return Call(function, tuple([convert(child, depth + 1) for child in nodes]))

        match node:
            case ast.Name(id=name):
                return leaves[int(name[1:])]
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return convert(operand, depth + 1)
            case ast.UnaryOp(op=op, operand=operand):
                return call(_SYMBOLS[type(op)], operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
                return call(_SYMBOLS[type(op)], left, right)
            case ast.BoolOp(op=op, values=values):
                return call(_SYMBOLS[type(op)], *values)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return call(_SYMBOLS[type(op)], left, right)
            case ast.Compare(left=left, ops=ops, comparators=rights):
                lefts = [left, *rights[:-1]]
                if any(isinstance(inner, ast.Compare) for middle in rights[:-1] for inner in ast.walk(middle)):
                    raise fail("a chain of comparisons holds another comparison. Join them with and")
                return call("and", *(ast.Compare(a, [op], [b]) for a, op, b in zip(lefts, ops, rights, strict=True)))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return call("where", test, body, otherwise)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if isinstance(
                function := leaves[int(name[1:])], str
            ):
                return call(function, *arguments)
        raise fail("only numbers, names, arithmetic, comparisons and function calls are allowed")

    source = " ".join(_TOKEN.sub(placeholder, text).split())
    try:
        tree = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise fail(f"it is nested more than {limits.EXPRESSION_DEPTH} deep. Split it into signals") from None
    except SyntaxError as error:
        raise fail(
            f"{error.msg.split('. ')[0]}. Check the brackets and operators, and put a name that has spaces or "
            "starts with a digit in `backticks`"
        ) from None
    return convert(tree, 0)


def walk(expression: Expression) -> Iterator[Expression]:
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Call):
            waiting += reversed(node.arguments)


def names_in(expression: Expression) -> list[str]:
    return list(dict.fromkeys(node for node in walk(expression) if isinstance(node, str)))


def check_calls(expression: Expression, functions: Functions, place: str) -> None:
    for node in walk(expression):
        if not isinstance(node, Call):
            continue
        if node.function not in functions:
            known = [name for name in functions if name.isidentifier()]
            raise InputError(f"{place}: {node.function!r} is not a function here. {suggest(node.function, known)}")
        try:
            signature(functions[node.function]).bind(*node.arguments)
        except TypeError:
            raise InputError(f"{place}: {node.function} cannot take {len(node.arguments)} arguments.") from None


def evaluate(expression: Expression, values: Mapping[str, Any], functions: Functions) -> Any:
    """`functions["number"]` turns each literal into the job's own kind of value."""
    if isinstance(expression, Call):
        arguments = [evaluate(argument, values, functions) for argument in expression.arguments]
        return functions[expression.function](*arguments)
    return values[expression] if isinstance(expression, str) else functions["number"](expression)


def one_argument(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A library's function, with a signature that `check_calls` can read."""
    return lambda value: function(value)


def many_arguments(pairwise: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda first, second, *others: reduce(pairwise, (second, *others), first)


def in_dependency_order(signals: Mapping[str, Expression], place: str) -> list[str]:
    """The names of `signals`, each after those that it uses."""
    uses = {name: [other for other in names_in(tree) if other in signals] for name, tree in signals.items()}
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise InputError(
            f"{place}: these signals are circular: {' -> '.join(error.args[1])}. Break the loop."
        ) from None
