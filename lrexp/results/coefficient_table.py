"""coefficients.csv: the saved model."""

from typing import Any

import numpy as np

from lrexp.evaluation.statistics import Z
from lrexp.fitting.coefficients import Coefficients
from lrexp.results.table import Table

COLUMNS = ("column", "feature", "weight", "std_error", "odds_ratio", "low", "high", "reference", "if_missing")


def coefficient_table(found: Coefficients | None, classes: list[str]) -> Table:
    """With two classes, low and high are of the odds ratio."""
    if found is None:
        return Table.from_rows([], COLUMNS)
    reach = Z
    if found.degrees < 1e6 and not np.isnan(found.errors).all():
        from scipy.special import stdtrit

        reach = stdtrit(found.degrees, 0.975)
    parts = []
    for k, (weights, errors) in enumerate(zip(found.weights.T, found.errors.T)):
        ratios = np.array([np.full(len(weights), np.nan), weights - reach * errors, weights + reach * errors])
        if len(classes) == 2:
            ratios = np.exp(np.vstack([weights, ratios[1:]]).clip(-700, 700))
            ratios[:, 0] = np.nan
        cells: list[Any] = [found.columns, found.features, weights, errors, *ratios, found.references, found.if_missing]
        columns = dict(zip(COLUMNS[:2], cells)) | ({"class": [classes[k]] * len(weights)} if len(classes) > 2 else {})
        parts.append(Table(columns | dict(zip(COLUMNS, cells))))
    return Table.stacked(parts)
