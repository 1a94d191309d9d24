"""`sulcus metrics` against scikit-learn and SciPy."""

import subprocess

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from .cohorts import write_table
from .program import BINARY, SAMPLE, run

CLASSES = ["CN", "MCI", "AD", "other"]


def table(path, truth, probabilities, classes):
    rows = [
        {"participant_id": f"s{number}", "diagnosis": classes[label]}
        | {f"p_{name}": float(share) for name, share in zip(classes, shares, strict=True)}
        for number, (label, shares) in enumerate(zip(truth, probabilities, strict=True))
    ]
    return write_table(path, rows)


def drawn(random, truth, count, votes):
    """Shares of a few votes are full of ties, within a scan and between scans, and lie on the edges of bins."""
    shares = np.array([random.dirichlet(1 + np.eye(count)[label]) for label in truth])
    return random.multinomial(votes, shares) / votes if votes else shares


@pytest.mark.parametrize("votes", [4, 10, None])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_figures_are_scikit_learns(tmp_path, count, votes):
    for seed in range(2 if SAMPLE else 20):
        random = np.random.default_rng(seed)
        truth = np.r_[np.arange(count), random.choice(count, random.integers(5, 300), p=random.dirichlet([2] * count))]
        shares, is_of = drawn(random, truth, count, votes), np.eye(count)[truth]
        (found,) = run("metrics", table(tmp_path / "p.csv", truth, shares, CLASSES[:count]))
        predicted = shares.argmax(1)
        recalls = metrics.recall_score(truth, predicted, average=None)
        expected = {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "micro_auc": metrics.roc_auc_score(is_of, shares, average="micro"),
            "macro_auc": metrics.roc_auc_score(is_of, shares, average="macro"),
            "brier": metrics.brier_score_loss(truth, shares),
        } | ({"specificity": recalls[0], "sensitivity": recalls[1]} if count == 2 else {})
        assert {name: found[name]["value"] for name in expected} == pytest.approx(expected, abs=1e-6)
        for name, values in (
            ("class_auc", metrics.roc_auc_score(is_of, shares, average=None)),
            ("class_recall", recalls),
        ):
            assert [figure["value"] for figure in found[name]] == pytest.approx(values, abs=1e-6)
        assert found["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
        for label, bins in enumerate(found["calibration"]):
            curve = [[one[name] for one in bins] for name in ("observed", "probability")]
            np.testing.assert_allclose(curve, calibration_curve(truth == label, shares[:, label], n_bins=10), atol=1e-6)


def test_a_class_with_nobody_is_undefined(tmp_path):
    truth = np.arange(20) % 2 * 2
    shares = drawn(np.random.default_rng(0), truth, 3, 10)
    (found,) = run("metrics", path := table(tmp_path / "p.csv", truth, shares, CLASSES[:3]))
    for figure in found["balanced_accuracy"], found["macro_auc"], found["class_auc"][1], found["class_recall"][1]:
        assert figure == {"value": None, "low": None, "high": None}
    assert found["class_auc"][2]["value"] == pytest.approx(metrics.roc_auc_score(truth == 2, shares[:, 2]), abs=1e-6)
    lines = subprocess.run([BINARY, "metrics", path], capture_output=True, text=True, check=True).stdout.splitlines()
    undefined = [line.split("  ")[1] for line in lines if line.endswith("undefined")]
    assert undefined == ["Balanced accuracy", "AUC of MCI", "Macro AUC"]


# The last has so many that the normal curve stands in for the exact sum.
@pytest.mark.parametrize(("first", "second"), [(0, 0), (1, 0), (7, 7), (3, 12), (90, 30), (10_200, 10_000)])
def test_the_paired_test_is_mcnemars(tmp_path, first, second):
    rights = np.array([[1, 0]] * first + [[0, 1]] * second + [[1, 1], [0, 0]] * 5)
    truth = np.arange(len(rights)) % 2
    a, b = (
        table(tmp_path / f"{side}.csv", truth, np.eye(2)[truth ^ (1 - rights[:, side])], CLASSES[:2]) for side in (0, 1)
    )
    found = run("metrics", a, "--against", b)[0]["comparison"]
    assert (found["only_first_right"], found["only_second_right"], found["test"]) == (first, second, "McNemar's test")
    expected = stats.binomtest(first, first + second).pvalue if first + second else 1
    assert found["p_value"] == pytest.approx(expected, rel=1e-4 if first > 1000 else 1e-9)
    assert found["accuracy"]["value"] == pytest.approx((first - second) / len(rights))
