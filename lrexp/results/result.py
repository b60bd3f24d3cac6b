"""A finished run: its tables, finding, models and record."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lrexp.errors import counted, printable
from lrexp.fitting.pipeline import Pipeline
from lrexp.results.table import Table, html_text

TABLES = ("accuracy", "splits", "pairs", "selected", "ranks", "agreement", "coefficients", "across")


@dataclass(frozen=True, repr=False)
class Result:
    accuracy: Table
    splits: Table
    pairs: Table
    selected: Table
    ranks: Table
    agreement: Table
    coefficients: Table
    across: Table
    kept: list[list[str]]  # the recommended columns or features, by data set
    record: dict[str, Any]  # the content of run.json
    figure_data: list[dict[str, Any]]  # by data set
    pipelines: list[Pipeline | None] = field(default_factory=list)  # the saved models, by data set
    folder: Path | None = None

    @property
    def finding(self) -> list[str]:
        """Sentences, which start with the data set's name where there are several, and then the verdict across them."""
        datasets = self.record["datasets"]
        prefix = "{}: " if len(datasets) > 1 else ""
        by_data = [prefix.format(data["name"]) + sentence for data in datasets for sentence in data["finding"]]
        return by_data + self.record.get("across", {}).get("finding", [])

    def __repr__(self) -> str:
        headline = self.record.get("across", {}).get("finding") or self.finding
        about = f"{self.record['name']}, {counted(len(self.accuracy), 'model')}"
        return printable(f"<Result of {about}: {' '.join(headline[:1])}>")

    def _repr_html_(self) -> str:
        sentences = "".join(f"<li>{html_text(sentence)}</li>" for sentence in self.finding)
        wanted = [*self.record["keys"], "columns", "features", self.record["metric"], "low", "high", "p", "converged"]
        models = Table({name: self.accuracy[name] for name in wanted if any(self.accuracy.columns.get(name, ()))})
        table = self.across if len(self.across) else models
        return f"<h4>{html_text(self.record['name'])}</h4><ul>{sentences}</ul>{table._repr_html_()}"

    def of_data(self, table: Table, data: int) -> Table:
        """One data set's rows of a table."""
        return table.where({"data": self.record["datasets"][data]["name"]}) if "data" in table.columns else table

    def of_shown_fit(self, table: Table, data: int) -> Table:
        """The rows of ranks or agreement for the all-feature model that views show, over all classes."""
        about = self.record["datasets"][data]
        overall = {"class": about["all_classes"]} if "class" in table.columns else {}
        return table.where({"fit": about["shown_fit"]} | overall)
