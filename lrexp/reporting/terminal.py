"""What `run`, `compare` and `show` print for people."""

import shutil
import textwrap

from lrexp.errors import counted, printable
from lrexp.reporting import feature_views, views
from lrexp.reporting.overview import overview
from lrexp.results.formats import render
from lrexp.results.result import Result
from lrexp.results.table import Table

_SELECTORS, _MEAN_RANKS = 7, 8


def paragraphs(texts: list[str], bullet: str = "") -> str:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 110)
    wrap = textwrap.TextWrapper(width, bullet, " " * len(bullet), break_on_hyphens=False, break_long_words=False)
    return "".join(wrap.fill(printable(text)) + "\n" for text in texts if text)


def _explained(table: Table, caption: str) -> str:
    return render(table, "table") + paragraphs([caption])


def _screen(result: Result, sections: list[str]) -> str:
    return "\n".join(filter(None, [paragraphs(views.heading(result)), *sections]))


def _across(result: Result) -> list[str]:
    if not len(result.across):  # there was one setting, or none converged everywhere
        return [_explained(*overview(result)), paragraphs(result.finding, "- ")]
    ranks = views.mean_ranks(result)
    caption = "Rank 1 is the best on a data set. Wins, ties, losses and p are against the first line."
    if len(ranks) > _MEAN_RANKS:
        caption += f" These are the best {_MEAN_RANKS} of {len(ranks):,}; `lrexp show across` has all."
    if unconverged := result.accuracy["converged"].count("no"):
        caption += f" Left out: the settings of {counted(unconverged, 'model')} that did not converge."
    return [
        _explained(*views.data_by_selector(result, _SELECTORS)),
        _explained(ranks.take(range(min(len(ranks), _MEAN_RANKS))), caption),
        paragraphs(result.record["across"]["finding"], "- "),
    ]


def run_view(result: Result) -> str:
    """The finding comes last, where it stays on the screen."""
    if len(result.record["datasets"]) > 1:
        return _screen(result, _across(result))
    return _screen(result, [_explained(*overview(result)), paragraphs(result.finding, "- ")])


def finding_view(result: Result) -> str:
    return _screen(result, [paragraphs(result.finding, "- ")])


def compare_view(result: Result, top: int) -> str:
    agreement = feature_views.agreement(result)
    by_setting = ""
    if len(agreement) and "Spearman" not in agreement.columns:  # for one model, the finding says it
        title = "Agreement of the ranks (Spearman; 1 is the same order):\n"
        by_setting = title + _explained(agreement, " ".join(views.about_marks(agreement.columns.get("", []))))
    if len(result.record["datasets"]) > 1:
        return _screen(result, [by_setting, *_across(result)])
    first, *rest = result.finding
    lead = [first, *(sentence for sentence in rest if "criterion" in sentence.lower() or "|w|" in sentence)]
    ranks, total = feature_views.ranks(result, 0, top)
    fit = feature_views.about_fit(result, 0)
    title = f"Ranks for {fit}" if fit else "Ranks"
    if len(ranks) < total:
        title += f", the top {len(ranks)} of {counted(total, result.record['unit'])} (see --top)"
    sections = [paragraphs(lead, "- "), paragraphs([f"{title}:"]) + render(ranks, "table"), by_setting]
    answer = paragraphs([sentence for sentence in rest if sentence not in lead], "- ")
    return _screen(result, [*sections, _explained(*overview(result, fold=True)), answer])
