"""model.npz: a fitted pipeline under explicit keys, without pickle. docs/architecture.md has the format."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lrexp.data.dataset import Schema
from lrexp.data.ids import IdSchema
from lrexp.data.tables.schema import Field, TableSchema
from lrexp.errors import InputError
from lrexp.fitting.pipeline import Pipeline, Predictor
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.storage import migrations
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation
from lrexp.transforms.steps import Step
from lrexp.transforms.words import Words

# Every later release must open files of this version. A change to the keys needs a new one and a migration.
FORMAT_VERSION = 2


def _keys(*same: str, **renamed: str) -> dict[str, str]:
    return {key: key for key in same} | renamed


# For each kind of record, its stored keys and the attributes that they fill. A renamed attribute keeps its key.
_KEYS: dict[type, dict[str, str]] = {
    IdSchema: _keys("format", "ids", "dense", "label", names="given_names"),
    TableSchema: _keys("format", "label", "file_columns", "id_columns", "group", "time", "dense")
    | _keys("separator", "missing", "missing_by_value", "label_notation"),
    Field: _keys("name", "kind", "levels", "flagged", "gap_level", "has_gaps", "notation"),
    Words: _keys("terms", "factors", "spans"),
    Step: _keys("name", "number", "parameters", features="columns"),
    KernelMap: _keys("name", "gamma", "values", "columns", "starts"),
    Model: _keys("link", "coefficients", "code", trained_shares="priors"),
    Predictor: _keys("decision", "correction", features="columns"),
}


def _stored(record: Any) -> Any:
    return record and {key: getattr(record, attribute) for key, attribute in _KEYS[type(record)].items()}


def _built(kind: type, stored: dict[str, Any] | None, **more: Any) -> Any:
    return stored and kind(**{attribute: stored[key] for key, attribute in _KEYS[kind].items()}, **more)


def save(pipeline: Pipeline, file: BinaryIO) -> None:
    schema, model, arrays = pipeline.schema, pipeline.predictor.model, dict[str, Any]()
    content = {
        "input": _stored(schema),
        "columns": list(map(_stored, schema.fields)) if isinstance(schema, TableSchema) else None,
        "classes": pipeline.classes,
        "medians": pipeline.preparation.medians,
        "words": _stored(pipeline.preparation.words),
        "transforms": list(map(_stored, pipeline.preparation.steps)),
        "kernel": _stored(model.kernel),
        "model": _stored(model) | _stored(pipeline.predictor),
    }

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}

    structure = np.frombuffer(json.dumps(content, default=plain).encode(), np.uint8)
    np.savez(file, format_version=FORMAT_VERSION, structure=structure, allow_pickle=False, **arrays)


def load(path: Path) -> Pipeline:
    """From the file, or from the run folder that holds it."""
    path = path / "model.npz" if path.is_dir() else path
    try:
        with np.load(path) as arrays:
            if (version := int(arrays["format_version"])) > FORMAT_VERSION:
                raise InputError(f"{path}: the model has format {version}, from a later lrexp; upgrade lrexp")
            text = arrays["structure"].tobytes()
            content = json.loads(text, object_hook=lambda keys: arrays[keys["array"]] if "array" in keys else keys)
        return _pipeline(migrations.model_from_1(content) if version == 1 else content)
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except (OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: this is not a whole lrexp model; give the model.npz of a run") from None


def _pipeline(content: dict[str, Any]) -> Pipeline:
    schema: Schema
    if content["columns"] is None:
        schema = _built(IdSchema, content["input"])
    else:
        schema = _built(TableSchema, content["input"], fields=[_built(Field, field) for field in content["columns"]])
    preparation = Preparation(
        content["medians"], _built(Words, content["words"]), [_built(Step, step) for step in content["transforms"]]
    )
    model = _built(Model, content["model"], kernel=_built(KernelMap, content["kernel"]))
    predictor = _built(Predictor, content["model"], model=model)
    # Parts that do not fit must fail here, and not in the middle of a prediction.
    features = Layout.of(schema, preparation.steps).kinds[predictor.columns]
    if model.kernel is None and len(features) + 1 != len(model.coefficients):
        raise ValueError("the weights are not those of the features")
    return Pipeline(schema, content["classes"], preparation, predictor)
