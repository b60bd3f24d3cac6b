"""`compare`: a run with its selectors set."""

from dataclasses import replace

import numpy as np

from lrexp.config.grid import why_not
from lrexp.config.keys import SELECTORS
from lrexp.config.loading import Config
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError, quoted, suggestion
from lrexp.results.finding import about_agreement
from lrexp.results.result import Result
from lrexp.selectors.scores import share_a_scale
from lrexp.selectors.training import Training
from lrexp.transforms.preparation import Preparation

_WHY_SCALED = (
    "The features' ranges differ, so raw weights reflect their units; |w| × sd (scaled-weight) puts them on one scale."
)


class UnsuitableError(InputError):
    """A score means nothing for the config's models."""


def score_names(a: str, b: str) -> tuple[str, str]:
    valid = (*SELECTORS, "weights")
    for name in (a, b):
        if name.lower() not in valid:
            raise InputError(f"unknown score {quoted(name)}; {suggestion(name, valid)}")
    if a.lower() == b.lower():
        raise InputError(f"both scores are {quoted(a)}; name two different ones, as in `lrexp compare chi2 weights`")
    return a.lower(), b.lower()


def comparing(config: Config, a: str, b: str, datasets: list[Dataset]) -> tuple[Config, list[list[str]]]:
    """The config with its selectors replaced, and the selectors that each of the two names stands for."""
    for name in (a, b):
        reasons = [why_not(model, "weight-threshold" if name == "weights" else name) for model in config.axis("model")]
        if all(reasons):
            raise UnsuitableError(f"{config.place('model')}: {reasons[0]}; compare another score")
    weights = ["weight-threshold", "centered-weight"]
    if "weights" in (a, b) and not all(_share_a_scale(d, t) for d in datasets for t in config.axis("transform")):
        weights.append("scaled-weight")
    sides = [weights if name == "weights" else [name] for name in (a, b)]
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
    return replace(config, stated=stated, name=f"{config.name}.{a}-vs-{b}"), sides


def _share_a_scale(dataset: Dataset, transform: str) -> bool:
    X = Preparation.fit(transform, dataset.schema, dataset.X)[1]
    return share_a_scale(Training(X, np.empty(0), []))


def add_comparison(result: Result, config: Config, sides: list[list[str]]) -> None:
    """Record which scores were compared, and open the finding with how they agree."""
    variants = [f"chi2-{variant}" for variant in config.axis("chi2")]
    few, many = sorted(
        ([s for name in side for s in (variants if name == "chi2" else [name])] for side in sides), key=len
    )
    result.record["compared"] = list(dict.fromkeys(few + many))
    for data in result.record["datasets"]:
        agreement = result.of_model(result.agreement, data["shown_model"])
        sentences = [about_agreement(agreement, few[0], [score for score in many if score != few[0]])]
        sentences += [_WHY_SCALED] * any(len(side) == 3 for side in sides)
        data["finding"] = sentences + data["finding"]
