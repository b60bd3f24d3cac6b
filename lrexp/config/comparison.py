"""`compare`: a config with its selectors set."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from lrexp.arm import keys_of
from lrexp.config import grid, readers
from lrexp.config.grid import why_not
from lrexp.config.keys import Shape
from lrexp.config.loading import Comparison, Config, told_apart
from lrexp.config.yaml_tree import from_python
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError, quoted, suggestion
from lrexp.selectors.own import NAMED
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.training import Training
from lrexp.selectors.weights import STUDY_WEIGHTS, scaled_weight, share_a_scale
from lrexp.transforms.preparation import Preparation

_WEIGHTS = "weights"  # stands for several scores


def score_names(a: Any, b: Any) -> tuple[str, str]:
    """Each is a selector's name, `weights`, or a user's own score."""
    names = []
    for given in (a, b):
        if callable(given) or NAMED.fullmatch(given):
            names.append(readers.selector(from_python(given, "compare"), "score"))
        elif given.lower() in (valid := (*SELECTORS, _WEIGHTS)):
            names.append(given.lower())
        else:
            raise InputError(f"unknown score {quoted(given)}; {suggestion(given, valid)}")
    first, second = told_apart(names)
    if first == second:
        raise InputError(
            f"both scores are {quoted(first)}; name two different ones, as in `lrexp compare chi2 weights`"
        )
    return first, second


def objection(config: Config, names: tuple[str, str]) -> str | None:
    """Why a score means nothing for all of the config's models."""
    for name in names:
        reasons = [why_not(model, STUDY_WEIGHTS[0] if name == _WEIGHTS else name) for model in config.axis("model")]
        if all(reasons):
            return reasons[0]
    return None


def check(config: Config, names: tuple[str, str]) -> None:
    if reason := objection(config, names):
        raise InputError(f"{config.place('model')}: {reason}; compare another score")


def comparing(config: Config, names: tuple[str, str], datasets: Iterable[Dataset]) -> Config:
    scales_differ = _WEIGHTS in names and not all(_share_a_scale(config, dataset) for dataset in datasets)
    weights = [*STUDY_WEIGHTS, scaled_weight.name] if scales_differ else STUDY_WEIGHTS
    sides = [weights if name == _WEIGHTS else [name] for name in names]
    # The scores must meet at equal sizes, so a threshold stays only if this command set it.
    stated = {
        key: value
        for key, value in config.stated.items()
        if key != "threshold" or config.where[key].startswith(("--set", "overrides"))
    }
    stated["selector"] = list(dict.fromkeys(["none", *sides[0], *sides[1]]))
    stated["tune"] = tuple(key for key in config.option("tune") if key != "selector" and key in stated)
    if "threshold" in stated:
        stated.setdefault("keep", config.axis("keep"))
    variants = [f"chi2-{variant}" for variant in config.axis("chi2")]
    spelled = ([score for name in side for score in (variants if name == "chi2" else [name])] for side in sides)
    few, many = sorted(spelled, key=len)
    comparison = Comparison(list(dict.fromkeys(few + many)), scales_differ)
    short = (re.sub(r"[^\w.-]+", "-", name.rpartition("/")[2].replace(".py:", "-")) for name in names)
    return replace(config, stated=stated, name=f"{config.name}.{'-vs-'.join(short)}", comparison=comparison)


def _share_a_scale(config: Config, dataset: Dataset) -> bool:
    stated = {key: config.stated[key] for key in ("data", "model", *keys_of("prepare")) if key in config.stated}
    arms = (entry.shown for entry in grid.expand(replace(config, stated=stated), Shape.of(dataset), with_notes=False))
    return all(
        share_a_scale(Training(Preparation.fit(arm, dataset.schema, dataset.X)[1], np.empty(0), [])) for arm in arms
    )
