"""Readers for the kinds of value that config keys take. Each gets a node and the key's name."""

import codecs
import glob
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from lrexp.arm import Costs, Schedule
from lrexp.config.yaml_tree import Node
from lrexp.data.recognise import FORMATS
from lrexp.data.spec import DATE_ORDERS, DataSpec, InMemory
from lrexp.errors import InputError, quoted, suggestion
from lrexp.models.decision import NEGATIVE, POSITIVE
from lrexp.models.registry import MODELS
from lrexp.selectors.own import NAMED, OwnScore
from lrexp.selectors.registry import SELECTORS
from lrexp.transforms import chain

Reader = Callable[[Node, str], Any]
_SWITCHES = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}
TWO_CLASS_COSTS = {"false_positive": (NEGATIVE, POSITIVE), "false_negative": (POSITIVE, NEGATIVE)}


def text(node: Node, key: str) -> str:
    if not isinstance(node.value, str):
        found = {type(None): "nothing", list: "a list", dict: "a mapping"}.get(type(node.value), "an object")
        raise node.error(f"{key} needs a single value here, but has {found}")
    return node.value.strip()


def texts(node: Node, key: str) -> tuple[str, ...]:
    return tuple(text(item, key) for item in (node.value if isinstance(node.value, list) else [node]))


def choice(*names: str) -> Reader:
    def read(node: Node, key: str) -> str:
        given = text(node, key)
        if given.lower() not in names:
            several = "," in given and key != "metric"
            hint = f"write a list as [{given}]" if several else suggestion(given, names)
            raise node.error(f"unknown {key} {quoted(given)}; {hint}")
        return given.lower()

    return read


def switch(node: Node, key: str) -> bool:
    return _SWITCHES[choice(*_SWITCHES)(node, key)]


def number(low: float, high: float = 1e30, whole: bool = False) -> Reader:
    def read(node: Node, key: str) -> float:
        given = text(node, key)
        try:
            value = float(given)
        except ValueError:
            value = math.nan
        if not low <= value <= high or (whole and not value.is_integer()):
            kind = "a whole number" if whole else "a number"
            raise node.error(f"{key} must be {kind} from {low:g} to {high:.10g}, not {quoted(given)}")
        return int(value) if whole else value

    return read


positive = number(1e-30)
amount = number(0)
count = number(1, 1e9, whole=True)
ngrams = number(1, 2, whole=True)


def model(node: Node, key: str) -> str:
    return choice(*MODELS)(node, key)


def selector(node: Node, key: str) -> str:
    if callable(node.value):
        return OwnScore.of(getattr(node.value, "__name__", "score").strip("<>"), function=node.value)
    if not (named := NAMED.fullmatch(given := text(node, key))):
        return choice("none", *SELECTORS)(node, key)
    return OwnScore.of(given, path(replace(node, value=named[1]), key) if named[1].endswith(".py") else None)


def repeats(node: Node, key: str) -> float | str:
    return "auto" if text(node, key).lower() == "auto" else number(1, 1_000, whole=True)(node, key)


def keep(node: Node, key: str) -> int | str:
    return "auto" if text(node, key).lower() == "auto" else size(node, key)


def gamma(node: Node, key: str) -> float | str:
    return "scale" if text(node, key).lower() == "scale" else positive(node, key)


def size(node: Node, key: str) -> int | str:
    given = text(node, key)
    share = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*%", given, re.A)
    if share and 0 < float(share[1]) <= 100:
        return f"{float(share[1]):.12g}%"
    whole = re.fullmatch(r"(\d{1,12})(\.0*)?", given, re.A)
    if whole and int(whole[1]):
        return int(whole[1])
    raise node.error(f"{key} must be a count such as 20 or a share such as 5%, not {quoted(given)}")


def transform(node: Node, key: str) -> str:
    given = text(node, key)
    try:
        return chain.spell(chain.parse(given))
    except InputError as error:
        raise node.error(str(error)) from None


def reweight(node: Node, key: str) -> str | tuple[tuple[str, float], ...]:
    if isinstance(node.value, dict):
        return tuple((label, positive(item, f"the weight of {label}")) for label, item in node.value.items()) or "none"
    return choice("none", "balanced")(node, key)


def path(node: Node, key: str) -> str:
    given = text(node, key)
    if not given or "\0" in given:
        raise node.error(f"{key} needs the path of a file")
    if given == "-":
        return given
    joined = node.folder / os.path.expanduser(given)
    # Shortening a/../b is only right where `a` is not a link.
    short = os.path.normpath(joined)
    return short if os.path.realpath(short) == os.path.realpath(joined) else str(joined)


def source(node: Node, key: str) -> str | InMemory:
    return node.value if isinstance(node.value, InMemory) else path(node, key)


def separator(node: Node, key: str) -> str:
    given = node.value if node.value in (" ", "\t") else text(node, key).replace("\\t", "\t")
    if not isinstance(given, str) or (
        given.lower() not in ("tab", "space") and (len(given.encode()) != 1 or given in '"\r\n')
    ):
        raise node.error(f"{key} must be one ASCII character such as ';', or `tab` or `space`")
    return given.lower() if len(given) > 1 else given


def folds(node: Node, key: str) -> int | str:
    is_count = re.fullmatch(r"[-+\d.]+", text(node, key))
    return number(2, 10_000, whole=True)(node, key) if is_count else path(node, key)


def encoding(node: Node, key: str) -> str:
    given = text(node, key)
    try:
        "".encode(given)
    except (LookupError, ValueError):
        raise node.error(f"unknown encoding {quoted(given)}; use a name such as utf-8, cp1252 or gbk") from None
    return codecs.lookup(given).name


def folder_name(node: Node, key: str) -> str:
    given = text(node, key)
    if not given or given.startswith(".") or re.search(r"[/\\\x00-\x1f]", given) or len(given.encode()) > 150:
        raise node.error(
            f"the name {quoted(given)} must be one folder's name, without slashes or a leading dot, "
            "and at most 150 bytes long; set `name`"
        )
    return given


def entries(node: Node, key: str, valid: Iterable[str]) -> dict[str, Node]:
    """A mapping's values under their proper keys, whatever the letter case."""
    if not isinstance(node.value, dict):
        raise node.error(f"{key or 'a config'} needs `key: value` pairs, with a space after each colon")
    proper = {name.lower(): name for name in valid}
    found: dict[str, Node] = {}
    for given, item in node.value.items():
        name = proper.get(given.strip().lower())
        if name is None:
            dotted = f"{key}.{given}" if key else given
            misplaced = not key and given in DATA_KEYS
            hint = "it belongs under `data:`" if misplaced else suggestion(given, proper.values())
            raise item.error(f"unknown key {quoted(dotted)}; {hint}")
        if name in found:
            raise item.error(f"the key {quoted(name)} is given twice; keep one, or use a list")
        found[name] = item
    return found


def _fields(node: Node, key: str, readers: Mapping[str, Reader]) -> dict[str, Any]:
    given = entries(node, key, readers)
    return {name: readers[name](item, f"{key}.{name}") for name, item in given.items() if item.value is not None}


DATA_KEYS: dict[str, Reader] = {
    "train": source,
    "test": source,
    "format": choice(*FORMATS),
    "label": text,
    "positive": text,
    "drop": texts,
    "categorical": texts,
    "missing": texts,
    "encoding": encoding,
    "header": switch,
    "names": path,
    "separator": separator,
    "sheet": text,
    "dates": choice(*DATE_ORDERS),
    "flag_gaps": switch,
    "group": text,
    "time": text,
    "id": texts,
    "text": texts,
}


def data(node: Node, key: str) -> list[DataSpec]:
    """Several, where `train` is a pattern such as sets/*.csv."""
    fields = _fields(node, key, DATA_KEYS) if isinstance(node.value, dict) else {"train": source(node, key)}
    if "train" not in fields:
        raise node.error("data.train is missing; name the file of training rows")
    if not (isinstance(train := fields["train"], str) and re.search(r"[*?[]", train)) or os.path.exists(train):
        return [DataSpec(**fields)]
    # The config's own folder is no part of the pattern.
    given = text(entries(node, key, DATA_KEYS)["train"] if isinstance(node.value, dict) else node, key)
    matches = sorted(glob.glob(os.path.expanduser(given), root_dir=node.folder, recursive=True))
    return [DataSpec(**fields | {"train": path(replace(node, value=match), key)}) for match in matches or [given]]


def schedule(node: Node, key: str) -> Schedule:
    readers = {
        "rate": number(1e-30, 1e6),
        "epochs": number(1, 1_000_000, whole=True),
        "min_gain": number(-1e30, 1),
        "shuffle": switch,
    }
    return Schedule(**_fields(node, key, readers))


def costs(node: Node, key: str) -> Costs:
    if isinstance(node.value, dict) and all(isinstance(row.value, dict) for row in node.value.values()):
        return tuple(
            (true, predicted, amount(item, key))
            for true, row in node.value.items()
            for predicted, item in row.value.items()  # type: ignore[union-attr]
        )
    given = _fields(node, key, dict.fromkeys(TWO_CLASS_COSTS, amount))
    return tuple((*TWO_CLASS_COSTS[name], cost) for name, cost in given.items())
