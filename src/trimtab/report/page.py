"""A report: one HTML file that opens offline. Every string given here is shown as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from trimtab.report.charts import Chart


@dataclass(frozen=True)
class Grid:
    """A table. Numbers are rounded and right-aligned."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    searchable: bool = False
    """Whether it has a box to search in, and sorts by any column."""
    marks: bool = False
    """Whether choosing a row marks the chart's point whose `customdata` is that row's number."""


@dataclass(frozen=True)
class Link:
    path: str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Link | Grid | Chart | Sequence[Chart]]
    """Paragraphs, tables, wide charts, and lists of charts that stand side by side."""


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str
    tone: str
    """Either "good", "neutral" or "bad"."""
    figures: dict[str, str]
    sections: Sequence[Section] = field(default_factory=list)
    footnote: str = ""

    def html(self) -> str:
        import jinja2

        environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        environment.filters["shown"] = shown
        environment.tests["a"] = lambda part, kind: type(part).__name__ == kind
        template = environment.from_string((files("trimtab.report") / "page.html").read_text("utf-8"))
        return template.render(page=self, plotly=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"))


def shown(value: object, digits: int = 5) -> str:
    """A number to `digits` significant figures, without an exponent where it is of ordinary size."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and 10 ** (digits - 1) <= abs(value) < 1e12):
        return f"{value:,.0f}"
    return f"{value + 0:,.{digits}g}" if isinstance(value, float) else str(value)
