"""A fitted pipeline, from a file's columns to predictions, and its file."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lrexp import records
from lrexp.data.dataset import Schema
from lrexp.data.libsvm.reader import IdSchema
from lrexp.data.tables.schema import Field, TableSchema
from lrexp.errors import InputError
from lrexp.matrix import Array, Matrix
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.transforms.imputation import Imputer
from lrexp.transforms.preparation import Preparation, Step

# Stored models name the classes in STORED and their fields. Changing one needs a new version and a migration.
FORMAT_VERSION = 1


@dataclass
class Predictor:
    """A model, the prepared features that it reads, and its decision rule."""

    model: Model
    columns: Array
    decision: Array | None  # from `decision_matrix`

    def predict(self, X: Matrix) -> tuple[Array, Array | None]:
        """Class numbers and probabilities, or real predictions and None."""
        Z = self.model.scores(X, self.columns)
        expected = self.model.expected(Z)
        if self.model.priors is None:
            return expected[:, 0], None
        if self.decision is None:
            return self.model.likeliest(Z, expected), expected
        return (expected @ self.decision).argmin(axis=1), expected


@dataclass
class Pipeline:
    schema: Schema
    classes: list[str]
    preparation: Preparation
    predictor: Predictor

    def predict(self, X: Matrix) -> tuple[Array, Array | None]:
        return self.predictor.predict(self.preparation.apply(self.schema, X))

    def save(self, file: BinaryIO) -> None:
        records.save(file, self, FORMAT_VERSION)

    @staticmethod
    def load(path: Path) -> "Pipeline":
        try:
            version = records.format_version(path)
            pipeline = records.load(path, STORED) if version <= FORMAT_VERSION else None
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path}: this is not a whole lrexp model; give the model.npz of a run") from None
        if pipeline is None:
            raise InputError(f"{path}: the model has format {version}, from a later lrexp; upgrade lrexp")
        return pipeline


STORED = (Pipeline, Predictor, Model, KernelMap, Preparation, Step, Imputer, IdSchema, TableSchema, Field)
