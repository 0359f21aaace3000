"""Rules that hold for a span of time: closures, and wider spacing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.text import match_name
from trimtab.files.times import read_times
from trimtab.landing.airport import Airport, Span
from trimtab.landing.traffic import Traffic


def closures_of(airport: Airport, traffic: Traffic) -> np.ndarray:
    return merged_closures(
        [
            [airport.runways.index(match_name(closure.runway, airport.runways) or ""), *span]
            for number, closure in enumerate(airport.closures, 1)
            for span in _spans(closure, f"closure {number} of the airport file", airport, traffic)
        ]
    )


def spacings_of(airport: Airport, traffic: Traffic) -> np.ndarray:
    return merged_spacings(
        [
            [*span, spacing.gap.total_seconds()]
            for number, spacing in enumerate(airport.spacing, 1)
            for span in _spans(spacing, f"spacing {number} of the airport file", airport, traffic)
        ]
    )


def merged_closures(spans: list[list[float]]) -> np.ndarray:
    """From rows of runway, start and end, as `Traffic` holds them."""
    merged: list[list[float]] = []
    for runway, start, end in sorted(spans):
        if merged and merged[-1][0] == runway and start <= merged[-1][2]:
            merged[-1][2] = max(merged[-1][2], end)
        elif start < end:
            merged.append([runway, start, end])
    return np.array(sorted(merged, key=lambda span: span[1]), float).reshape(-1, 3)


def merged_spacings(spans: list[list[float]]) -> np.ndarray:
    """From rows of start, end and gap, as `Traffic` holds them. Where they overlap, the widest gap holds."""
    pieces = [
        [start - 1, start, end, max((gap for first, last, gap in spans if first <= start < last), default=0)]
        for start, end in pairwise(sorted({time for span in spans for time in span[:2]}))
    ]
    return np.array([piece for piece in pieces if piece[3]], float).reshape(-1, 4)


def from_now_on(traffic: Traffic, now: float) -> Traffic:
    """Without the past of its closures and spacings, which flights that have landed may not have known of."""
    return replace(
        traffic,
        closures=merged_closures([[runway, max(start, now), end] for runway, start, end in traffic.closures]),
        spacings=merged_spacings([[max(start, now + 1), end, gap] for _, start, end, gap in traffic.spacings]),
    )


def _spans(span: Span, what: str, airport: Airport, traffic: Traffic) -> Iterator[tuple[float, float]]:
    """One that is given in clock times holds on every day."""
    ends = read_times(pl.Series("span", [span.start, span.end]), pl.Series([1, 2]), what, airport)
    for day in (
        [0.0] if ends.dated else np.arange(traffic.earliest.min() - 86_400, traffic.latest.max() + 86_400, 43_200)
    ):
        start = traffic.clock.read(ends, np.full(2, day), what)[0]
        end = traffic.clock.read(ends, np.full(2, start + 43_200), what)[1]
        if not start < end:
            raise InputError(f"{what}: {span.start!r} to {span.end!r} is not a span of time. Correct it.")
        yield start, end
