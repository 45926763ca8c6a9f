"""Plots as SVG pictures, one to a picture, so that they stack on a phone and can be saved for a paper."""

import base64
import io
import math
from collections.abc import Callable, Mapping, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..evaluation.ranked import Points
from ..panel.bootstrap import Estimate

GREEN, ORANGE, GREY, INK = "#1c6b57", "#c2571a", "#9aa8a3", "#1b2523"


def picture(draw: Callable[[Axes], object], height: float = 3.2, left: float = 0.15) -> str:
    """A data URL."""
    style = {"font.size": 10, "text.parse_math": False, "svg.hashsalt": "", "legend.frameon": False}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.3, height))
        figure.subplots_adjust(left=left, right=0.96, bottom=0.52 / height, top=1 - 0.1 / height)
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6ebe9", linewidth=0.6)
        axes.set_axisbelow(True)
        draw(axes)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def precision_recall(
    curves: Sequence[tuple[str, Points]], at: tuple[float | None, float | None] = (None, None)
) -> str:
    """The first curve stands out. `at` is a recall and a precision to mark."""

    def draw(axes: Axes) -> None:
        lines = [(name, [0, *x.recall], [x.precision[0], *x.precision]) for name, x in curves]
        _lines(axes, lines, "steps-pre", at)
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.03))

    return picture(draw)


def roc(curves: Sequence[tuple[str, Points]], at: tuple[float | None, float | None] = (None, None)) -> str:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
        lines = [(name, [0, *x.false_positive_rate], [0, *x.recall]) for name, x in curves]
        _lines(axes, lines, "default", at)
        axes.set(xlabel="False positive rate", ylabel="Recall", xlim=(-0.02, 1), ylim=(0, 1.03))

    return picture(draw)


def intervals(rows: Sequence[tuple[str, Estimate, str]], label: str, low: float | None = None) -> str:
    """A dot and its interval for each name, in the colour given."""

    def draw(axes: Axes) -> None:
        for place, (_, figure, colour) in enumerate(rows):
            axes.plot([_or_nan(figure.low), _or_nan(figure.high)], [place] * 2, color=colour)
            axes.plot(_or_nan(figure.value), place, "o", color=colour, clip_on=False)
        axes.set_yticks(range(len(rows)), [name for name, _, _ in rows], fontsize="small")
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5), xlim=(low, None))

    longest = max(len(name) for name, _, _ in rows)
    return picture(draw, 0.8 + 0.26 * max(len(rows), 3), min(0.06 + 0.016 * longest, 0.55))


def by_size(
    means: Mapping[int, Estimate],
    panels: Mapping[int, Sequence[float]],
    label: str,
    expert: float | None = None,
) -> str:
    def draw(axes: Axes) -> None:
        dots = [(size, value) for size, values in panels.items() for value in values]
        axes.plot([x for x, _ in dots], [y for _, y in dots], ".", color=GREY, alpha=0.7, label="One panel")
        lows, values, highs = (
            [_or_nan(getattr(x, part)) for x in means.values()] for part in ("low", "value", "high")
        )
        axes.fill_between(list(means), lows, highs, color=GREEN, alpha=0.13, linewidth=0)
        axes.plot(list(means), values, "o-", color=GREEN, markersize=4, label="Mean, with its interval")
        if expert is not None:
            axes.axhline(expert, color=ORANGE, linestyle="--", linewidth=1.2, label="The expert's labels")
        axes.set(xlabel="People on the panel", ylabel=label, xticks=list(means))

    return picture(draw)


def scatter(points: Sequence[tuple[str, float, float]], labels: tuple[str, str]) -> str:
    def draw(axes: Axes) -> None:
        for name, x, y in points:
            axes.plot(x, y, "o", color=GREEN, markersize=5)
            axes.annotate(name, (x, y), (4, 3), textcoords="offset points", fontsize="small", color=INK)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.margins(0.1)

    return picture(draw)


def paired(sides: Mapping[str, Sequence[float]], label: str) -> str:
    def draw(axes: Axes) -> None:
        axes.plot(list(sides), list(sides.values()), "o-", color=GREY, markersize=4, linewidth=0.8)
        means = [sum(values) / len(values) for values in sides.values()]
        axes.plot(list(sides), means, "o-", color=GREEN, linewidth=2, label="Mean")
        axes.set(ylabel=label, xlim=(-0.4, len(sides) - 0.6))

    return picture(draw, left=0.18)


def _lines(
    axes: Axes,
    lines: Sequence[tuple[str, list[float], list[float]]],
    style: str,
    at: tuple[float | None, float | None],
) -> None:
    for place, (name, x, y) in reversed(list(enumerate(lines))):
        colour, width = (GREY, 0.8) if place else (GREEN, 1.8)
        axes.plot(x, y, drawstyle=style, color=colour, linewidth=width, label=name if place < 2 else "")
    if at[0] is not None and at[1] is not None:
        axes.plot(at[0], at[1], "o", color=ORANGE, clip_on=False, label="At its threshold for yes")


def _or_nan(number: float | None) -> float:
    return math.nan if number is None else number
