"""Charts in one theme, as the JSON that Plotly's script draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np

COLOURS = ["#1f6fb2", "#e08a1e", "#2a9d78", "#8561b5", "#b5517d", "#6b7a2a"]
BASELINE = "#8a94a0"
ALERT = "#c0392b"
_MOST_POINTS = 4_000
_FEW_POINTS = 12
_TICKS = {"exponentformat": "e", "minexponent": 5, "ticklabelstandoff": 4}
LOG_AXIS = {"type": "log", "tickformat": ",~g", "nticks": 5}
"""Without a format, Plotly writes 20 on a log axis as a small 2."""

Trace = dict[str, Any]


def plain(text: object) -> str:
    """Plotly reads tags in its labels, so users' text is escaped."""
    return escape(str(text), quote=False)


def listed(values: Any) -> list[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "f":
        return [float(f"{value:.8g}") if abs(value) < np.inf else None for value in array.tolist()]
    return array.tolist() if array.dtype.kind in "iub" else [None if v is None else plain(v) for v in array]


@dataclass(frozen=True)
class Chart:
    title: str
    x: str
    y: str
    traces: Sequence[Trace]
    limits: Iterable[float] = ()
    layout: Mapping[str, Any] = field(default_factory=dict)

    def figure(self) -> dict[str, Any]:
        layout: dict[str, Any] = {
            "height": 300,
            "margin": {"l": 60, "r": 15, "t": 30, "b": 45},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#22303c"},
            "colorway": COLOURS,
            "showlegend": len(self.traces) > 1,
            "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
            "shapes": [
                {
                    "type": "line",
                    "xref": "paper",
                    "x0": 0,
                    "x1": 1,
                    "y0": y,
                    "y1": y,
                    "line": {"color": ALERT, "dash": "dash", "width": 1.2},
                }
                for y in self.limits
            ],
            **self.layout,
        }
        for axis, title in [("xaxis", self.x), ("yaxis", self.y)]:
            theme = {"title": {"text": plain(title)}, "gridcolor": "#e8ecf0", "zeroline": False, "automargin": True}
            layout[axis] = theme | _TICKS | layout.get(axis, {})
        return {"data": list(self.traces), "layout": layout}


def extremes(values: np.ndarray, most: int) -> np.ndarray:
    """The places of at most `most` values: the highest and the lowest of each stretch, so that no peak is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-2 * len(values) // most)
    stretches = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    places = [np.nan_to_num(sign * stretches, nan=-np.inf).argmax(axis=1) for sign in (1, -1)]
    return np.unique(np.minimum(np.stack(places) + width * np.arange(len(stretches)), len(values) - 1))


def line(name: str, x: Any, y: Any, colour: str | None = None) -> Trace:
    kept = extremes(y := np.asarray(y, float), _MOST_POINTS)
    x, y = np.asarray(x)[kept], y[kept]
    style = {"width": 1.6} | ({"color": colour} if colour else {})
    mode = "lines" if len(y) > _FEW_POINTS else "lines+markers"
    return {"type": "scatter", "mode": mode, "name": plain(name), "x": listed(x), "y": listed(y), "line": style}


def band(name: str, x: Any, low: Any, high: Any) -> Trace:
    outline = {"x": listed(np.r_[x, x[::-1]]), "y": listed(np.r_[low, high[::-1]])}
    style = {"fill": "toself", "fillcolor": "rgba(31,111,178,0.15)", "line": {"width": 0}, "hoverinfo": "skip"}
    return {"type": "scatter", "mode": "lines", "name": plain(name), **outline, **style}


def bars(name: str, x: Any, y: Any, colour: str | None = None) -> Trace:
    return {
        "type": "bar",
        "name": plain(name),
        "x": listed(x),
        "y": listed(y),
        "marker": {"color": colour} if colour else {},
    }


def training_curves(history: Sequence[Mapping[str, float]], x: str, titles: Mapping[str, str]) -> list[Chart]:
    """One chart for each metric in `titles`, against the metric `x`."""
    charts = []
    for metric, title in titles.items():
        if rows := [row for row in history if metric in row]:
            trace = line(title, [row[x] for row in rows], [row[metric] for row in rows])
            scale = {"yaxis": LOG_AXIS} if metric.endswith("loss") else {}
            charts.append(Chart(title, x, "", [trace], layout=scale))
    return charts
