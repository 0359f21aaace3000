"""Columns that are exact functions of other columns, and so carry no news of their own."""

from itertools import combinations

import numpy as np

_ROWS = 5_000
_EXACT = 1e-9
"""The share of a column's variance that may be left over."""
_MOST_LOOKUP_COLUMNS = 40


def exact_relations(columns: dict[str, np.ndarray], wanted: list[str]) -> dict[str, str]:
    """For each of `wanted` that is a sum of up to three other columns, or is fixed by up to two, how."""
    names = [name for name, values in columns.items() if np.isnan(values).mean() < 0.2]
    if not names:
        return {}
    table = np.transpose([columns[name] for name in names])
    table = table[~np.isnan(table).any(axis=1)]
    table = table[:: len(table) // _ROWS + 1]
    if len(table) < 30:
        return {}
    varying = {
        name: values
        for name, values in zip(names, table.T, strict=True)
        if np.ptp(values) > 1e-9 * np.abs(values).max()
    }
    found = {name: _linear(name, varying) or _lookup(name, varying) for name in wanted if name in varying}
    return {name: relation for name, relation in found.items() if relation}


def _linear(name: str, columns: dict[str, np.ndarray]) -> str | None:
    """Adds, one at a time, the column that explains most of what is left."""
    others = [other for other in columns if other != name]
    if not others:
        return None
    left, spare = columns[name] - columns[name].mean(), np.transpose([columns[o] - columns[o].mean() for o in others])
    total, sizes, chosen = left @ left, (spare**2).sum(axis=0), []
    for _ in range(3):
        best = int(np.argmax((left @ spare) ** 2 / ((spare**2).sum(axis=0) + 1e-12 * sizes)))
        unit = spare[:, best] / (np.linalg.norm(spare[:, best]) or 1)
        left, spare = left - unit * (unit @ left), spare - np.outer(unit, unit @ spare)
        chosen.append(others[best])
        if left @ left < _EXACT * total:
            *factors, offset = np.linalg.lstsq(
                np.c_[np.transpose([columns[c] for c in chosen]), np.ones(len(left))], columns[name], rcond=None
            )[0]
            terms = [f"{factor:.6g} times {column}" for factor, column in zip(factors, chosen, strict=True)]
            return " plus ".join(terms + [f"{offset:.6g}"] * bool(abs(offset) > 1e-6 * np.abs(columns[name]).max()))
    return None


def _lookup(name: str, columns: dict[str, np.ndarray]) -> str | None:
    """Whenever the other columns repeat their values at distant times, this one does too."""
    codes = {other: np.unique(values, return_inverse=True)[1] for other, values in columns.items()}
    own, count = codes.pop(name), len(columns[name])
    coarse = [other for other, code in codes.items() if code.max() < count / 4][:_MOST_LOOKUP_COLUMNS]
    for others in [*combinations(coarse, 1), *combinations(coarse, 2)]:
        key = codes[others[0]] * count + codes[others[-1]]
        order = np.argsort(key, kind="stable")
        again = (np.diff(key[order]) == 0) & (np.diff(order) > 1)
        if (
            again.sum() > count / 10
            and len(np.unique(own[order][1:][again])) > 5
            and not np.diff(own[order])[again].any()
        ):
            return f"a function of {' and '.join(others)}"
    return None
