"""`inspect`."""

from pathlib import Path

from trimtab.files.settings import read_settings
from trimtab.plant.logs.examination import Inspected, examine
from trimtab.plant.logs.prepare import Rows, open_log, prepare
from trimtab.plant.logs.report import inspection_page
from trimtab.plant.spec import Spec
from trimtab.report.result import Output


def inspect(log: Rows, spec: str | Path, out: str | Path | None = None) -> Inspected:
    """Say whether the log can support advice, and count every row and cell that would be dropped."""
    settings, output = read_settings(spec, Spec), Output(out)
    sources = open_log(log, settings)
    prepared = prepare(sources, settings)
    result, _ = examine(prepared, sources)
    output.write(result, lambda: inspection_page(prepared, result))
    return result
