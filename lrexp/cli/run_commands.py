"""`run`, `compare` and `report`. Heavy imports wait inside the commands, so that --help is instant."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from lrexp.cli import options
from lrexp.errors import InputError, counted, printable

if TYPE_CHECKING:
    from lrexp.experiment.plan import Plan
    from lrexp.results.result import Result
    from lrexp.results.table import Table


def _running(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--dry-run", is_flag=True, help="Check the config and data, and list the models without fitting."),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster."),
        options.jobs,
        options.results,
        options.output_format("table"),
        options.overrides,
    ):
        command = option(command)
    return command


@click.command()
@click.argument("configs", nargs=-1, required=True, metavar="CONFIG...")
@_running
def run(configs: tuple[str, ...], overrides: tuple[str, ...], format: str, dry_run: bool, **where: Any) -> None:
    """Fit and compare every model of a config.

    Prints an overview and the finding, and writes RESULTS/<name>/.
    """
    from lrexp import api
    from lrexp.config import grid
    from lrexp.config import loading as config
    from lrexp.experiment.plan import plans_of
    from lrexp.reporting import terminal
    from lrexp.results import formats
    from lrexp.results.table import Table

    loaded = [config.load(path, overrides) for path in configs]
    files: dict[str, Any] = {}
    for each in loaded:
        grid.check(each)
        if files.setdefault(each.name, each.file) != each.file:
            raise InputError(f"{each.file}: {files[each.name]} has the same name, {each.name}; set another `name`")
    tables = []
    for index, each in enumerate(loaded):
        plans = plans_of(each, where["jobs"])
        result = None if dry_run else api.execute(plans, **where)
        table = result.accuracy if result else _arms(plans)
        if format == "table":
            with suppress(BrokenPipeError):  # a reader that has had enough must not cost the later configs their runs
                options.emit(
                    ["\n" if index else "", terminal.run_view(result) if result else formats.render(table, format)]
                )
        tables.append(Table(({"name": [each.name] * len(table)} if len(loaded) > 1 else {}) | table.columns))
        _say_where(result)
    if format != "table":
        options.emit(formats.stream([Table.stacked(tables)], format))


@click.command()
@click.argument("a")
@click.argument("b")
@click.argument("source", required=False)
@click.option(
    "--top", type=click.IntRange(0), default=10, metavar="N", show_default=True, help="Features to show; 0 is all."
)
@_running
def compare(
    a: str, b: str, source: str | None, top: int, overrides: tuple[str, ...], format: str, dry_run: bool, **where: Any
) -> None:
    """Rank features by two scores, and select by each.

    \b
    A and B are any two of: chi2, chi2-pearson, chi2-mass, chi2-counts, weights,
    weight-threshold, centered-weight, scaled-weight, mutual-information, f-test,
    bns, odds-ratio, document-frequency, mrmr, random, best-subset, l1, rfe,
    forward, backward, or your own as mine.py:score.

    SOURCE is a config or a data file. Without it, the config of the latest run serves, or else
    configs/lrone.yaml. Writes RESULTS/<name>.A-vs-B/.
    """
    from lrexp import api
    from lrexp.reporting import terminal
    from lrexp.results import formats

    plans = api.plan_comparison(a, b, source, overrides, where["results"], where["jobs"])
    if dry_run:
        return options.emit(formats.stream([_arms(plans)], format))
    result = api.execute(plans, **where)
    options.emit([terminal.compare_view(result, top)] if format == "table" else formats.stream([result.ranks], format))
    _say_where(result)


@click.command()
@click.argument("folder", required=False)
@options.results
def report(folder: str | None, results: str) -> None:
    """Write a run's report.html and its figures.

    FOLDER is a run's folder; by default the latest. Prints the page's path.
    """
    from lrexp import api

    options.emit([f"{api.report(folder, results=results)}\n"])


def _arms(plans: "Iterator[Plan]") -> "Table":
    from lrexp.config.loading import ALWAYS_SHOWN
    from lrexp.results.table import Table

    rows, fits = [], 0
    for plan in plans:
        plan.rehearse()
        rows += [plan.cells(entry.shown) for entry in plan.entries]
        fits += len(plan.splitter.splits()) * len(plan.entries)
    click.echo(f"{plan.config.name}: {counted(len(rows), 'arm')}, {counted(fits, 'evaluation')}", err=True)
    table = Table.from_rows(rows)
    return table.without([key for key in table.columns if key not in ALWAYS_SHOWN and set(table[key]) == {None}])


def _say_where(result: "Result | None") -> None:
    if result:
        with suppress(BrokenPipeError):
            click.echo(printable(f"wrote {result.folder}"), err=True)
