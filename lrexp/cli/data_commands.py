"""`init`, `select` and `predict`, which take a data file. Heavy imports wait inside the commands."""

import json
from dataclasses import replace
from pathlib import Path

import click

from lrexp.cli import options
from lrexp.errors import InputError

_READING_KEYS = ("encoding", "separator", "sheet", "dates", "header")
_label = click.option("--label", metavar="COLUMN", help="A table's column to predict.  [default: the last]")


def _settings(overrides: tuple[str, ...], **by_key: str | None) -> list[str]:
    """Options as --set texts. Quoting keeps YAML from reading anything into a column's name."""
    given = {key.replace("_", "."): value for key, value in by_key.items() if value is not None}
    return [*overrides, *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items())]


@click.command()
@click.argument("data")
@_label
@options.overrides
def init(data: str, label: str | None, overrides: tuple[str, ...]) -> None:
    """Draft a commented config for a data file.

    Save what it prints, and run that: lrexp init data.csv > study.yaml
    """
    from lrexp.config.draft import drafted
    from lrexp.config.draft_text import as_yaml
    from lrexp.experiment.plan import make_plan
    from lrexp.threads import available_cores

    config, draft = drafted(data, _settings(overrides, data_label=label), available_cores())
    make_plan(config, 0, draft.dataset).rehearse()  # a config that would be refused is refused now
    saved_as = Path("/dev/stdout").resolve()
    options.emit([as_yaml(config, draft, str(saved_as.parent) if saved_as.is_file() else None)])


@click.command()
@click.argument("score")
@click.argument("data", default="-")
@click.option("--keep", required=True, metavar="N", help="How many features, or a share such as 10%.")
@_label
@options.overrides
@options.jobs
def select(score: str, data: str, keep: str, label: str | None, overrides: tuple[str, ...], jobs: int | None) -> None:
    """Keep a data file's best features.

    Prints DATA (by default standard input) in its own format, with ids unchanged. SCORE is a
    selector such as chi2 or best-subset, or your own as mine.py:score. A table keeps N whole columns and its label.
    """
    from lrexp import filters
    from lrexp.config import readers
    from lrexp.config.yaml_tree import Node
    from lrexp.threads import available_cores

    if readers.selector(Node(score, "lrexp select"), "score") == "none":
        raise InputError("lrexp select: `none` keeps everything; name a selector such as chi2")
    readers.size(Node(keep, "--keep"), "keep")
    settings = _settings(overrides, data_label=label, selector=score, keep=keep)
    options.emit(filters.select(data, settings, jobs or available_cores()))


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", default="-")
@options.output_format("csv")
@click.option(
    "--set", "overrides", multiple=True, metavar="data.KEY=VALUE", help="The encoding, separator, sheet or dates."
)
@options.jobs
def predict(model: Path, data: str, format: str, overrides: tuple[str, ...], jobs: int | None) -> None:
    """Apply a saved model to new rows.

    MODEL is a run's model.npz, or its folder. Prints a prediction and each class's probability for
    every row of DATA (by default standard input). Where rows have labels, the accuracy goes to
    standard error.
    """
    from lrexp import filters
    from lrexp.config import loading as config
    from lrexp.results import formats
    from lrexp.storage import model_file
    from lrexp.threads import available_cores

    if any(
        setting.partition("=")[0].strip().lower().removeprefix("data.") not in _READING_KEYS for setting in overrides
    ):
        keys = ", ".join(f"data.{key}" for key in _READING_KEYS)
        raise InputError(f"--set: predict takes only {keys}; the model holds all other settings")
    spec = replace(config.load({"data": "-"}, overrides).axis("data")[0], train=data)
    pipeline = model_file.load(model)
    scorecard = filters.Scorecard(pipeline.classes)
    predictions = filters.predict(pipeline, spec, scorecard, jobs or available_cores())
    options.emit(formats.stream(predictions, format))
    if scorecard.rows:
        click.echo(scorecard, err=True)
