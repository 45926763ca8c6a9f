"""Every figure of the published reference values. Each test compares a whole entry, so none is missed."""

import csv
import json
import random
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import product
from statistics import fmean

import numpy as np
import pytest
import yaml

from listenpost_models.panel.alpha import alpha, mmae
from listenpost_models.panel.bootstrap import estimate
from listenpost_models.panel.boxes import Box, marked_units, places
from listenpost_models.panel.marking import event_tallies, marking, merge_boxes, unit_ratings
from listenpost_models.panel.merging import dawid_skene, majority, soft_labels
from listenpost_models.panel.pairs import fleiss_kappa, mean_cohen_kappa, mean_of_defined, pairs
from listenpost_models.panel.profiles import profiles
from listenpost_models.panel.ratings import MISSING, YES, from_matrix
from listenpost_models.panel.size import panel_curve
from listenpost_models.panel.stopping import is_decided
from listenpost_models.ranking import curve
from listenpost_models.studies.plans import Plan
from listenpost_models.studies.untrained import study_labels

TARGETS = ("Whistle", "Click", "Buzz")
ANNOTATORS = ("annotator1", "annotator2")


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "annotators"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "reference-values.json").read_text())


def assert_holds(figures, entry, tolerance=1e-6, apart_from=()):
    assert set(figures) >= set(entry) - {"units", "by", *apart_from}
    for name in set(entry) - {"units", "by", *apart_from}:
        if isinstance(entry[name], dict):
            assert_holds(figures[name], entry[name], tolerance)
        else:
            np.testing.assert_allclose(figures[name], entry[name], rtol=0, atol=tolerance, err_msg=name)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def alphas(ratings):
    return {f"alpha_{level}": alpha(ratings, level).value for level in ("nominal", "ordinal", "interval")}


def scores(tally):
    return {name: getattr(tally, name) for name in ("tp", "fp", "fn", "precision", "recall", "f1")}


def of_two(reference, other):
    ratings = from_matrix([reference, other], 2)
    [pair] = pairs(ratings, 1)
    return {
        "n": pair.shared,
        "tn": round(pair.same * pair.shared) - pair.tally.tp,
        "same": pair.same,
        "cohen_kappa": pair.kappa,
        "fleiss_kappa": fleiss_kappa(ratings).value,
        **scores(pair.tally),
        **alphas(ratings),
    }


def test_krippendorffs_example(expected):
    entry = expected["krippendorff_2011_example"]
    matrix = [[MISSING if value is None else value - 1 for value in row] for row in entry["ratings"]]
    assert_holds(alphas(from_matrix(matrix, 5)), entry, apart_from=["ratings"])


@pytest.fixture(scope="module")
def apocado(folder):
    """The starts of the sections that both finished, and each target's (is a box, box)."""
    starts = [
        datetime.fromisoformat(name[:10].replace("_", "-") + name[10:19].replace("_", ":"))
        for row in read_csv(folder / "apocado" / "APOCADO_status.csv")
        if {row[annotator] for annotator in ANNOTATORS} == {"FINISHED"} and (name := row["filename"])
    ]
    sections = {start: index for index, start in enumerate(starts)}
    marks = defaultdict(list)
    for row in read_csv(folder / "apocado" / "APOCADO_results.csv"):
        span = float(row["start_time"]), float(row["end_time"])
        start = datetime.fromisoformat(row["start_datetime"]) + timedelta(seconds=0.5 - span[0])
        if (section := sections.get(start.replace(microsecond=0, tzinfo=None))) is not None:
            box = Box(section, *span, ANNOTATORS.index(row["annotator"]))
            marks[row["annotation"]].append((row["is_box"] == "1", box))
    return starts, marks


def sections_marked(apocado, target):
    starts, marks = apocado
    matrix = np.zeros((2, len(starts)), int)
    for _, box in marks[target]:
        matrix[box.annotator, box.stretch] = 1
    return matrix


def marking_of(apocado, target, seed=0):
    starts, marks = apocado
    boxes = [box for is_box, box in marks[target] if is_box]
    random.Random(seed).shuffle(boxes)
    return marking([(0, 10)] * len(starts), list(product(range(len(starts)), (0, 1))), boxes, 2)


def test_apocado_sections(apocado, expected):
    figures = {target: of_two(*sections_marked(apocado, target)) for target in TARGETS}
    assert_holds(figures, expected["apocado"]["sections"])


def test_apocado_events(apocado, expected):
    figures = {}
    for target in TARGETS:
        tally = event_tallies(marking_of(apocado, target))[0, 1]
        counts = {"boxes_annotator1": tally.tp + tally.fn, "boxes_annotator2": tally.tp + tally.fp}
        figures[target] = scores(tally) | counts | {"matched": tally.tp}
    assert_holds(figures, expected["apocado"]["events"])


def test_apocado_box_groups_in_any_order(apocado, expected):
    figures = {}
    for target in TARGETS:
        merged = merge_boxes(marking_of(apocado, target))
        assert merge_boxes(marking_of(apocado, target, seed=1)) == merged
        kept = [box.end - box.start for box, _ in merged if box.value == YES]
        figures[target] = {"majority_boxes": len(kept), "mean_duration_s": fmean(kept)}
    assert_holds(figures, expected["apocado"]["box_groups"])


def test_apocado_one_second_sections(apocado, expected):
    figures = {}
    for target in TARGETS:
        marked = marking_of(apocado, target)
        ratings, units = unit_ratings(marked, 1)
        own = [places([box for box in marked.boxes if box.annotator == who]) for who in (0, 1)]
        figures[target] = {
            "adopted": np.bincount(ratings.annotator[ratings.value == YES]),
            "published": [marked_units(boxes, units, as_published=True).sum() for boxes in own],
            "alpha_nominal": alpha(ratings).value,
        }
    assert_holds(figures, expected["apocado"]["one_second_sections"])


def test_apocado_interval(apocado, expected):
    entry = expected["apocado"]["whistle_alpha_interval"]
    statistic = alpha(from_matrix(sections_marked(apocado, "Whistle"), 2))
    by_hour, by_section = estimate(statistic, [x.day * 24 + x.hour for x in apocado[0]]), estimate(statistic)
    assert by_hour.blocks == 27
    figures = {"by_hour": [by_hour.low, by_hour.high], "by_section": [by_section.low, by_section.high]}
    assert_holds(figures, entry, entry["tolerance"], apart_from=["tolerance"])


def test_reed_warbler(folder, expected):
    rated = []
    for path in sorted((folder / "saipan-reed-warbler").glob("*.csv")):
        rows = [[cell.strip() for cell in list(row.values())[:4]] for row in read_csv(path)]
        rated.append(
            {
                (name.lower().removesuffix(".wav"), hour, minute): int(heard == "TRUE")
                for name, hour, minute, heard in rows
                if heard in ("TRUE", "FALSE")
            }
        )
    first, second = rated
    shared, either = sorted(first.keys() & second.keys()), sorted(first.keys() | second.keys())
    with_single = from_matrix([[answers.get(unit, MISSING) for unit in either] for answers in rated], 2)
    figures = of_two(*([answers[unit] for unit in shared] for answers in rated)) | {
        "rated_by_alex": len(first),
        "rated_by_jie": len(second),
        "recordings_shared": len({name for name, _, _ in shared}),
        "alpha_nominal_with_single_rated_units_kept": alpha(with_single).value,
    }
    assert_holds(figures, expected["saipan-reed-warbler"])


def test_casey_d_calls(folder, expected):
    rows = read_csv(next((folder / "casey-dcalls").glob("*.csv")))
    analyst, detector, verdict, snr = (
        np.array([float(row[column]) for row in rows])
        for column in ("detect_t1", "detect_t2", "verdict", "snr")
    )
    plain, weighted = curve(verdict, snr), curve(verdict, snr, np.where(analyst == 0, 10, 1))
    figures = {
        "detector_vs_analyst": of_two(analyst, detector),
        "detector_vs_verdict": of_two(verdict, detector),
        "analyst_vs_verdict": of_two(verdict, analyst),
        "agreement_on_events": of_two(analyst, detector),
        "ranking": {
            "auc": plain.auc,
            "ap": plain.average_precision,
            "auc_weighted": weighted.auc,
            "ap_weighted": weighted.average_precision,
        },
    }
    assert_holds(figures, expected["casey-dcalls"])


@pytest.fixture(scope="module")
def bluebirds(folder):
    """The annotators' ids, their ratings with a row for each, and the truth."""
    labels, truth = (
        yaml.safe_load((folder / "bluebirds" / name).read_text()) for name in ("labels.yaml", "gt.yaml")
    )
    matrix = np.array([[labels[who][image] for image in sorted(truth)] for who in sorted(labels)], int)
    return sorted(labels), matrix, np.array([truth[image] for image in sorted(truth)], int)


def of_a_crowd(ratings, truth):
    merged, shares, each = majority(ratings, 0), soft_labels(ratings, (0, 1)), pairs(ratings, 1)
    ranked, against_truth = curve(truth, shares), of_two(truth, merged)
    return {
        "raters": ratings.annotators,
        "items": ratings.units,
        "ratings": len(ratings.unit),
        "positives_in_truth": truth.sum(),
        "alpha_nominal": alpha(ratings).value,
        "fleiss_kappa": fleiss_kappa(ratings).value,
        "majority": against_truth
        | {
            "ties_counted_negative": ((shares == 0.5) & (merged == 0)).sum(),
            "positives": merged.sum(),
            "accuracy": against_truth["same"],
        },
        "soft_labels": {"mean": shares.mean(), "auc": ranked.auc, "ap": ranked.average_precision},
        "pairs": {
            "pairs_with_kappa": sum(pair.kappa is not None for pair in each),
            "mean_cohen_kappa": mean_cohen_kappa(each),
            "pairs_with_f1": sum(pair.tally.f1 is not None for pair in each),
            "mean_f1": mean_of_defined(pair.tally.f1 for pair in each),
        },
    }


def stopping_early(columns, truth):
    """Votes are read in order until the rule says stop."""
    used = [next(n for n in range(1, 14) if is_decided(votes[:n])) for votes in columns]
    early = np.array([2 * sum(votes[:n]) > n for votes, n in zip(columns, used, strict=True)])
    full = np.array([sum(votes[:13]) > 6 for votes in columns])
    return np.array(used), (early == truth).mean(), (full == truth).mean(), (early == full).mean()


def test_bluebirds_complete(bluebirds, expected):
    ids, matrix, truth = bluebirds
    ratings = from_matrix(matrix, 2)
    entry = expected["bluebirds"]["complete"]
    # This is the setting at which the second accuracy was reached, and no result.
    few = entry["dawid_skene"]["iterations_crowd_kit_default_stop"]
    settled, hasty = (dawid_skene(ratings, iterations).argmax(axis=1) for iterations in (100, few))
    each = profiles(ratings, truth, 1)
    leanings = [profile.leaning for profile in each]
    figures = of_a_crowd(ratings, truth) | {
        "dawid_skene": {
            "accuracy_100_iterations": (settled == truth).mean(),
            "positives": settled.sum(),
            "accuracy_crowd_kit_default_stop": (hasty == truth).mean(),
            "iterations_crowd_kit_default_stop": few,
        },
        "profiles_vs_truth": {
            "precision_above_recall": leanings.count("conservative"),
            "precision_below_recall": leanings.count("permissive"),
            "equal": leanings.count("balanced"),
            "mean_f1": fmean(profile.tally.f1 for profile in each),
            "first_three_raters_tp_fp_fn": {
                str(ids[x.annotator]): [x.tally.tp, x.tally.fp, x.tally.fn] for x in each
            },
        },
        "subgroup_majority_accuracy": {str(x.size): x.accuracy for x in panel_curve(ratings, truth, 1)},
    }
    assert_holds(figures, entry, apart_from=["lead_by_4"])


def test_bluebirds_panel_size_study(bluebirds, expected):
    _, matrix, truth = bluebirds
    entry = expected["bluebirds"]["complete"]["subgroup_majority_accuracy"]
    plan = Plan("panel-labels", panels=40)
    study = study_labels(from_matrix(matrix * YES, 3), truth * YES, None, plan, "bluebird")
    accuracies = {str(row.size): row.scores["Accuracy"] for row in study.rows}
    assert_holds({size: one.mean.value for size, one in accuracies.items()}, entry)
    # The panels that were drawn converge on the same.
    for one in accuracies.values():
        assert fmean(one.each) == pytest.approx(one.mean.value, abs=3 * one.spread / plan.panels**0.5)
    assert accuracies["13"].difference.low > 0


def test_bluebirds_early_stop(bluebirds, expected):
    _, matrix, truth = bluebirds
    entry = expected["bluebirds"]["complete"]["lead_by_4"]
    used, *rest = stopping_early(matrix.T.tolist(), truth)
    names = "votes_used", "accuracy", "accuracy_first_13", "same_as_first_13"
    assert_holds(dict(zip(names, [used.sum(), *rest], strict=True)), entry, apart_from=["random_order"])

    # The rule is asked once for each count of yes and no, and a thousand orders are looked up in that.
    stops = np.array([[is_decided([1] * yes + [0] * no) for no in range(14)] for yes in range(14)])
    orders = np.random.default_rng(0).permuted(np.tile(matrix.T, (1000, 1)), axis=1)
    yes, truths = orders[:, :13].cumsum(axis=1), np.tile(truth, 1000)
    used = stops[yes, np.arange(1, 14) - yes].argmax(axis=1) + 1
    early, full = 2 * yes[np.arange(len(yes)), used - 1] > used, yes[:, -1] > 6
    shuffled = entry["random_order"]
    assert used.mean() == pytest.approx(shuffled["mean_votes"], abs=0.05)
    figures = {"accuracy": early == truths, "accuracy_13": full == truths, "same_as_13": early == full}
    assert_holds({name: x.mean() for name, x in figures.items()}, shuffled, 0.005, apart_from=["mean_votes"])


def test_bluebirds_thinned(bluebirds, expected):
    _, matrix, truth = bluebirds
    who, image = np.indices(matrix.shape)
    ratings = from_matrix(np.where((who + image) % 39 < 2 + image % 11, matrix, MISSING), 2)
    assert_holds(of_a_crowd(ratings, truth), expected["bluebirds"]["thinned"])
    assert "2 to 12" in fleiss_kappa(ratings).note


def test_bluebirds_three_way(bluebirds, expected):
    panels = np.digitize(bluebirds[1].reshape(3, 13, -1).sum(axis=1), [5, 9])
    two = from_matrix(panels[:2], 3)
    figures = alphas(from_matrix(panels, 3)) | {
        "class_counts_per_panel": [np.bincount(panel) for panel in panels],
        "alpha_ordinal_panels_0_1": alpha(two, "ordinal").value,
        "alpha_ordinal_panels_0_1_without_reference_2s": alpha(two.on(panels[0] != 1), "ordinal").value,
        "mmae": mmae(panels[0], panels[1]).value,
    }
    assert_holds(figures, expected["bluebirds"]["three_way"], apart_from=["confusion_rows_reference"])
