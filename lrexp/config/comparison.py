"""`compare`: a config with its selectors set."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lrexp.config.grid import why_not
from lrexp.config.loading import Comparison, Config
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError, quoted, suggestion
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.scores import STUDY_WEIGHTS, scaled_weight, share_a_scale
from lrexp.selectors.training import Training
from lrexp.transforms.preparation import Preparation

_WEIGHTS = "weights"  # stands for several scores


def score_names(a: str, b: str) -> tuple[str, str]:
    valid = (*SELECTORS, _WEIGHTS)
    for name in (a, b):
        if name.lower() not in valid:
            raise InputError(f"unknown score {quoted(name)}; {suggestion(name, valid)}")
    if a.lower() == b.lower():
        raise InputError(f"both scores are {quoted(a)}; name two different ones, as in `lrexp compare chi2 weights`")
    return a.lower(), b.lower()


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
    scales_differ = _WEIGHTS in names and not all(
        _share_a_scale(dataset, transform) for dataset in datasets for transform in config.axis("transform")
    )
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
    return replace(config, stated=stated, name=f"{config.name}.{'-vs-'.join(names)}", comparison=comparison)


def _share_a_scale(dataset: Dataset, transform: str) -> bool:
    return share_a_scale(Training(Preparation.fit(transform, dataset.schema, dataset.X)[1], np.empty(0), []))
