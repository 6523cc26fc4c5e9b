"""Frames and marks as matplotlib artists."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from bayesdsl.diagnostics import display_width, printable
from bayesdsl.plots.marks import Dots, Fill, Frame, Key, Label, Line, Mark
from bayesdsl.plots.scales import Scale
from bayesdsl.plots.theme import Theme, mixed

_TITLE, _BODY, _SMALL = 12.0, 10.0, 8.5
_EM = 0.56
"""A letter's usual width, as a share of its size."""
_HATCHES = {"hatched": "////", "crossed": "xxxx"}


@dataclass(frozen=True, eq=False)
class Drawing:
    """A chart as it stands on some axes."""

    setting: tuple[object, ...]
    artists: Sequence[Artist]
    kept_frame: bool
    """Only the data was drawn anew, so the figure's layout still holds."""


def draw(
    axes: Axes, frame: Frame, marks: Sequence[Mark], theme: Theme, over: Drawing | None
) -> Drawing:
    setting = (axes, frame, theme, _room(axes))
    kept = over is not None and over.setting == setting and over.artists[0].axes is axes
    if over and kept:
        for artist in over.artists:
            artist.remove()
    else:
        if over:
            axes.clear()
        _set_frame(axes, frame, theme)
    axes.set_xlim(frame.x.limits)
    axes.set_ylim(frame.y.limits[::-1] if frame.y.levels else frame.y.limits)
    return Drawing(setting, paint(axes, marks, theme), kept)


def paint(axes: Axes, marks: Sequence[Mark], theme: Theme, layer: float = 1.0) -> list[Artist]:
    width = _plot_width(axes)
    artists = []
    for mark in marks:
        if isinstance(mark, Label):
            if display_width(mark.text) * _SMALL * _EM > mark.room * width:
                continue
            artist: Artist = _label(mark, theme)
        else:
            artist = _artist(mark, theme)
        artist.set(zorder=layer, in_layout=False)
        if isinstance(mark, Dots) and np.size(mark.x) == 1:
            artist.set_zorder(3)  # A single point is the one to look at, even on the frame.
        axes.add_artist(artist)
        artists.append(artist)
    return artists


def _artist(mark: Fill | Line | Dots, theme: Theme) -> Artist:
    if isinstance(mark, Line):
        colour = theme.stroke(mark.colour)
        return Line2D(
            *np.atleast_1d(mark.x, mark.y),
            color=colour,
            linewidth=mark.width,
            linestyle=mark.dash,
            solid_capstyle="butt",
            solid_joinstyle="round",
        )
    if isinstance(mark, Dots):
        return Line2D(
            *np.atleast_1d(mark.x, mark.y),
            linestyle="none",
            marker=mark.shape,
            markersize=mark.size,
            markerfacecolor=theme.stroke(mark.colour),
            markeredgecolor=theme.ink if mark.colour == "background" else theme.background,
            markeredgewidth=mark.size / 8,
            alpha=mark.opacity,
        )
    closed = (Path(np.vstack([ring, ring[:1]]), closed=True) for ring in mark.rings)
    path = Path.make_compound_path(*closed)
    if mark.tone in _HATCHES:
        faint = mixed(theme.background, theme.muted, 0.45)
        hatch = _HATCHES[mark.tone]
        return PathPatch(path, facecolor=theme.background, edgecolor=faint, hatch=hatch, lw=0)
    colour = theme.tint(mark.colour) if mark.tone == "tint" else theme.solid(mark.colour)
    return PathPatch(path, facecolor=colour, lw=0, alpha=0.16 if mark.tone == "veil" else None)


def _label(label: Label, theme: Theme) -> Text:
    across, up = label.side
    return Annotation(
        plain(label.text),
        (label.x, label.y),
        xytext=(6 * across, 5 * up),
        textcoords="offset points",
        horizontalalignment=("center", "left", "right")[across],
        verticalalignment=("center", "bottom", "top")[up],
        color=theme.stroke(label.colour),
        fontsize=_SMALL,
    )


def plain(text: str, most: int = 60) -> str:
    """Users' text on one line, cut in the middle if it is long, and not taken for mathematics."""
    text = printable(text)
    if display_width(text) > most:
        keep = max(2, (most - 1) * len(text) // display_width(text))
        text = f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}"
    return text.replace("$", r"\$")


def _room(axes: Axes) -> tuple[int, int]:
    """The points that the axes may take with all their text, whatever a layout has done since."""
    spec = axes.get_subplotspec()
    share = np.array(axes.get_position().size)
    if spec is not None:
        rows, columns = spec.get_gridspec().get_geometry()
        share = np.array([len(spec.colspan) / columns, len(spec.rowspan) / rows])
    width, height = share * axes.figure.bbox.size / axes.figure.dpi * 72
    return round(width), round(height)


def _plot_width(axes: Axes) -> float:
    return 0.65 * _room(axes)[0]


def _set_frame(axes: Axes, frame: Frame, theme: Theme) -> None:
    width, height = _room(axes)
    axes.set_facecolor(theme.background)
    axes.set_autoscale_on(False)
    axes.set_axisbelow(True)
    if frame.x.log:
        axes.set_xscale("log")
    if frame.y.log:
        axes.set_yscale("log")
    for side, spine in axes.spines.items():
        spine.set(color=theme.muted, linewidth=0.8)
        spine.set_visible(not frame.grid or side in ("left", "bottom"))
    axes.tick_params(which="both", color=theme.muted, labelcolor=theme.ink, labelsize=_SMALL + 0.5)
    axes.tick_params(axis="x", labelrotation=0)
    for axis, scale, length in ((axes.xaxis, frame.x, width), (axes.yaxis, frame.y, height)):
        label = plain(scale.label, int(0.75 * length / (_BODY * _EM)))
        axis.set_label_text(label, color=theme.ink, fontsize=_BODY)
        axis.grid(False)
        if frame.grid and not scale.levels:
            axis.grid(True, color=mixed(theme.background, theme.muted, 0.16), linewidth=0.6)
        _set_ticks(axes, axis, scale, 0.65 * length)

    lines = textwrap.wrap(printable(frame.caption), max(20, int(0.88 * width / (_SMALL * _EM))))
    text = "\n".join(plain(line, 1000) for line in lines)
    caption = axes.annotate(text, (0, 1), (0, 6), "axes fraction", "offset points", va="bottom")
    # The title's padding makes room for it. Its width must not squeeze the plot.
    caption.set(color=theme.muted, fontsize=_SMALL, linespacing=1.3, in_layout=False)
    title = plain(frame.title, int(0.86 * width / (_TITLE * (_EM + 0.08))))
    pad = 9 + 1.35 * _SMALL * len(lines)
    axes.set_title(title, loc="left", y=1, pad=pad, color=theme.ink, size=_TITLE, weight="bold")
    if frame.keys:
        _set_legend(axes, frame.keys, theme, (width, height - pad - 60))


def _set_ticks(axes: Axes, axis: Axis, scale: Scale, length: float) -> None:
    across = axis is axes.xaxis
    if scale.levels:
        cells = range(math.ceil(scale.low), math.floor(scale.high) + 1)
        cells = cells[:: max(1, math.ceil(len(cells) * (_SMALL + 2) / length))]
        most = int(_room(axes)[0] / 4 / (_SMALL * _EM))
        labels = [plain(scale.levels[cell], most) for cell in cells]
        widest = max(map(display_width, labels), default=0) + 1
        style: dict[str, Any] = {}
        if across and widest * len(cells) * _SMALL * _EM > length:
            style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axis.set_ticks(cells, labels, **style)
    elif scale.log:
        if 1e-5 <= scale.low < scale.high <= 1e6:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        if scale.high > 30 * scale.low:
            axis.set_minor_formatter(NullFormatter())
    else:
        count = int(np.clip(length / (48 if across else 30), 3, 9))
        steps = [1, 2, 5, 10]
        axis.set_major_locator(MaxNLocator(count, steps=steps, integer=scale.whole))


def _set_legend(axes: Axes, keys: Sequence[Key], theme: Theme, room: tuple[float, float]) -> None:
    width, height = room
    rows = max(4, int(height / (1.5 * _SMALL)))
    columns = min(math.ceil(len(keys) / rows), 3)
    size = _SMALL if columns == 1 else min(_SMALL - 1, height / 1.5 / (len(keys) / columns))
    legend = axes.legend(
        [_artist(key.sample or Fill((), "background"), theme) for key in keys],
        [""] * len(keys),  # Set below: matplotlib leaves out a label that starts with "_".
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        ncols=columns,
        frameon=False,
        fontsize=size,
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.45,
        columnspacing=0.8,
        handlelength=1.5,
        handletextpad=0.5,
    )
    most = max(8, int(width * (0.22 + 0.04 * columns) / columns / (size * _EM)))
    for key, text, handle in zip(keys, legend.get_texts(), legend.legend_handles, strict=True):
        text.set(text=plain(key.label, most), color=theme.ink)
        if key.sample is None and handle:
            handle.set_visible(False)
            text.set(color=theme.muted, weight="bold", x=-2 * size * axes.figure.dpi / 72)
