"""The built-in models and the simulator, from raw files, on anatomies that neither model was trained on."""

import os

import numpy as np
import pytest
from scipy import ndimage

from . import networks
from .program import HEADS, QIU, SAMPLE, load, run, save

# BUILT_IN names candidates for their places.
MODELS = os.environ.get("BUILT_IN", "atrophy-cnn atrophy-resattnet").split()
HELD_OUT = [HEADS["colin27"], HEADS["siemens"]]
CLASSES = ["none", "mild", "marked"]
each_model = pytest.mark.parametrize("model", MODELS[:1] if SAMPLE else MODELS)


def simulate(folder, count, *options, sources=HELD_OUT):
    rows = run("simulate", "--out", folder, "--subjects", count, *options, "--from", *sources)
    return [row | {"path": next((folder / row["participant_id"]).rglob("*_T1w.nii.gz"))} for row in rows]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("heads") / "all", 3 if SAMPLE else 60, "--seed", 101)


@pytest.fixture(scope="module")
def elderly(tmp_path_factory):
    return simulate(
        tmp_path_factory.mktemp("heads") / "old", 1 if SAMPLE else 20, "--classes", "none", "--age", 85, "--seed", 102
    )


def classify(model, paths):
    results = run("classify", *paths, "--model", model)
    assert [result["status"] for result in results] == ["ok"] * len(paths)
    return results


@each_model
def test_the_classes_are_told_apart(model, cohort):
    results, truth = classify(model, [row["path"] for row in cohort]), np.array([row["diagnosis"] for row in cohort])
    assert results[0]["classes"] == CLASSES
    margins = np.array([result["logits"][2] - result["logits"][0] for result in results])
    labels = np.array([result["label"] for result in results])
    area = np.mean(margins[truth == "marked", None] > margins[truth == "none"])
    balanced = np.mean([np.mean(labels[truth == name] == name) for name in CLASSES])
    confusion = [[int(np.sum((truth == row) & (labels == column))) for column in CLASSES] for row in CLASSES]
    print(f"{model}: AUC {area:.3f}, balanced accuracy {balanced:.2f}, {confusion}")
    for anatomy in sorted({row["anatomy"] for row in cohort}):
        print(anatomy, np.mean((labels == truth)[[row["anatomy"] == anatomy for row in cohort]]).round(2))
    assert area >= 0.95
    assert balanced >= (0.6 if SAMPLE else 0.75)


@each_model
def test_healthy_heads_are_none(model, elderly):
    real = classify(model, HELD_OUT)
    labels = [result["label"] for result in classify(model, [row["path"] for row in elderly])]
    print(model, [round(result["probabilities"][0], 3) for result in real], f"{labels.count('none')} of {len(labels)}")
    assert [result["label"] for result in real] == ["none"] * len(real)
    assert labels.count("none") >= 0.9 * len(labels)


def painted(folder, head):
    """Atrophy by plain morphology: each hippocampus loses its outer shell, and each horn gains one."""
    values, affine = load(head)
    if np.linalg.norm(affine[:3, :3], axis=0).min() > 1.5:
        # The shell is thinner than such voxels, and would come out as specks.
        values = ndimage.affine_transform(values, np.eye(3) / 2, output_shape=2 * np.array(values.shape) - 1)
        affine = affine @ np.diag([0.5, 0.5, 0.5, 1])
        head = save(folder / head.name, values, affine)
    labels = load(run("prepare", head, "--recipe", "zhang", "--out", folder)[0]["outputs"][2])[0]
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    hippocampi, horns = np.isin(labels, [48, 99]), np.isin(labels, [5, 56])
    depth = ndimage.gaussian_filter(hippocampi.astype("f4"), 1.5 / spacing)
    lost = hippocampi & (depth < np.quantile(depth[hippocampi], 0.35))
    lost |= ~hippocampi & (ndimage.distance_transform_edt(~horns, spacing) <= 2)
    share, fluid = (
        ndimage.gaussian_filter(lost.astype("f4"), 0.5 / spacing),
        np.median(values[np.isin(labels, [41, 92])]),
    )
    return save(folder / f"painted-{head.name}", values + share * (fluid - values), affine)


@each_model
@pytest.mark.parametrize("head", ["colin27"] if SAMPLE else ["colin27", "siemens"])
def test_atrophy_made_another_way_is_seen(model, head, tmp_path):
    (result,) = classify(model, [painted(tmp_path, HEADS[head])])
    print(model, head, result["label"], round(result["probabilities"][0], 3))
    assert result["label"] != "none"


def densities(folder, model, rows, *options):
    """How much denser than chance each map's top 5% is in atrophied tissue, within the brain."""
    found, paths = [], [row["path"] for row in rows]
    for row, result in zip(rows, run("explain", *paths, "--model", model, "--out", folder, *options), strict=True):
        values, brain = load(result["outputs"][0])[0], row["brain"]
        top = values[brain] >= np.quantile(values[brain], 0.95)
        found.append(row["truth"][top].mean() / row["truth"].mean())
    return found


@pytest.fixture(scope="module")
def marked(cohort, tmp_path_factory):
    rows = [row for row in cohort if row["diagnosis"] == "marked"][:6]
    for row, result in zip(
        rows, run("prepare", *[row["path"] for row in rows], "--out", tmp_path_factory.mktemp("m")), strict=True
    ):
        row["brain"] = load(result["outputs"][1])[0] > 0
        truth = next((row["path"].parents[2] / "derivatives").rglob(f"{row['participant_id']}_atrophy.nii.gz"))
        row["truth"] = load(truth)[0][row["brain"]] >= 5
    return rows


def with_random_weights(folder, model):
    run("models", "convert", model, "--out", control := folder / "control.safetensors")
    description, weights = networks.read_model(control)
    random = np.random.default_rng(0)
    for name, value in weights.items():
        if value.dim() > 1:
            weights[name] = value.new_tensor(random.normal(0, float(value.std()), value.shape))
    return networks.write_model(control, description, weights)


@each_model
def test_the_default_map_lies_on_the_atrophy_and_not_with_random_weights(model, marked, tmp_path):
    control = with_random_weights(tmp_path, model)
    trained, untrained = (densities(tmp_path, which, marked) for which in (model, control))
    print(f"{model}: {np.round(trained, 1)}, and with random weights {np.round(untrained, 1)}")
    assert np.mean(trained) >= 3 > np.mean(untrained)


METHODS = [
    "gradcam",
    "hirescam",
    "saliency",
    "smoothgrad",
    "integrated-gradients --baseline zero",
    "integrated-gradients --baseline blur",
    "occlusion --baseline zero",
    "occlusion --baseline blur",
    "attention",
]


@each_model
def test_every_method_is_scored_against_the_true_atrophy(model, marked, tmp_path):
    control, scores = with_random_weights(tmp_path, model), {}
    attends = run("models", "show", model)[0]["architecture"]["kind"] == "resattnet"
    for method in [method for method in METHODS if attends or method != "attention"]:
        options = ["--method", *method.split()]
        trained, untrained = (
            densities(tmp_path, model, marked[:4], *options),
            densities(tmp_path, control, marked[:2], *options),
        )
        print(
            f"{model}, {method}: {np.mean(trained):.1f} {np.round(trained, 1)}; random weights {np.mean(untrained):.1f}"
        )
        scores[method] = np.mean(trained)
    assert scores["saliency"] > 1


@pytest.mark.parametrize("source", ["colin27"] if SAMPLE else ["template", *HEADS])
def test_qius_score_rises_with_severity(source, tmp_path):
    options, sources = ["--age", 65, "--seed", 103], [HEADS.get(source, source)]
    levels = [0, 1] if SAMPLE else [0, 0.5, 1]
    heads = [simulate(tmp_path / str(level), 1, "--severity", level, *options, sources=sources)[0] for level in levels]
    scores = [result["score"] for result in classify(QIU, [head["path"] for head in heads])]
    print(source, np.round(scores, 2))
    assert np.all(np.diff(scores) > 0)
