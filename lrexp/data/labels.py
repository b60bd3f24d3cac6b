"""Labels as classes: which there are, which is positive, and each row's."""

import math
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from lrexp import limits
from lrexp.errors import InputError, listed, quoted, suggestion
from lrexp.matrix import Array

_YES = ("yes", "true", "y", "t")


def spelled(label: float | str) -> str:
    """A label as text, the same for 1, +1 and 1.0."""
    try:
        number = float(label)
    except ValueError:
        return str(label)
    if not math.isfinite(number) or "_" in str(label):
        return str(label)
    if not number.is_integer():
        return repr(number)
    return str(int(label) if isinstance(label, str) and label.lstrip("+-").isdecimal() else int(number))


def folded(text: str) -> str:
    """What spellings of one label or category have in common.

    Case and a final full stop are ignored in words, but not in codes of one or two letters, where Aa and AA may differ.
    """
    text = unicodedata.normalize("NFKC", spelled(text))
    return text.casefold().rstrip(".") if sum(map(str.isalpha, text)) > 2 or text.lower() == "no" else text


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == "'" else text


def _plainest(text: str) -> str:
    """Like `folded`, but blind to single quotes, curly apostrophes and any final full stop: `<=50K.` is `<=50K`."""
    return folded(unquoted(text).replace("’", "'").removesuffix(".") or text)


def merge_spellings(texts: list[str], counts: Array) -> list[str]:
    """The commonest spelling of each distinct value, in an order that no spelling changes."""
    commonest: dict[str, str] = {}
    for _, text in sorted(zip((-counts).tolist(), texts)):
        commonest.setdefault(_plainest(text), spelled(text))
    return [commonest[key] for key in sorted(commonest, key=lambda key: (key.casefold(), key))]


def places_among(texts: list[str], known: list[str], key: Callable[[str], str] = _plainest) -> Array:
    """Where each text stands among the known values, or -1."""
    place = {key(text): index for index, text in enumerate(known)}
    return np.array([place.get(key(text), -1) for text in texts], np.int64)


def find_class(label: str, classes: list[str], where: str) -> int:
    place = int(places_among([label], classes)[0])
    if place < 0:
        raise InputError(f"{where}: no row has the label {quoted(label)}; {suggestion(label, classes)}")
    return place


def is_blank(labels: Array) -> Array:
    """Which rows have no label."""
    if labels.dtype.kind == "f":
        return np.isnan(labels)
    return np.array([label is None or label != label for label in labels.tolist()], bool)


def distinct(labels: Array) -> tuple[list[Any], Array]:
    """The values that occur, numbers in order, and each row's place among them."""
    if labels.dtype.kind == "f":
        values = np.unique(labels)
        return values.tolist(), np.searchsorted(values, labels)
    cells = labels.tolist()
    place = {value: index for index, value in enumerate(dict.fromkeys(cells))}
    return list(place), np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))


def is_quantity(labels: Array) -> bool:
    """Whether the labels are real, or count something: a run of whole numbers with one peak and thin tails."""
    if labels.dtype.kind != "f":
        return False
    if is_real_valued(labels):
        return True
    values, counts = np.unique(labels, return_counts=True)
    if len(values) < 12 or len(values) < 0.6 * np.ptp(values) or max(counts[0], counts[-1]) > 0.2 * counts.max():
        return False
    return bool(np.corrcoef(counts[1:], counts[:-1])[0, 1] > 0.6)  # neighbouring classes have unrelated sizes


def is_real_valued(labels: Array) -> bool:
    """Whether numeric labels look like a measurement rather than classes."""
    values = np.unique(labels)
    if (values != np.round(values)).any():
        return len(values) > 20 or len(values) > max(len(labels) / 2, 2)
    return len(values) > limits.CLASSES or len(values) > max(len(labels) / 4, 20)


def find_classes(labels: Array, positive: str | None, name: str) -> list[str]:
    """The classes in order. Of two, the positive one comes last."""
    values, places = distinct(labels)
    counts = np.bincount(places)
    numeric = labels.dtype.kind == "f"
    if numeric and is_real_valued(labels):
        raise InputError(
            f"{name}: the label takes {len(values):,} numeric values, too many for classes; "
            "use `model: ridge` for a real-valued target, or name another column in data.label"
        )
    if len(values) > limits.CLASSES:
        raise InputError(
            f"{name}: the label takes {len(values):,} values, above the limit of {limits.CLASSES:,} classes; "
            "name the right column in data.label"
        )
    classes = list(map(spelled, values)) if numeric else merge_spellings(values, counts)
    if len(classes) < 2:
        only = classes[0] if numeric else quoted(classes[0])
        raise InputError(f"{name}:1: every row has the label {only}; at least two classes are needed")
    if len(classes) > 2:
        if positive is not None:
            raise InputError(
                f"{name}: data.positive needs two classes, but there are {listed(map(quoted, classes))}; remove it"
            )
        return classes
    if positive is not None:
        last = find_class(positive, classes, f"{name}: data.positive")
    elif numeric:
        last = 1
    else:
        sizes = np.bincount(places_among(values, classes), counts)
        last = max((1, 0), key=lambda k: (classes[k].lower() in _YES, -sizes[k]))
    return [classes[1 - last], classes[last]]


def encode(labels: Array, classes: list[str]) -> Array:
    """Each row's class number, or -1 for a label that is blank or not among the classes."""
    filled = ~is_blank(labels)
    values, places = distinct(labels[filled])
    y = np.full(len(labels), -1, np.int64)
    y[filled] = places_among(list(map(spelled, values)), classes)[places]
    return y


def group_codes(texts: list[str]) -> Array:
    """A number from 0 for each text, in the order of the values, and the same for 1 and 1.0."""
    names = {text: spelled(text) for text in set(texts)}
    try:
        ordered = sorted(set(names.values()), key=lambda name: (float(name), name))
    except ValueError:
        ordered = sorted(set(names.values()))
    code = {name: index for index, name in enumerate(ordered)}
    return np.array([code[names[text]] for text in texts], np.int64)
