"""Prepared features in terms of the file's own columns and units."""

from dataclasses import dataclass

import numpy as np

from lrexp.matrix import Array
from lrexp.transforms.layout import Layout


@dataclass
class OwnUnits:
    """Prepared feature j is (the expression names[j] - shift[j]) / scale[j]."""

    names: list[str]
    shift: Array
    scale: Array


def own_units(layout: Layout) -> OwnUnits:
    """`layout` is of fitted steps."""
    if layout.before is None or layout.step is None:
        return OwnUnits(layout.names, np.zeros(len(layout.kinds)), np.ones(len(layout.kinds)))
    earlier, step, (taken, left) = own_units(layout.before), layout.step, layout.split()
    names, shift, scale, bins = list(earlier.names), earlier.shift.copy(), earlier.scale.copy(), None
    if "scale" in step.parameters:
        shift[taken] += step.parameters["shift"] * scale[taken]
        scale[taken] *= step.parameters["scale"]
        return OwnUnits(names, shift, scale)
    if step.name == "bins":
        edges = step.parameters["edges"] * scale[taken, None] + shift[taken, None]
        zeros = " and not 0" if step.parameters["skip_zeros"] else ""
        bins = [name + zeros for j, own in zip(taken, edges.tolist()) for name in _ranges(names[j], own)]
    else:  # the step is not linear, so what scaling came before must be spelled out
        for j in taken[(shift[taken] != 0) | (scale[taken] != 1)]:
            names[j] = f"(({names[j]} {'-' if shift[j] >= 0 else '+'} {abs(shift[j]):.10g}) / {scale[j]:.10g})"
    shift[taken], scale[taken], names = 0, 1, layout.renamed(names, bins)
    if step.expands:
        made = len(names) - len(left)
        shift, scale = np.append(shift[left], np.zeros(made)), np.append(scale[left], np.ones(made))
    return OwnUnits(names, shift, scale)


def _ranges(name: str, edges: list[float]) -> list[str]:
    # An edge just above a value stands for "over that value".
    cuts = [(f"{edge:.10g}", edge == np.nextafter(float(f"{edge:.10g}"), np.inf)) for edge in edges]
    lows = ["", *(f"{cut} {'<' if is_over else '<='} " for cut, is_over in cuts)]
    highs = [*(f" {'<=' if is_over else '<'} {cut}" for cut, is_over in cuts), ""]
    return [low + name + high for low, high in zip(lows, highs)]
