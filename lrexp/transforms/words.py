"""From the counts of a text column's terms to its features."""

from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.data.tables.schema import TableSchema
from lrexp.matrix import Array, Matrix


@dataclass
class Words:
    terms: str  # presence, counts or tf-idf
    factors: Array  # for each feature of the table; 0 for a term that is left out
    spans: Array  # (text columns, 2): where each one's features start and end

    @classmethod
    def fit(cls, schema: TableSchema, X: Matrix, ngrams: int, terms: str, min_rows: int) -> "Words":
        spans, factors = schema.spans, np.ones(X.shape[1])
        texts = [place for place, column in enumerate(schema.fields) if column.kind == "text"]
        rows = matrix.column_counts(X) if learns(terms, min_rows) else None
        for place in texts:
            own = slice(spans[place], spans[place + 1])
            if ngrams == 1:
                factors[own] = [" " not in term for term in schema.fields[place].levels]
            if rows is not None:
                factors[own] *= rows[own] >= min_rows
                factors[own] *= np.log((1 + X.shape[0]) / (1 + rows[own])) + 1 if terms == "tf-idf" else 1
        return cls(terms, factors, np.column_stack([spans[texts], spans[1:][texts]]))

    def apply(self, X: Matrix) -> Matrix:
        X = matrix.sparse(X)
        values = X.data.copy()
        for start, end in self.spans:
            own = np.flatnonzero((X.indices >= start) & (X.indices < end)) if end - start < X.shape[1] else slice(None)
            if self.terms == "presence":
                values[own] = 1
            if (self.factors[start:end] != 1).any():
                values[own] *= self.factors[X.indices[own]]
            if self.terms == "tf-idf":  # each text gets length 1
                rows = matrix.entry_rows(X.indptr)[own]
                values[own] = matrix.divided(values[own], np.sqrt(np.bincount(rows, values[own] ** 2))[rows])
        X = matrix.with_values(X, values)
        if not values.all():
            X = X.copy()  # its indices are shared
            X.eliminate_zeros()
        return X


def learns(terms: str | None, min_rows: int | None) -> bool:
    return terms == "tf-idf" or (min_rows or 1) > 1
