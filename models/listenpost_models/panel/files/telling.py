"""A report of agreement for people: as text, and as the plot of every pair's precision and recall."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from listenpost_proto.errors import ListenpostError

from ..size import HIGH_FROM
from .figures import Report

_PAIRS_LISTED = 15
_PLOTTED = 12
_GREEN, _AMBER = "#1c6b57", "#b8740a"


def as_text(report: Report) -> str:
    lines = []
    for target, one in report.get("targets", {"": report}).items():
        lines += [*([target, "=" * len(target)] if target else []), *_lines(one), ""]
    if len(report.get("targets", ())) > 1:
        lines.append(f"Mean alpha of the targets: {_shown(report['alpha'])}")
    # Names come from the file, and must not steer the terminal.
    return "\n".join("".join(x if x.isprintable() else "?" for x in line) for line in lines).rstrip()


def _lines(report: Report) -> Iterator[str]:
    units = f"units of about {report['unit_s']:g} s" if "unit_s" in report else "items"
    yield f"{len(report['annotators'])} annotator(s); {report['units']:,} {units} with two answers or more"
    yield f"Labels: {report['labels']}"
    if report.get("ends_assumed"):
        yield "A recording of unknown length is taken to end with its last box."
    yield ""
    after = {"alpha": f"{report['level']} level; {report['reliability']}"}
    if report["alpha_low"] is not None:
        interval = f"{report['alpha_low']:.3f} to {report['alpha_high']:.3f}"
        after["alpha"] += f"; 95% interval {interval}, from {report['blocks']:,} {report['blocks_are']}"
    titles = {"alpha": "Krippendorff's alpha", "mean_cohen_kappa": "Mean Cohen's kappa"}
    for name, title in (titles | {"fleiss_kappa": "Fleiss's kappa"}).items():
        remark = report["undefined"].get(name) or after.get(name, "")
        yield f"{title:22}{_shown(report[name]):>6}  {remark}".rstrip()
    if report["alpha"] is not None and (
        doubt := report["undefined"].get("alpha_low") or report["interval_warning"]
    ):
        yield doubt
    people = [one for one in report["annotators"] if "f1" in one]
    if people and report["units"]:
        yield from ("", f"Against {report['expert'] or 'the majority of the others'}:")
        rows = [
            [
                one["name"],
                f"{one['tp'] + one['fp']:,}",
                *_scores(one),
                (one["profile"] or "") + ", outlier" * one["outlier"],
            ]
            for one in people
        ]
        yield from _table(["Annotator", "Marks", "Precision", "Recall", "F1", ""], rows)
    if 0 < len(report["pairs"]) <= _PAIRS_LISTED:
        events = {(one["reference"], one["other"]): one for one in report.get("events", ())}
        rows = [
            [
                f"{x['other']} against {x['reference']}",
                f"{x['units']:,}",
                _shown(x["cohen_kappa"]),
                *_scores(x),
            ]
            + [_shown(events.get((x["reference"], x["other"]), {}).get("f1"))] * bool(events)
            for x in report["pairs"]
        ]
        yield ""
        yield from _table(["Pair", "Shared", "Kappa", "Precision", "Recall", "F1", "F1 of boxes"], rows)
    if "more_people" in report:
        yield from ("", *textwrap.wrap(report["more_people"]["text"], 100))
        if report["plateau"] and len(report["panel_sizes"]) > 1:
            scores = ", ".join(f"{x['size']}: {x['f1']:.2f}" for x in report["panel_sizes"])
            yield from textwrap.wrap(
                f"F1 against {report['expert']}, by the size of the panel: {scores}", 100
            )


def _shown(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def _scores(tally: Report) -> list[str]:
    return [_shown(tally[name]) for name in ("precision", "recall", "f1") if name in tally]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    header = header[: len(rows[0])]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = zip(row, widths, header, strict=True)
        yield "  ".join(
            cell.rjust(width) if title and place else cell.ljust(width)
            for place, (cell, width, title) in enumerate(cells)
        ).rstrip()


def save_plot(report: Report, path: Path) -> None:
    """Each pair shows twice, once with either as the reference."""
    from matplotlib.figure import Figure

    each = list(report.get("targets", {"": report}).items())[:_PLOTTED]
    if "more_people" not in each[0][1]:
        raise ListenpostError("The plot needs one label that counts as a mark. Name it with --target.")
    columns = min(3, len(each))
    rows = -(-len(each) // columns)
    figure = Figure(figsize=(4.2 * columns, 4.4 * rows), layout="constrained")
    for place, (target, one) in enumerate(each, 1):
        axes = figure.add_subplot(rows, columns, place, aspect=1, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.fill_between([HIGH_FROM, 1], HIGH_FROM, 1, color=_GREEN, alpha=0.1, linewidth=0)
        points = [
            point
            for x in one["pairs"]
            if None not in (x["precision"], x["recall"])
            for point in (
                (x["recall"], x["precision"], x["reference"]),
                (x["precision"], x["recall"], x["other"]),
            )
        ]
        for is_expert, colour, marker in ((False, _GREEN, "o"), (True, _AMBER, "D")):
            if some := [point[:2] for point in points if (point[2] == one["expert"]) == is_expert]:
                label = "against the expert" if is_expert else "one against another"
                faint = 0.3 if len(some) > 100 else 0.9
                axes.scatter(
                    [x for x, _ in some],
                    [y for _, y in some],
                    s=22,
                    c=colour,
                    marker=marker,
                    alpha=faint,
                    label=label,
                    linewidths=0,
                )
        axes.set(xlabel="Recall: the other's calls found", ylabel="Precision: own marks that the other made")
        axes.set_title(f"{target} alpha {_shown(one['alpha'])}".strip(), parse_math=False)
        if points and one["expert"]:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise ListenpostError(f"Cannot write the plot {path}: {error}") from None
