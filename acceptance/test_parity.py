"""Outputs and maps against PyTorch on the same weights."""

import functools

import numpy as np
import pytest
import torch
from scipy import ndimage

from . import networks
from .program import HEADS, QIU, SAMPLE, grid_affine, load, run, save


def relative(found, expected):
    return np.linalg.norm(np.ravel(found) - np.ravel(expected)) / np.linalg.norm(expected)


def compare(folder, model, folds, layers, *options, dtype=torch.float32):
    """`folds` are PyTorch functions of an input and a dict of taps. The last output is the one explained."""
    (description,) = run("models", "show", model)
    recipe = description["recipe"]
    (prepared,) = run("prepare", HEADS["colin27"], "--recipe", recipe["name"], "--out", folder)
    values = load(prepared["outputs"][0])[0]
    # Noise breaks the ties in the pools.
    values += np.random.default_rng(0).uniform(0.001, 0.02, values.shape).astype("f4") * values.max()
    common = [save(folder / "noisy.nii", values, grid_affine(recipe)), "--prepared", "--model", model, *options]

    x = networks.network_input(recipe, values).to(dtype).requires_grad_()
    outputs, saliency, cams = [], 0, dict.fromkeys(layers, 0)
    by_place = 0
    for fold in folds:
        taps = {}
        output = fold(x, taps)[0]
        *by_layer, by_input = torch.autograd.grad(output[-1] / len(folds), [*(taps[name] for name in layers), x])
        outputs.append(output.detach().numpy())
        saliency = saliency + by_input[0, 0].numpy()
        by_place = by_place + (by_layer[-2] * taps[layers[-2]]).sum(1)[0].detach().numpy()
        for name, gradient in zip(layers, by_layer, strict=True):
            cams[name] = cams[name] + (gradient.mean((2, 3, 4), keepdim=True) * taps[name]).sum(1)[0].detach().numpy()

    def map_of(*choice):
        return load(run("explain", *common, "--space", "layer", "--out", folder, *choice)[0]["outputs"][0])[0]

    (result,) = run("classify", *common)
    errors = {"output": relative(result.get("logits") or result["fold_scores"], outputs)}
    for name in layers:
        # A layer whose map is negative throughout has nothing to compare but its zeros.
        found, expected = map_of("--method", "gradcam", "--layer", name), np.maximum(cams[name], 0)
        errors[name] = relative(found, expected) if expected.any() else np.abs(found).max()
    assert any(cam.max() > 0 for cam in cams.values())
    # Like saliency it keeps each gradient in its place, so it feels every pool that rounding tips another way.
    placed = relative(map_of("--method", "hirescam", "--layer", layers[-2]), np.maximum(by_place, 0))
    sharp = relative(map_of("--method", "saliency", "--smooth", 0), np.abs(saliency))
    smooth = relative(map_of("--method", "saliency"), ndimage.gaussian_filter(np.abs(saliency), 0.8))
    print(
        {
            name: f"{error:.1e}"
            for name, error in (errors | {"hirescam": placed, "saliency": smooth, "unsmoothed": sharp}).items()
        }
    )
    assert max(errors.values()) < 1e-3
    assert max(placed, sharp, smooth) < 5e-2


def untrained(folder, architecture, width):
    run("models", "init", "--arch", architecture, "--width", width, "--out", folder / "start.safetensors")
    torch.manual_seed(0)
    return networks.read_model(folder / "start.safetensors")


WIDE = [(2, False, 71.3), (1, True, None)] + ([] if SAMPLE else [(8, True, 83.25), (8, False, None), (3, True, 60)])


@pytest.mark.parametrize(("width", "zipped", "age"), WIDE)
def test_wide_cnn_from_a_checkpoint(scratch, width, zipped, age):
    weights = untrained(scratch, "wide-cnn", width)[1] | networks.age_weights()
    checkpoint = networks.write_liu_checkpoint(scratch / "liu.pth.tar", weights, zipped)
    fold = functools.partial(networks.wide_cnn, weights, age=age)
    compare(scratch, checkpoint, [fold], ["block2", "block3", "block4"], *(["--age", age] if age else []))


@pytest.mark.parametrize(("depth", "width"), [(18, 16)] + ([] if SAMPLE else [(34, 64)]))
def test_resattnet_with_attention_on(scratch, depth, width):
    description, weights = untrained(scratch, f"resattnet{depth}", width)
    for name, value in weights.items():
        if name.endswith(("gamma", "norm.weight", "running_var")):
            value.uniform_(0.6, 1.4)
        elif name.endswith(("norm.bias", "running_mean")):
            value.normal_(0, 0.1)
        elif ".attention." in name:
            value.mul_(4)
    model = networks.write_model(scratch / "model.safetensors", description, weights)
    layers = ["stem", "stage1", "stage2", "stage3", "stage4"]
    # This deep, PyTorch's own f32 is 2e-3 from its f64 at the first layers. At full width f64 takes about 10 GB.
    exact = functools.partial(networks.resattnet, {name: value.double() for name, value in weights.items()})
    compare(scratch, model, [exact], layers, dtype=torch.float64)


def test_qiu(scratch):
    folds = [functools.partial(networks.qiu, weights) for weights in networks.read_qiu(QIU)]
    compare(scratch, QIU, folds, ["block1", "block2", "block3", "block4"])


VARIATIONS = [
    "wide-cnn --width 2 --norm batch --first-kernel 7 --added-blocks 1 --age-encoding concatenated",
    "resnet18 --width 16 --stem k7 --norm instance",
    "wide-cnn --width 2 --first-kernel 3 --age-encoding sinusoid",
    "alexnet",
    "vgg --width 8",
    "resnet34 --width 8 --stem k1-k3",
    "resnet18 --width 8 --stem zhang",
]


@pytest.mark.parametrize("variation", VARIATIONS[:2] if SAMPLE else VARIATIONS)
def test_variations_and_baselines(scratch, variation):
    run("models", "init", "--arch", *variation.split(), "--out", model := scratch / "model.safetensors")
    description, weights = networks.read_model(model)
    # An untrained network's logits are mostly their bias, which would hide any fault.
    weights |= {name: value * 0 for name, value in weights.items() if name.startswith("head") and "bias" in name}
    networks.write_model(model, description, weights)
    recipe, age = description["recipe"], 71.5 if "age" in variation else None
    values = np.random.default_rng(0).random(recipe["shape"], np.float32)
    (result,) = run(
        "classify", save(scratch / "x.nii", values, grid_affine(recipe)), "--prepared", "--model", model, "--age", 71.5
    )
    expected = networks.forward(description, weights, networks.network_input(recipe, values), age=age)
    assert relative(result["logits"], expected.numpy()) < 1e-3


def test_lius_release_is_imported_under_its_name(scratch, monkeypatch):
    monkeypatch.setenv("SULCUS_MODELS", str(scratch / "library"))
    weights = untrained(scratch, "wide-cnn", 1)[1] | networks.age_weights()
    released = networks.write_liu_checkpoint(scratch / "age_expansion_8_model_low_loss.pth.tar", weights, False)
    assert [(entry["name"], entry["state"]) for entry in run("models", "import", released)] == [
        ("liu2020", "installed")
    ]
    (description,) = run("models", "show", "liu2020")
    assert description["age"] == "required"
    assert "not verified" in description["training"]["data"]
