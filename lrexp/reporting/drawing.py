"""The look that all figures share, and saving them."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from lrexp.errors import note, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three more.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7B4EA3", "#8C6D31", "#555555"]
MARKERS = "osD^vP<X>*h"
_CJK_FONTS = (
    "Noto Sans CJK",
    "Source Han Sans",
    "WenQuanYi",
    "PingFang",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Arial Unicode",
)


@dataclass
class Chart:
    name: str  # of its files
    title: str
    caption: str
    figure: Figure

    def image(self, format: str) -> bytes:
        undated = {"Date": None} if format == "svg" else {}
        self.figure.savefig(file := io.BytesIO(), format=format, metadata=undated)
        self.figure.set_layout_engine("none")  # once is enough, and it is half the work
        return file.getvalue()


@contextmanager
def style() -> Iterator[None]:
    installed = sorted({font.name for font in fontManager.ttflist if font.name.startswith(_CJK_FONTS)})
    settings: Any = {
        "font.family": ["DejaVu Sans", *installed[:1], "sans-serif"],
        "font.size": 9,
        "text.parse_math": False,  # a name such as $x_1$ stays as written
        "text.usetex": False,
        "svg.fonttype": "none",  # text stays text, which a browser can show in any script
        "svg.hashsalt": "lrexp",
        "savefig.dpi": 170,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 9.5,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any("missing from" in str(warning.message) for warning in caught):
        note("the PNG figures lack some characters, though the page shows them; install a font such as Noto Sans CJK")


def panels(count: int, height: float = 3.4, across: int = 3, **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 and across == 3 else min(count, across)
    rows = -(-count // columns)
    figure = Figure((9 if columns > 1 else 7, height * rows), layout="constrained")
    FigureCanvasAgg(figure)
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def short(text: str, width: int = 28) -> str:
    text = printable(text)
    return text if len(text) <= width else text[: width - 9] + "…" + text[-8:]


def log_scale(axes: Axes, side: str) -> None:
    """With plain numbers, since the default labels need the maths parser."""
    getattr(axes, f"set_{side}scale")("log")
    axis = getattr(axes, f"{side}axis")
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}")
    axis.set_minor_formatter(matplotlib.ticker.NullFormatter())


def name_points(axes: Axes, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> None:
    """Put each name where it covers no other name and no named point."""
    frame = axes.get_window_extent()
    spots = axes.transData.transform(np.column_stack([x, y]))
    taken: list[Any] = []
    offsets = [(dx * r, dy * r) for r in (1, 2.6, 4.4, 6.5) for dx, dy in ((6, 5), (6, -5), (-6, 5), (-6, -5))]
    for point, name in zip(zip(x, y), names):
        for dx, dy in offsets:
            label = axes.annotate(
                short(name, 22),
                point,
                (dx, dy),
                textcoords="offset points",
                fontsize=8,
                va="center",
                ha="left" if dx > 0 else "right",
            )
            box = label.get_window_extent().padded(2)
            if (
                frame.padded(8).count_contains(box.corners()) == 4
                and not box.count_overlaps(taken)
                and not box.count_contains(spots)
            ):
                taken.append(box)
                label.set_bbox({"facecolor": "white", "alpha": 0.75, "edgecolor": "none", "pad": 0.5})
                if abs(dx) > 6:
                    axes.annotate(
                        "", point, (dx, dy), textcoords="offset points", arrowprops={"arrowstyle": "-", "lw": 0.5}
                    )
                break
            label.remove()
