"""Features that are known by a number: those of libsvm, 0-1 and sparse ARFF files, and of arrays."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from lrexp.cached import cached
from lrexp.data.inputs import Input, Memory, opened
from lrexp.data.recognise import is_arff
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec, Rows, bounded
from lrexp.errors import InputError
from lrexp.matrix import Array


@dataclass
class IdSchema:
    """Column j holds feature ids[j]."""

    format: str  # libsvm, 0-1, arff or array
    ids: Array
    dense: bool
    given_names: list[str] | None = None
    label: str | None = None  # the attribute that holds it, in ARFF

    @cached
    def names(self) -> list[str]:
        return self.given_names or list(map(str, self.ids.tolist()))

    @property
    def feature_count(self) -> int:
        return len(self.ids)

    def read(
        self, data: DataSpec, need_labels: bool, jobs: int, needed: Collection[int] | None = None
    ) -> Iterator[Rows]:
        """The rows of `data.train` in these features. Any feature may be absent, so `needed` changes nothing."""
        blocks = self.all_rows(opened(data.train, data.encoding), data, need_labels, jobs)
        return bounded(blocks, labelled_only=need_labels)

    def all_rows(self, source: Input, data: DataSpec, need_labels: bool, jobs: int) -> Iterator[Rows]:
        from lrexp.data import arff
        from lrexp.data.libsvm import reader  # both import this module

        if isinstance(source, Memory) and not source.is_frame:
            return iter([source.rows(len(self.ids), self.dense, need_labels)])
        if isinstance(source, Source) and source.kind == "text" and is_arff(source) == (self.format == "arff"):
            return (arff if self.format == "arff" else reader).read_like(self, source, need_labels, jobs)
        found = "other text" if source.kind == "text" else f"a table ({source.kind})"
        raise InputError(
            f"{source.name}: the model was trained on {self.format} data, but this is {found}; "
            "give rows in the form of the training data"
        )
