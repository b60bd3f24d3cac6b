"""report.html: one page that holds everything it shows."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from lrexp.errors import printable
from lrexp.reporting import drawing, feature_charts, model_charts, page_tables, sheets, views
from lrexp.reporting.drawing import Chart
from lrexp.reporting.portable import without_folders
from lrexp.reporting.selection_charts import Comparisons, critical_differences
from lrexp.reporting.sheets import Sheet
from lrexp.results.result import Result
from lrexp.storage import run_files
from lrexp.storage.folder import RunFolder

_BYTES, _FIGURE_BYTES = 2_800_000, 1_500_000  # the rest of 3 MB is for the page's own words
_IN_FULL, _WITH_TABLES = 2, 12  # data sets
_FEATURES, _WEIGHTS, _PAIRS = 10_000, 2_000, 500


@dataclass
class _Section:
    title: str
    about: str = ""
    finding: list[str] = field(default_factory=list)
    lead: list[Sheet] = field(default_factory=list)  # before the figures
    charts: Iterable[Chart] = ()
    sheets: list[Sheet] = field(default_factory=list)
    prefix: str = ""  # of its figures' files
    figures: list[dict[str, str]] = field(default_factory=list)


def write_report(folder: Path) -> Path:
    run_files.read_record(folder)  # before the lock leaves a trace beside a folder that is no run's
    with RunFolder(folder.resolve()) as run_folder:
        result = without_folders(run_files.read(folder))
        with drawing.style():
            sections = _sections(result)
            files = _draw(sections)
        files["report.html"] = _page(result, sections).encode(errors="replace")
        run_folder.add({name: lambda file, content=content: file.write(content) for name, content in files.items()})  # type: ignore[misc]
    return folder / "report.html"


def _sections(result: Result) -> list[_Section]:
    datasets, sections = result.record["datasets"], []
    if len(result.across):
        verdict, charts = result.record["across"]["finding"], [critical_differences(result)]
        sections.append(_Section("Across the data sets", "", verdict, sheets.across(result), charts))
    for index, data in enumerate(datasets):
        own = _about_data(result, index)
        if len(datasets) > 1:
            for section in own:
                section.title, section.prefix = f"{data['name']}: {section.title.lower()}", f"{data['name']}-"
            own[0].about = views.data_line(data, result.record["unit"])
        sections += own
    return [*sections, _Section("The models in detail", sheets=sheets.models(result, _PAIRS))]


def _about_data(result: Result, data: int) -> list[_Section]:
    datasets = result.record["datasets"]
    answer = _Section("The answer", finding=datasets[data]["finding"])
    if data >= _WITH_TABLES:
        return [answer]
    is_brief, share = len(datasets) > _IN_FULL, min(len(datasets), _WITH_TABLES)
    answer.lead = sheets.answer(result, data, _WEIGHTS // share)
    comparisons, ranks = Comparisons(result, data).charts(is_brief), sheets.ranks(result, data, _FEATURES // share)
    if is_brief:
        answer.charts, answer.sheets = comparisons, ranks
        for sheet in [*answer.lead, *ranks]:
            sheet.shown = 8
        return [answer]
    answer.charts = [*comparisons, *feature_charts.weights(result, data)]
    last_title = "The predictions" if datasets[data]["classes"] else "The data"
    return [
        answer,
        _Section("The criteria", lead=ranks, charts=feature_charts.scores(result, data)),
        _Section(last_title, lead=sheets.mistakes(result, data), charts=model_charts.charts(result, data)),
    ]


def _draw(sections: list[_Section]) -> dict[str, bytes]:
    """Gives the sections their figures, and returns the figures' files."""
    files, room = dict[str, bytes](), _FIGURE_BYTES
    for section in sections:
        for chart in section.charts:
            name = f"figures/{section.prefix}{chart.name}"
            files |= {f"{name}.{format}": chart.image(format) for format in ("png", "svg")}
            image = base64.b64encode(files[f"{name}.svg"]).decode()
            if len(image) <= room:
                room -= len(image)
                section.figures.append({"title": chart.title, "caption": chart.caption, "image": image})
    return files


def _page(result: Result, sections: list[_Section]) -> str:
    sections = [each for each in sections if each.finding or each.lead or each.figures or each.sheets]
    used = sum(len(figure["image"]) for section in sections for figure in section.figures)
    used += sum(len(sentence.encode(errors="replace")) for sentence in result.finding)
    tables = page_tables.within([sheet for each in sections for sheet in [*each.lead, *each.sheets]], _BYTES - used)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lrexp.reporting", ""), autoescape=True, trim_blocks=True, finalize=_printable
    )
    config = result.record["config"]
    return environment.get_template("report.html").render(
        record=result.record,
        heading=views.heading(result)[1:],
        sections=sections,
        table_of=lambda sheet: tables[id(sheet)],
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None).splitlines(),
    )


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
