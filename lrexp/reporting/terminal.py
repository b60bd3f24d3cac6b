"""What `run` and `compare` print for people."""

import shutil
import textwrap

from lrexp.errors import counted, printable
from lrexp.reporting import views
from lrexp.results.formats import render
from lrexp.results.result import Result


def _paragraphs(texts: list[str], bullet: str = "") -> str:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 110)
    wrap = textwrap.TextWrapper(width, bullet, " " * len(bullet), break_on_hyphens=False, break_long_words=False)
    return "".join(wrap.fill(printable(text)) + "\n" for text in texts)


def _accuracy_and_finding(result: Result) -> list[str]:
    selectors = set(result.accuracy["selector"])
    baseline = "the same arm with all features" if "none" in selectors and len(selectors) > 1 else "the first arm"
    if by_size := views.accuracy_by_size(result):
        legend = f"Cells are {result.record['metric']}; * differs from {baseline} (adjusted p < 0.05).\n"
        table = render(by_size, "table") + legend
    else:
        first = (
            " (for those, the first)" if list(result.accuracy["selector"]).count("none") > 1 < len(selectors) else ""
        )
        legend = f"delta and p (adjusted) are against {baseline}{first}.\n"
        table = render(views.accuracy(result), "table") + legend * (len(result.accuracy) > 1)
    return [table, _paragraphs(result.finding, "- ")]


def run_view(result: Result) -> str:
    return "\n".join([_paragraphs(views.heading(result)), *_accuracy_and_finding(result)])


def compare_view(result: Result, top: int) -> str:
    sections = [_paragraphs(views.heading(result))]
    for index, data in enumerate(result.record["datasets"]):
        table, features = views.ranks(result, index, top)
        model = views.model_name(result, data["shown_model"])
        title = "Ranks" + (f" for {model}" if model else "")
        if len(table) < features:
            title += f", the top {len(table)} of {counted(features, 'feature')} (see --top)"
        sections.append(_paragraphs([title + ":"]) + render(table, "table"))
    sections.append(
        "Agreement of the ranks (Spearman; 1 is the same order):\n" + render(views.agreement(result), "table")
    )
    return "\n".join([*sections, *_accuracy_and_finding(result)])
