import csv
import io
import json

import numpy as np
import pytest

from lrexp.results import formats
from lrexp.results.table import Table


@pytest.mark.parametrize("format", ["csv", "tsv", "json"])
def test_arrays_of_numbers_keep_ten_digits_at_any_size(format):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 2_000)) * 10.0 ** rng.integers(-16, 14, (3, 2_000))
    values[0, :9] = [0, -0.0, 1, 100, 1e-300, 9_999_999_999.7, 0.99999999999, np.nan, 1e300]
    values[0, 9:500] = (rng.integers(10**9, 10**10, 491) + 0.5) / 1e7  # ties
    values[1, ::3], values[2] = np.nan, values[2].round()
    table = Table({"a": values[0], "null.0,": values[1], "c": values[2], "text": ["x.0,null"] * 2_000, "e": values[1]})
    text = formats.render(table, format)
    rows = (
        json.loads(text, parse_float=str, parse_int=str)
        if format == "json"
        else csv.DictReader(io.StringIO(text), delimiter=",\t"[format == "tsv"])
    )
    for row, expected in zip(rows, table, strict=True):
        assert row.pop("text") == expected.pop("text")
        spelled = {name: "" if cell is None else f"{cell + 0.0:.10g}" for name, cell in expected.items()}
        assert {name: cell or "" for name, cell in row.items()} == spelled
