"""The roles that a table's columns seem to have: label, row id, group, category or free text."""

import re
from dataclasses import replace

import numpy as np

from lrexp import limits
from lrexp.data import labels
from lrexp.data.spec import DataSpec
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.columns import FEW_LEVELS, Column
from lrexp.data.tables.roles import Roles, find_roles
from lrexp.data.tables.words import IDEOGRAPH
from lrexp.errors import listed, quoted

_ID = r"(?i:(^|[\W_])(id|uuid)\W*$|^id[\W_]|编号)|[a-z]I[dD]$|^[A-Z]ID$"
_ROW_NAME = re.compile(_ID + r"|(?i:(^|[\W_])(idx|index|key|no|nr|number|row|row.?names?)\W*$|^unnamed|序号)")
_SUBJECT = re.compile(r"(?i)^(patient|subject|participant|person|customer|client|user)[\W_]?(id|no|nr|number)?$|^id$")
_CODE = re.compile(
    r"(?i)type|categ|class|kind|status|code|zip|post|region|state|country|city|level|brand|depart|channel"
)
_LABEL_NAME = re.compile(r"(?i)label|target")
_LIKELY_LABEL_NAME = re.compile(r"(?i)label|target|class|y|category|outcome|sentiment")
_MOST_NAMES = 200  # in a list of columns; more are given as ranges of numbers


def guess_roles(cells: Cells, spec: DataSpec, real_target: bool | None) -> tuple[DataSpec, dict[str, str]]:
    """The spec, completed, and for each key that was guessed the reason."""
    reasons = {}
    roles = find_roles(cells, spec)
    if spec.label is None and cells.label is None and (better := _better_label(cells, roles, real_target)):
        reasons["label"] = better[1]
        roles = find_roles(cells, replace(spec, label=better[0]))
    spec = replace(spec, label=roles.label)
    if cells.format == "documents":
        return replace(spec, text=("text",)), reasons

    group = None if spec.group or spec.time else _repeating_id(cells, roles, set(spec.categorical))
    dropped: dict[str, str] = {}
    coded, text = [], []
    for name in roles.features:
        column = cells[name]
        if name == group or name in roles.categorical or name in roles.text:
            continue
        if not column.is_readable:
            dropped[name] = "neither numbers nor text"
        elif column.numbers is not None:
            if _is_row_id(column, name == cells.names[0]):
                dropped[name] = "looks like a row id"
        elif column.days is not None:
            continue
        elif _is_free_text(column):
            text.append(name)
        elif reason := _unusable_text(column):
            dropped[name] = reason
        elif 0.5 <= column.number_share < 0.9 and 3 < len(column.levels().texts) <= FEW_LEVELS // 2:
            coded.append(name)  # levels such as 2, 3, 4, more
    if len(dropped) == len(roles.features):  # something must be left as a feature
        dropped = {}
    elif len(dropped) + 1 == len(roles.features):
        group = None
    if group:
        reasons["group"] = "an id that repeats: its rows stay in one fold"
    if dropped:
        by_reason = {
            why: [quoted(name, 30) for name in dropped if dropped[name] == why]
            for why in dict.fromkeys(dropped.values())
        }
        each = (f"{listed(names, 3)}: {why}" for why, names in by_reason.items())
        reasons["drop"] = next(iter(by_reason)) if len(by_reason) == 1 else "; ".join(each)
    if coded:
        reasons["categorical"] = "a few numbers and words"
    if text:
        reasons["text"] = "free text, whose words are the features"
    return replace(
        spec,
        group=spec.group or group,
        drop=(*spec.drop, *_entries(list(dropped), cells.names)),
        categorical=(*spec.categorical, *_entries(coded, cells.names)),
        text=(*spec.text, *_entries(text, cells.names)),
    ), reasons


def _entries(chosen: list[str], names: list[str]) -> list[str]:
    """Columns for a config, which must stay small."""
    if len(chosen) <= _MOST_NAMES:
        return chosen
    taken, wanted = set(names), set(chosen)
    edges = np.flatnonzero(np.diff([0, *(name in wanted for name in names), 0])).tolist()
    entries = []
    for start, end in zip(edges[::2], edges[1::2]):
        entry = f"{start + 1}-{end}"
        entries += names[start:end] if entry in taken else [entry]
    return entries


def _better_label(cells: Cells, roles: Roles, real_target: bool | None) -> tuple[str, str] | None:
    """A likelier label than the last column, and why."""
    last = cells[roles.label]
    others = [name for name in roles.features if name not in roles.text and cells[name].is_readable]
    named = [name for name in others if _LABEL_NAME.fullmatch(name)]
    if len(named) == 1 and not _LIKELY_LABEL_NAME.fullmatch(last.name):
        return named[0], "by its name"
    varies = last.is_readable and _value_count(last) > 1
    if varies and last.numbers is not None:
        if cells.has_header or real_target or not labels.is_real_valued(last.numbers[~np.isnan(last.numbers)]):
            return None
        if (
            others
            and _value_count(cells[others[0]]) == 2
            and all(_value_count(cells[name]) != 2 for name in others[1:])
        ):
            return others[0], "the only column with two values"
        return None
    if varies and not (_is_free_text(last) or _unusable_text(last) or last.days is not None):
        return None
    sizes = {name: _value_count(cells[name]) for name in others}
    fitting = [name for name in others if 2 <= sizes[name] <= min(limits.CLASSES, len(cells) / 2)]
    fitting = fitting or [name for name in others if cells[name].numbers is not None][-1:]
    if not fitting:
        return None
    best = min(reversed(fitting), key=lambda name: (not _LIKELY_LABEL_NAME.fullmatch(name), sizes[name]))
    return best, "the last column cannot be the label"


def _value_count(column: Column) -> int:
    if column.numbers is None:
        return len(column.levels().texts)
    return len(np.unique(column.numbers[~np.isnan(column.numbers)]))


def _repeating_id(cells: Cells, roles: Roles, stated: set[str]) -> str | None:
    """A column named as an id, with many values of which none is common."""
    named = [
        name for name in roles.features if (_SUBJECT.search(name) or re.search(_ID, name)) and not _CODE.search(name)
    ]
    for name in sorted(named, key=lambda name: not _SUBJECT.search(name)):
        column = cells[name]
        if name in stated or name in roles.text or not column.is_readable:
            continue
        levels = column.levels()
        is_measured = column.numbers is not None and (column.numbers % 1 != 0).any()
        fewest = 10 if _SUBJECT.search(name) else max(20, len(cells) / 100)
        repeats = fewest <= len(levels.texts) < 0.9 * len(cells) and levels.counts.max() <= 0.2 * len(cells)
        if repeats and not is_measured and levels.places.min() >= 0 and not _is_free_text(column):
            return name
    return None


def _is_row_id(column: Column, is_first: bool) -> bool:
    assert column.numbers is not None
    numbers = column.numbers[~np.isnan(column.numbers)]
    if len(numbers) < max(5, 0.9 * len(column.numbers)) or (numbers != np.rint(numbers)).any():
        return False
    steps = np.diff(numbers)
    if (steps == 1).all():
        return True
    if not (is_first or _ROW_NAME.search(column.name)):
        return False
    distinct, span = len(np.unique(numbers)), np.ptp(numbers) + 1
    counts_rows = distinct == len(numbers) and (span == distinct or ((steps > 0).all() and span < 1.5 * distinct))
    return bool(counts_rows or (_ROW_NAME.search(column.name) and distinct >= 0.9 * len(numbers)))


def _is_free_text(column: Column) -> bool:
    """Sentences that seldom repeat. Names and addresses are short, and their words start with capitals."""
    levels = column.levels()
    if len(levels.texts) <= max(0.2 * levels.counts.sum(), 4):
        return False
    sample = [text[:1000] for text in levels.texts[:: len(levels.texts) // 200 + 1]]
    joined = " ".join(sample)
    words = [word for word in joined.split() if word[0].isalpha()]
    is_prose = len(words) >= 2.5 * len(sample) and sum(not word[0].isupper() for word in words) >= 0.4 * len(words)
    return is_prose or len(words) >= 7 * len(sample) or len(re.findall(IDEOGRAPH, joined)) >= 6 * len(sample)


def _unusable_text(column: Column) -> str | None:
    """Numbers with a stray word are not dropped: the reader refuses them with the cell."""
    levels, share = column.levels(), column.number_share
    if share >= 0.9 or (share >= 0.5 and sum(any(map(str.isalpha, text)) for text in levels.texts) <= 3):
        return None
    if len(levels.texts) > max(0.5 * levels.counts.sum(), 4):
        return "mostly distinct text"
    return "numbers mixed with codes" if share >= 0.5 else None
