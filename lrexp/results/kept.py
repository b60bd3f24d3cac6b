"""The recommended arm's units by name, and how steadily the splits chose them."""

from dataclasses import dataclass

import numpy as np

from lrexp.config.grid import TUNED
from lrexp.experiment.stages import Trials
from lrexp.matrix import Array, taken
from lrexp.transforms.layout import Layout


@dataclass
class Kept:
    names: list[str]  # the best first, after those that are always kept
    total: int  # units to choose from
    always: int
    shares: list[float] | None  # of the splits that chose each; None with one split
    stand_ins: dict[str, str]  # for a unit that some splits left out, the one that mostly took its place
    inputs: int  # columns of the file that the model needs
    all_inputs: int


def chosen_by_split(trials: Trials, entry: int) -> Array | None:
    """(splits, unit ids). None where ids differ among splits, since the transform is tuned."""
    if trials.plan.entries[entry].shown.transform == TUNED:
        return None
    bits = [outcome.chosen for outcome in trials.by_split(entry)]
    width = max(*map(len, bits), trials.described[trials.final_arm(entry)][0].unit_ids[-1] // 8 + 1)
    return np.array([np.unpackbits(row, count=8 * width) for row in bits]).view(bool)


def kept_by(trials: Trials, entry: int) -> Kept:
    arm, schema = trials.final_arm(entry), trials.plan.dataset.schema
    survey, found = trials.described[arm]
    layout = Layout.of(schema, survey.preparation.steps)
    names, ids, chosen = layout.unit_names(arm.unit), survey.unit_ids[found.chosen], chosen_by_split(trials, entry)
    shares, stand_ins = None, {}
    if arm.selects and chosen is not None and len(chosen) > 1:
        shares = chosen[:, ids].mean(axis=0).tolist()
        for place in np.argsort(shares, kind="stable")[:3]:
            if 0 < shares[place] < 1:
                is_in = chosen[:, ids[place]]
                lead = chosen[~is_in].mean(axis=0) - chosen[is_in].mean(axis=0)
                lead[ids] = 0
                if lead.max() >= 0.5:
                    stand_ins[names[ids[place]]] = names[int(lead.argmax())]
    total, always = len(survey.unit_ids), len(survey.unit_ids) - len(found.order)
    inputs = len(layout.inputs_of(found.features)), layout.input_count
    return Kept(taken(names, ids), total, always, shares, stand_ins, *inputs)
