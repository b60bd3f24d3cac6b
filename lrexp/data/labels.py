"""Labels as classes: which there are, which is positive, and each row's."""

import math
import unicodedata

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


def merge_spellings(texts: list[str], counts: Array) -> list[str]:
    """The commonest spelling of each distinct value, in an order that no spelling changes."""
    commonest: dict[str, str] = {}
    for _, text in sorted(zip((-counts).tolist(), texts)):
        commonest.setdefault(folded(text), spelled(text))
    return [commonest[key] for key in sorted(commonest, key=lambda key: (key.casefold(), key))]


def places_among(texts: list[str], known: list[str]) -> Array:
    """Where each text stands among the known values, or -1."""
    place = {folded(text): index for index, text in enumerate(known)}
    return np.array([place.get(folded(text), -1) for text in texts], np.int64)


def find_class(label: str, classes: list[str], where: str) -> int:
    place = int(places_among([label], classes)[0])
    if place < 0:
        raise InputError(f"{where}: no row has the label {quoted(label)}; {suggestion(label, classes)}")
    return place


def is_real_valued(labels: Array) -> bool:
    """Whether the labels look like a measurement rather than classes."""
    if labels.dtype.kind != "f":
        return False
    distinct = np.unique(labels)
    if (distinct != np.round(distinct)).any():
        return len(distinct) > 20 or len(distinct) > max(len(labels) / 2, 2)
    return len(distinct) > limits.CLASSES or len(distinct) > max(len(labels) / 4, 20)


def find_classes(labels: Array, positive: str | None, name: str) -> list[str]:
    """The classes in order. Of two, the positive one comes last."""
    distinct, counts = np.unique(labels, return_counts=True)
    if is_real_valued(labels):
        raise InputError(
            f"{name}: the label takes {len(distinct):,} numeric values, too many for classes; "
            "use `model: ridge` for a real-valued target, or name another column in data.label"
        )
    if len(distinct) > limits.CLASSES:
        raise InputError(
            f"{name}: the label takes {len(distinct):,} values, above the limit of {limits.CLASSES:,} classes; "
            "name the right column in data.label"
        )
    numeric = labels.dtype.kind == "f"
    classes = list(map(spelled, distinct.tolist())) if numeric else merge_spellings(distinct.tolist(), counts)
    if len(classes) < 2:
        raise InputError(f"{name}:1: every row has the label {classes[0]}; at least two classes are needed")
    if len(classes) > 2:
        if positive is not None:
            raise InputError(f"{name}: data.positive needs two classes, but there are {listed(classes)}; remove it")
        return classes
    if positive is not None:
        last = find_class(positive, classes, f"{name}: data.positive")
    elif numeric:
        last = 1
    else:
        sizes = np.bincount(places_among(distinct.tolist(), classes), counts)
        last = max((1, 0), key=lambda k: (classes[k].lower() in _YES, -sizes[k]))
    return [classes[1 - last], classes[last]]


def encode(labels: Array, classes: list[str]) -> Array:
    """Each row's class number, or -1 for a label that is not among the classes."""
    distinct = np.unique(labels)
    return places_among(list(map(spelled, distinct.tolist())), classes)[np.searchsorted(distinct, labels)]
