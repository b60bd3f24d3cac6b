"""The tables of summary.md and the report, each with its title and what it shows."""

from dataclasses import dataclass

from lrexp.reporting import feature_views, views
from lrexp.results.result import Result
from lrexp.results.table import Table

_CLASSES_ACROSS, _SELECTORS, _WHOLE_MODEL = 10, 10, 80


@dataclass
class Sheet:
    title: str
    caption: str
    table: Table
    total: int = 0  # rows, if the table holds only the first
    shown: int = 30  # rows that are seen before any search

    def __post_init__(self) -> None:
        self.total = max(self.total, len(self.table))
        self.caption = " ".join([self.caption, *views.about_marks(self.table.columns.get("", []))]).strip()


def _filled(*sheets: Sheet) -> list[Sheet]:
    return [sheet for sheet in sheets if len(sheet.table)]


def across(result: Result) -> list[Sheet]:
    if not len(result.across):
        return []
    table, caption = views.data_by_selector(result, _SELECTORS)
    about_ranks = "Rank 1 is the best on a data set. Wins, ties, losses and p are against the best mean rank."
    if "no" in result.accuracy["converged"]:
        about_ranks += " Settings that did not converge on every data set are left out."
    return [
        Sheet("By data set", caption, table, shown=len(table)),
        Sheet("Mean ranks", about_ranks, views.mean_ranks(result)),
    ]


def answer(result: Result, data: int, most: int) -> list[Sheet]:
    """The saved model. Many classes take several tables, so that each fits a sheet of paper."""
    table, total = feature_views.saved_model(result, data, most)
    model, names = result.record["datasets"][data]["model"], list(table.columns)
    if not len(table):
        return []
    title = "The saved model" if result.coefficients.columns else "Weights"
    title += ", which is not recommended" if model["recommended"] is False else ""
    captions = {
        "feature": feature_views.about_weights(result, data),
        "against": "A category is set against the one named beside it.",
        "95% interval": "Intervals take the selection as given.",
        "chosen in": "“Chosen in” is the share of the splits that also chose it.",
    }
    classes = [name for name in names if name.startswith("class ")]
    if "weight" not in names and not classes:
        captions["feature"] = captions["column"] = "This kind of model has no weights."
    caption = " ".join(text for name, text in captions.items() if name in names)
    if any(name.endswith("=?") for name in table[names[0]]):
        caption += " “=?” marks the rows that lack a value."
    groups = [classes[start : start + _CLASSES_ACROSS] for start in range(0, len(classes), _CLASSES_ACROSS)] or [[]]
    parts = [table.without([name for name in classes if name not in group]) for group in groups]
    shown = total if total <= _WHOLE_MODEL else 30
    more = [Sheet("More classes", "", part, total, shown) for part in parts[1:]]
    return [Sheet(title, caption, parts[0], total, shown), *more]


def mistakes(result: Result, data: int) -> list[Sheet]:
    about = result.record["datasets"][data]
    caption = (
        f"Held-out rows of class {about['positive']} are found or missed; others are false alarms or rightly passed."
    )
    caption += " From the first repeat." if (about["repeats"] or 1) > 1 else ""
    return _filled(Sheet("Precision, recall and counts", caption, views.operating_points(result, data)))


def ranks(result: Result, data: int, most: int) -> list[Sheet]:
    table, total = feature_views.ranks(result, data, most)
    fit = feature_views.about_fit(result, data)
    caption = (
        "On all training rows; rank 1 is the best. Weights here are of the model on all features, after any transform"
    )
    caption += f" ({fit})." if fit else "."
    if any(map(feature_views.is_search, feature_views.scores_of(result))):
        caption += " A search may choose each size anew, so what it keeps need not rank first."
    return _filled(Sheet(f"Ranks of the {result.record['unit']}s", caption, table, total, shown=20))


def models(result: Result, most_pairs: int) -> list[Sheet]:
    about_change = "Change and p set a model against the one numbered beside it." if len(result.accuracy) > 1 else ""
    about_pairs = "The smallest p first; pairs of sizes last."
    return _filled(
        Sheet("Every model", about_change, views.accuracy(result, wide=True), shown=100),
        Sheet("Other metrics", "On held-out rows.", views.metrics(result), shown=20),
        Sheet("Models one setting apart", about_pairs, views.pairs(result, most_pairs), len(result.pairs), shown=15),
        Sheet(
            "Agreement of the ranks", "Spearman's correlation: 1 is the same order.", feature_views.agreement(result)
        ),
    )
