"""Options and printing that several commands share."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

FORMATS = ("table", "csv", "tsv", "json", "markdown", "latex")

overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Set a config key, such as 'C=[0.1, 1]'. Repeatable."
)
results = click.option("--results", default="results", show_default=True, metavar="DIR", help="Where run folders go.")
jobs = click.option("--jobs", type=click.IntRange(1, 4096), metavar="N", help="Cores to use.  [default: all cores]")


def output_format(default: str) -> Callable[[Any], Any]:
    formats = click.Choice(FORMATS, case_sensitive=False)
    return click.option("--format", type=formats, default=default, show_default=True, help="How to print the table.")


def emit(parts: Iterable[str | bytes]) -> None:
    """To standard output, always as UTF-8."""
    for part in parts:
        sys.stdout.buffer.write(part if isinstance(part, bytes) else part.encode(errors="replace"))
        sys.stdout.buffer.flush()
