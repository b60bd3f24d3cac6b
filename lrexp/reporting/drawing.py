"""The look that all figures share, and saving them."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import LogLocator, NullLocator

from lrexp.errors import note, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three more.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7B4EA3", "#8C6D31", "#555555"]
MARKERS = "osD^vP<X>*h"
_WIDTH, _MARGIN = 4.2, 0.08  # inches; a figure is one panel that a phone can show at about its own size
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
        options: Any = {"metadata": {"Date": None}} if format == "svg" else {"pil_kwargs": {"compress_level": 1}}
        self.figure.savefig(file := io.BytesIO(), format=format, **options)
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
        "legend.labelspacing": 0.3,
        "axes.titley": 1.0,  # stated, so that it is not worked out at each drawing
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any("missing from" in str(warning.message) for warning in caught):
        note("the PNG figures lack some characters, though the page shows them; install a font such as Noto Sans CJK")


def canvas(height: float = 2.5) -> Axes:
    """`height` is that of the plot itself; `finished` makes room for the words around it."""
    figure = Figure((_WIDTH, height))
    FigureCanvasAgg(figure)
    return figure.add_axes((0.15, 0, 0.8, 1))


def finished(axes: Axes, legend: Mapping[str, Any] | None = None) -> Figure:
    """Laid out from one measurement, which costs far less than matplotlib's own layout."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    inner, outer = axes.get_window_extent(), axes.get_tightbbox(bbox_extra_artists=[])
    assert outer is not None
    left, bottom, right, top = np.abs(np.subtract(outer.extents, inner.extents)) / figure.dpi + _MARGIN
    if legend:
        names, longest = [wrapped(name, 50) for name in legend], max(map(len, legend))
        key = figure.legend(
            list(legend.values()), names, loc="upper left", ncols=2 if longest <= 22 else 1, borderaxespad=0.1
        )
        top += key.get_window_extent().height / figure.dpi
    height, left = inner.height / figure.dpi, min(left, 0.7 * _WIDTH)
    figure.set_size_inches(_WIDTH, total := bottom + height + top)
    axes.set_position((left / _WIDTH, bottom / total, 1 - (left + max(right, 0.2)) / _WIDTH, height / total))
    return figure


def listing(names: Sequence[str], width: int = 28, line: float = 0.2) -> Axes:
    """With a line for each name, the first at the top."""
    labels = [wrapped(name, width) for name in names]
    axes = canvas(0.15 + len(labels) * max(line, 0.33 if any("\n" in label for label in labels) else 0))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.locator_params("x", nbins=4)
    axes.tick_params("y", length=0)
    return axes


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(short(text, 2 * width - 4), width, break_on_hyphens=False))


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
    axis.set_minor_locator(NullLocator())


def ratio_scale(axes: Axes) -> None:
    """For an x axis that is drawn: logarithmic, with as many round numbers as there is room for."""
    log_scale(axes, "x")
    span = axes.dataLim.x1 / axes.dataLim.x0
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=9) if span < 100 else LogLocator(numticks=5))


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
                fontsize=8.5,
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
