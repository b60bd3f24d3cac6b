"""report.html: one page that holds everything it shows."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import yaml

from lrexp.errors import printable
from lrexp.reporting import drawing, model_charts, selection_charts, views
from lrexp.results.formats import looks_numeric
from lrexp.results.result import Result
from lrexp.results.table import Table
from lrexp.storage import run_files as store
from lrexp.storage.folder import RunFolder

_DATA_SETS, _ARMS, _PAIRS, _FEATURES, _MODELS = 6, 1_000, 50, 50, 100


def write_report(folder: Path) -> Path:
    store.read_record(folder)
    with RunFolder(folder.resolve()) as run_folder:
        result = store.read(folder)
        files, figures = _figures(result)
        template = jinja2.Environment(loader=jinja2.PackageLoader("lrexp.reporting", ""), autoescape=True)
        files["report.html"] = (
            template.get_template("report.html")
            .render(
                heading=views.heading(result),
                finding=result.finding,
                figures=figures,
                tables=[table for table in _tables(result) if table["rows"]],
                config=yaml.safe_dump(
                    result.record["config"], sort_keys=False, allow_unicode=True, default_flow_style=None
                ),
                record=result.record,
            )
            .encode(errors="replace")
        )
        run_folder.add({name: lambda file, content=content: file.write(content) for name, content in files.items()})  # type: ignore[misc]
    return folder / "report.html"


def _figures(result: Result) -> tuple[dict[str, bytes], list[dict[str, str]]]:
    datasets, figures = result.record["datasets"], []
    files: dict[str, bytes] = {}
    with drawing.style():
        for index, data in enumerate(datasets[:_DATA_SETS]):
            for chart in [*selection_charts.charts(result, index), *model_charts.charts(result, index)]:
                name = f"figures/{data['name']}-{chart.name}" if len(datasets) > 1 else f"figures/{chart.name}"
                files |= {f"{name}.{format}": chart.image(format) for format in ("png", "svg")}
                title = f"{data['name']}: {chart.title}" if len(datasets) > 1 else chart.title
                image = base64.b64encode(files[f"{name}.svg"]).decode()
                figures.append({"title": title, "caption": chart.caption, "image": image})
    return files, figures


def _tables(result: Result) -> list[dict[str, Any]]:
    about_arms = "delta and p (adjusted) compare an arm with the one numbered under “against”."
    tables = [
        _shown("Arms", about_arms, views.accuracy(result, wide=True), "accuracy", _ARMS),
        _shown("All metrics", "", views.metrics(result), "accuracy", _ARMS),
        _shown(
            "Arms that differ in one key",
            "The smallest p first; pairs of sizes last.",
            views.pairs(result, _PAIRS),
            "pairs",
            total=len(result.pairs),
        ),
    ]
    for index, data in enumerate(result.record["datasets"][:_DATA_SETS]):
        table, features = views.ranks(result, index, _FEATURES)
        model = views.model_name(result, data["shown_model"])
        tables.append(_shown("Best features", f"Model: {model}." * bool(model), table, "ranks", total=features))
    about_agreement = "Spearman's correlation: 1 is the same order."
    return [*tables, _shown("Agreement of the ranks", about_agreement, views.agreement(result), "agreement", _MODELS)]


def _shown(
    title: str, caption: str, table: Table, file: str, most: int | None = None, total: int = 0
) -> dict[str, Any]:
    columns = [
        ["" if cell is None else printable(str(cell)) for cell in column[:most]] for column in table.columns.values()
    ]
    rows, total = list(zip(*columns)), max(total, len(table))
    return {
        "title": title,
        "caption": caption + f" {len(rows):,} of {total:,} rows; {file}.csv has all." * (len(rows) < total),
        "headers": list(table.columns),
        "numeric": list(map(looks_numeric, columns)),
        "rows": rows,
    }
