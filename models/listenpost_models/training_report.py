"""One page on how good a new detector is, for someone who has never heard of average precision."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import PercentFormatter
from scipy.special import expit

from listenpost_edge.pipeline.frontend import normalise, to_levels
from listenpost_proto.card import Card, Target

from .defaults import make_front_end
from .doubts import Doubt
from .held_out import HeldOut
from .material import LabelledAudio
from .ranking import curve
from .sources import Source, read_columns

SHOWN_DOUBTS = 12
_MAX_PLOTS = 24
_CALLS, _OTHERS = "#1b7f5c", "#8a94a0"


def summarise(target: Target) -> str:
    """The card's figures for one target, as a sentence."""
    figures = target.validation
    if figures is None or figures.average_precision is None:
        return "cannot tell how good it is"
    right = "" if figures.precision is None else f", and is right {figures.precision:.0%} of the time"
    return (
        f"says yes to {figures.recall:.0%} of the frames with a call{right} "
        f"(average precision {figures.average_precision:.2f}, from {figures.calls} calls)"
    )


def write_report(name: str, card: Card, held_out: HeldOut, doubts: Sequence[Doubt]) -> str:
    """Self-contained HTML. Unlike the card, it names files."""
    plots = {
        target.name: _plot(held_out, column, target)
        for column, target in enumerate(card.targets[:_MAX_PLOTS])
        if target.validation and target.validation.average_precision is not None
    }
    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    return (
        Environment(autoescape=True, trim_blocks=True)
        .from_string(template)
        .render(
            name=name,
            card=card,
            summarise=summarise,
            plots=plots,
            note=held_out.note,
            doubts=[(doubt, _picture(doubt, card)) for doubt in doubts[:SHOWN_DOUBTS]],
            all_doubts=len(doubts),
        )
    )


def _plot(held_out: HeldOut, column: int, target: Target) -> str:
    logits, truth = held_out.decided(column)
    ranked = curve(truth, expit(logits))
    figure = Figure(figsize=(9, 3))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.17, top=0.89, wspace=0.22)
    trade, spread = figure.subplots(1, 2)
    thresholds = np.r_[ranked.thresholds, 0]
    for shares, label, colour in (
        (ranked.recall, "Calls found", _CALLS),
        (ranked.precision, "Right when it says yes", "#c2571a"),
    ):
        trade.step(thresholds, np.r_[shares, shares[-1]], where="post", label=label, color=colour)
    trade.set(title="If you chose another threshold", xlabel="Threshold", ylim=(0, 1.03))
    trade.yaxis.set_major_formatter(PercentFormatter(1))
    trade.legend(loc="lower center", fontsize="small")
    for chosen, label, colour in ((~truth, "No call", _OTHERS), (truth, "Call", _CALLS)):
        counts, edges = np.histogram(expit(logits[chosen]), 20, (0, 1))
        spread.stairs(counts / counts.sum(), edges, fill=True, alpha=0.65, label=label, color=colour)
    spread.set(title="How the frames scored", xlabel="Score")
    spread.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    spread.legend(loc="upper center", fontsize="small")
    for axes in (trade, spread):
        axes.axvspan(target.no_below, target.yes_from, color="#f3e9c6", zorder=0)
        axes.set_xlim(0, 1)
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return base64.b64encode(image.getvalue()).decode()


def _picture(doubt: Doubt, card: Card) -> str:
    """A frame's length around the middle of the span."""
    front_end = make_front_end(card.front_end.frame_s, (card.front_end.low_hz, card.front_end.high_hz))
    first = max(0, round((doubt.start + doubt.end - front_end.frame_s) / 2 / front_end.column_s))
    with read_columns(Source(LabelledAudio(doubt.file, "", ""), doubt.channel, doubt.end), front_end) as read:
        levels = normalise(to_levels(read(first, first + front_end.columns))[None])[0]
    image = io.BytesIO()
    imsave(image, levels.T, vmin=0, vmax=2.2, cmap="magma", origin="lower", format="png")
    return base64.b64encode(image.getvalue()).decode()
