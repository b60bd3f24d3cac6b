"""model.npz: a fitted pipeline under explicit keys, without pickle. docs/architecture.md has the format."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lrexp.data.dataset import Schema
from lrexp.data.libsvm.reader import IdSchema
from lrexp.data.tables.schema import Field, TableSchema
from lrexp.errors import InputError
from lrexp.fitting.pipeline import Pipeline, Predictor
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.storage import migrations
from lrexp.transforms.imputation import Imputer
from lrexp.transforms.preparation import Preparation, Step

# Every later release must open files of this version. A change to the keys needs a new one and a migration.
FORMAT_VERSION = 2

# For each kind of record, its stored keys and the attributes that they fill.
_KEYS: dict[type, dict[str, str]] = {
    IdSchema: {"format": "format", "ids": "ids", "dense": "dense", "names": "given_names"},
    TableSchema: {"label": "label", "file_columns": "file_columns", "dense": "dense", "missing": "missing"},
    Field: {"name": "name", "categories": "categories"},
    Imputer: {"medians": "medians", "markers": "markers", "modes": "modes"},
    Step: {"name": "name", "number": "number", "features": "columns", "parameters": "parameters"},
    KernelMap: {"name": "name", "gamma": "gamma", "values": "values", "columns": "columns", "starts": "starts"},
    Model: {"link": "link", "coefficients": "coefficients", "trained_shares": "priors", "code": "code"},
    Predictor: {"features": "columns", "decision": "decision"},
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
        "gaps": _stored(pipeline.preparation.imputer),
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
    preparation = Preparation(_built(Imputer, content["gaps"]), [_built(Step, step) for step in content["transforms"]])
    model = _built(Model, content["model"], kernel=_built(KernelMap, content["kernel"]))
    return Pipeline(schema, content["classes"], preparation, _built(Predictor, content["model"], model=model))
