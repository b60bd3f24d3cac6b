"""The `data` settings for a file that comes without any."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING

import numpy as np

from lrexp.data import labels
from lrexp.data.dataset import Dataset, build, format_of, read_content
from lrexp.data.inputs import opened
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError
from lrexp.matrix import Array

if TYPE_CHECKING:
    from lrexp.data.tables.cells import Cells


@dataclass(eq=False)
class Guess:
    spec: DataSpec  # loads the same data set again
    dataset: Dataset
    reasons: dict[str, str]  # by key of the spec, for what was guessed
    _cells: "Cells | None" = field(default=None, repr=False)
    _copy: IO[bytes] | None = field(default=None, repr=False)

    @property
    def date_columns(self) -> list[str]:
        return [column.name for column in getattr(self.dataset.schema, "fields", []) if column.kind == "date"]

    def keeping(self, places: Array, jobs: int) -> Iterator[bytes]:
        """The input with only these fields of a table, or these features of another file. Needs `keep_copy`."""
        from lrexp.data.arff import Arff
        from lrexp.data.libsvm import reader as libsvm

        schema = self.dataset.schema
        if isinstance(schema, TableSchema):
            assert self._cells is not None
            kept = {schema.label, schema.group, schema.time, *schema.id_columns}
            kept |= {schema.fields[place].name for place in places}
            if schema.format != "arff":
                return self._cells.written([name for name in self._cells.names if name in kept])
        if self._copy is None or schema.format == "array":
            raise InputError(f"{self.dataset.name}: only a file or a data frame can be written with fewer features")
        self._copy.seek(0)
        source = Source(self._copy, self.spec.encoding)
        if schema.format != "arff":
            assert not isinstance(schema, TableSchema)
            return libsvm.keeping(source, schema.format, np.sort(schema.ids[places]), jobs)
        file = Arff(source)
        if isinstance(schema, TableSchema):
            return file.keeping([j for j, name in enumerate(file.names) if name in kept])
        return file.keeping(sorted([*schema.ids[places].tolist(), file.label(self.spec)]))


def guess(spec: DataSpec, real_target: bool | None, jobs: int, keep_copy: bool = False, ngrams: int = 1) -> Guess:
    """What `spec` states prevails. `real_target` is found from the labels unless it is given. Reads the input once."""
    copy = tempfile.TemporaryFile() if keep_copy else None  # noqa: SIM115 (a pipe cannot be read again)
    source = opened(spec.train, spec.encoding, copy)
    spec = replace(spec, format=format_of(source, spec))
    content = read_content(source, spec, jobs, as_written=True)
    cells = None
    reasons: dict[str, str] = {}
    if not isinstance(content, tuple):
        from lrexp.data.tables.guessing import guess_roles
        from lrexp.data.tables.training import from_cells

        cells = content
        cells.prepare(cells.names, jobs)
        spec, reasons = guess_roles(cells, spec, real_target)
        content = from_cells(cells, spec, bool(real_target), jobs, ngrams)
    schema, training = content
    if real_target is None:
        is_nominal = cells is not None and schema.label in cells.categorical
        real_target = not is_nominal and spec.positive is None and labels.is_quantity(training.labels)
    dataset = build(source, spec, schema, training, real_target, jobs)
    return Guess(spec, dataset, reasons, cells if keep_copy else None, copy)
