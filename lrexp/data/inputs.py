"""Where data comes from: a file, a folder or memory. Each has a name for messages, a kind and a checksum."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.data.source import Source
from lrexp.data.spec import InMemory, Rows
from lrexp.errors import InputError, counted, note, printable
from lrexp.matrix import Array, Matrix


class Folder:
    """Parquet parts, or text files with a subfolder for each class."""

    def __init__(self, path: str) -> None:
        self.name, self._root = printable(path), Path(path)
        self._digest = hashlib.sha256()
        files = sorted(self._visible_files(), key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
        parts = [file for file in files if file.suffix.lower() in (".parquet", ".parq", ".pq")]
        self.kind = "parts" if parts else "documents"
        self.files = parts or [file for file in files if len(file.parts) > 1] or files
        if not files:
            raise InputError(f"{self.name}: the folder holds no files; check the path")
        if others := [file for file in set(files) - set(self.files) if not file.name.startswith("_")]:
            why = "other than Parquet" if parts else "outside the classes' subfolders"
            note(f"{self.name}: left out {counted(len(others), 'file')} {why}, such as {min(others)}")

    def _visible_files(self) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

        for folder, subfolders, names in os.walk(self._root, onerror=refuse, followlinks=True):
            subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX", "_temporary"))]
            within = Path(folder).relative_to(self._root)
            if "_delta_log" in subfolders:  # its parts include deleted rows
                raise InputError(f"{self.name}: this is a Delta table, which lrexp does not read; save it as Parquet")
            yield from (within / name for name in names if not name.startswith(".") and name != "Thumbs.db")

    @property
    def checksum(self) -> str:
        return self._digest.hexdigest()

    def contents(self) -> Iterator[tuple[Path, bytes]]:
        for file in self.files:
            try:
                content = (self._root / file).read_bytes()
            except OSError as error:
                raise InputError(f"{self.place(file)}: cannot be read: {error.strerror}") from None
            self._digest.update(b"%s\0%d\0%s" % (bytes(file), len(content), content))
            yield file, content

    def place(self, file: Path) -> str:
        return str(self._root / file)


class Memory:
    """A data frame or an array, with or without separate labels."""

    name = "<memory>"

    def __init__(self, data: InMemory) -> None:
        pair: Any = data.value if isinstance(data.value, tuple) and len(data.value) == 2 else (data.value, None)
        self._X, self._y = pair
        self.is_frame = hasattr(self._X, "__arrow_c_stream__") or hasattr(self._X, "columns")
        self.kind = "data frame" if self.is_frame else "array"

    @cached
    def X(self) -> Matrix:
        X: Matrix
        try:
            X = matrix.sparse(self._X).astype(float) if hasattr(self._X, "tocsr") else np.asarray(self._X, float, "C")
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name}: X must hold numbers ({error}); give a data frame for text") from None
        if X.ndim != 2 or not all(X.shape):
            raise InputError(f"{self.name}: X has the shape {X.shape}; give rows by features, and some of each")
        if np.isinf(matrix.stored(X)).any():
            raise InputError(f"{self.name}: X holds an infinite value; mend it")
        if matrix.is_sparse(X):  # a copy, by astype
            X.sum_duplicates()
            X.eliminate_zeros()
        return X

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(matrix.stored(self.X)).any())

    @property
    def is_table(self) -> bool:
        """A labelled array with gaps trains as a table, whose gaps are filled."""
        return self.is_frame or (self.labels is not None and not matrix.is_sparse(self.X) and self.has_gaps)

    @property
    def label_name(self) -> str:
        return str(getattr(self._y, "name", None) or "label")

    @cached
    def labels(self) -> Array | None:
        if self._y is None:
            return None
        y = np.asarray(self._y, object if isinstance(self._y, list | tuple) else None)
        rows = len(self._X) if self.is_frame else self.X.shape[0]
        if y.shape not in ((rows,), (rows, 1)):
            raise InputError(f"{self.name}: y has the shape {y.shape}, but X has {rows:,} rows; give one label a row")
        if y.dtype.kind not in "fiu":
            y = np.array([_label_text(label) for label in y.ravel().tolist()], object)
        try:
            numbers = y.ravel().astype(float)
        except ValueError:
            return y
        if np.isinf(numbers).any():
            raise InputError(f"{self.name}: y holds an infinite value; mend it")
        return numbers

    @cached
    def frame(self) -> Any:
        """As an Arrow table, without separate labels."""
        import pyarrow as pa

        from lrexp.data.tables.arrays import without_views

        if not self.is_frame:
            return pa.table({str(j): column for j, column in enumerate(matrix.dense(self.X).T)})
        try:
            return without_views(pa.table(self._X))
        except (pa.ArrowException, TypeError, ValueError) as error:
            reason = "; ".join(map(str, error.args))[:300]
            raise InputError(f"{self.name}: the data frame cannot be read: {reason}") from None

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256(repr(None if self.labels is None else self.labels.tolist()).encode())
        if self.is_frame:
            from lrexp.data.tables.parquet import written

            digest.update(written(self.frame.combine_chunks(), compression="none", use_dictionary=False))
        else:
            X = self.X
            for part in (np.array(X.shape), *((X.data, X.indices, X.indptr) if matrix.is_sparse(X) else (X,))):
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()

    def rows(self, features: int, dense: bool, need_labels: bool) -> Rows:
        """An array as the rows of a model that knows no gaps."""
        if need_labels and self.labels is None:
            raise InputError(f"{self.name}: there are no labels; give (X, y)")
        if self.X.shape[1] != features:
            raise InputError(f"{self.name}: X has {self.X.shape[1]:,} columns where training had {features:,}")
        if self.has_gaps:
            raise InputError(f"{self.name}: X holds NaN, which needs dense training data with gaps; fill it in")
        return Rows(matrix.dense(self.X) if dense else matrix.sparse(self.X), self.labels)


Input = Source | Folder | Memory


def opened(data: str | InMemory, encoding: str, copy: IO[bytes] | None = None) -> Input:
    if isinstance(data, InMemory):
        return Memory(data)
    return Folder(data) if data != "-" and os.path.isdir(data) else Source(data, encoding, copy)


def _label_text(label: object) -> str | None:
    if isinstance(label, bool | np.bool_):
        return str(label).lower()  # as in a data frame
    text = (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip()
    return None if not text or (not isinstance(label, str) and text in ("None", "nan", "<NA>", "NaT")) else text
