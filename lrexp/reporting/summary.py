"""summary.md: a run's finding and tables, to read or paste."""

from lrexp.reporting import sheets, views
from lrexp.reporting.overview import overview
from lrexp.reporting.sheets import Sheet
from lrexp.results.formats import markdown_text, render
from lrexp.results.result import Result

_PAIRS, _FEATURES, _WEIGHTS = 30, 20, 50


def summary(result: Result) -> str:
    title, *about = map(markdown_text, views.heading(result))
    datasets = result.record["datasets"]
    sections = [f"# {title}\n", *(line + "\n" for line in about)]
    if len(result.across):
        sections += ["## Across the data sets\n", bullets(result.record["across"]["finding"])]
        sections += map(_section, sheets.across(result))
    for index, data in enumerate(datasets):
        sections += [
            f"## {markdown_text(data['name']) if len(datasets) > 1 else 'Finding'}\n",
            bullets(data["finding"]),
        ]
        sections += map(_section, sheets.answer(result, index, _WEIGHTS))
        if len(datasets) == 1:
            table, caption = overview(result)
            sections += [f"### At a glance\n\n{markdown_text(caption)}\n", render(table, "markdown")]
        sections += map(_section, sheets.ranks(result, index, _FEATURES))
    return "\n".join([*sections, "## Details\n", *map(_section, sheets.models(result, _PAIRS))])


def bullets(sentences: list[str]) -> str:
    return "".join(f"- {markdown_text(sentence)}\n" for sentence in sentences)


def _section(sheet: Sheet) -> str:
    cut = f" The first {len(sheet.table):,} of {sheet.total:,} rows." if len(sheet.table) < sheet.total else ""
    caption = markdown_text(sheet.caption + cut).strip()
    return "\n\n".join(filter(None, [f"### {markdown_text(sheet.title)}", caption, render(sheet.table, "markdown")]))
