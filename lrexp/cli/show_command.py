"""`show`: stored results, without a run."""

from pathlib import Path

import click

from lrexp.cli import options
from lrexp.errors import InputError, quoted, suggestion

_FINDING = "finding"


@click.command()
@click.argument("table", required=False)
@click.argument("folder", required=False)
@click.option("--rows", multiple=True, metavar="KEY", help="Pivot the metric with this key down. Repeatable.")
@click.option("--columns", metavar="KEY", help="Pivot the metric with this key across.")
@options.output_format("table")
@options.results
def show(
    table: str | None, folder: str | None, rows: tuple[str, ...], columns: str | None, format: str, results: str
) -> None:
    """Print a run's finding or one of its tables.

    \b
    TABLE is finding (the default), accuracy, splits, pairs, selected, ranks,
    agreement, coefficients or across. FOLDER is a run's folder; by default the latest.

    \b
    For a paper, with the best in bold and significance marked:
      lrexp show --rows keep --columns selector --format latex
    """
    from lrexp.reporting import paper, summary, terminal, views
    from lrexp.results import formats
    from lrexp.results.result import TABLES
    from lrexp.results.table import Table
    from lrexp.storage import run_files

    names = (_FINDING, *TABLES)
    if table and table not in names:
        if folder or not ("/" in table or Path(table).exists() or Path(results, table).exists()):
            raise InputError(f"there is no table or folder {quoted(table)}; {suggestion(table, names)}")
        table, folder = None, table
    is_pivot = bool(rows or columns)
    if is_pivot and table not in (None, "accuracy"):
        raise InputError(f"--rows and --columns lay out the accuracy table; leave out {quoted(table or '')}")
    if folder and not Path(folder).exists() and Path(results, folder).is_dir():
        folder = str(Path(results, folder))
    result = run_files.read(Path(folder) if folder else run_files.latest(Path(results)))
    if is_pivot:
        options.emit([paper.pivoted(result, rows, columns, format)])
    elif table in (None, _FINDING):
        as_text = {
            "table": terminal.finding_view(result),
            "markdown": summary.bullets(result.finding),
            "latex": "\n\n".join(map(formats.latex_text, result.finding)) + "\n",
        }
        options.emit([as_text.get(format) or formats.render(Table({_FINDING: result.finding}), format)])
    elif len(stored := getattr(result, str(table))):
        options.emit(formats.stream([views.without_blank_columns(stored) if format == "table" else stored], format))
    else:
        present = ", ".join(name for name in TABLES if len(getattr(result, name)))
        raise InputError(f"{result.folder}: this run has no rows of {table}; choose from {present}")
