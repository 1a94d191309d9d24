"""The networks in PyTorch, as functions of a model file's tensors: the oracle for values and a peer for speed."""

import json
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from .program import Array

Weights = dict[str, Tensor]
Taps = dict[str, Tensor]
# Each convolution's stride and padding.
STEMS = {"k7": [(2, 3)], "k3": [(1, 1)], "k1-k3": [(1, 0), (1, 1)], "zhang": [(2, 1), (1, 1), (1, 1)]}


def read_model(path: Path) -> tuple[dict[str, Any], Weights]:
    with safe_open(path, "pt") as file:
        names = file.keys()
        return json.loads(file.metadata()["sulcus"]), {name: file.get_tensor(name).float() for name in names}


def write_model(path: Path, description: dict[str, Any], weights: Weights) -> Path:
    save_file(weights, path, {"sulcus": json.dumps(description)})
    return path


def network_input(recipe: dict[str, Any], prepared: Array) -> Tensor:
    values = prepared.astype(np.float64)
    if recipe["scaling"] == "min-max":
        values = (values - values.min()) / (np.ptp(values) + 1e-6)
    elif recipe["scaling"] == "mean":
        values = (values / values.mean()).clip(0, 8)
    else:
        brain = values != 0
        values[brain] = (values[brain] - values[brain].mean()) / values[brain].std()
    if crop := recipe["crop"]:
        values = values[tuple(slice(at, at + side) for at, side in zip(crop["start"], crop["shape"], strict=True))]
    return torch.tensor(values, dtype=torch.float32).contiguous()[None, None]


def conv(w: Weights, name: str, x: Tensor, **window: int) -> Tensor:
    return functional.conv3d(x, w[f"{name}.weight"], w.get(f"{name}.bias"), **window)


def linear(w: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])


def norm(w: Weights, name: str, x: Tensor, training: bool = False) -> Tensor:
    if f"{name}.weight" not in w:
        return functional.instance_norm(x)
    mean, variance, weight, bias = (w[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
    return functional.batch_norm(x, mean, variance, weight, bias, training)


def unit(w: Weights, name: str, x: Tensor, training: bool, **window: int) -> Tensor:
    return norm(w, f"{name}.norm", conv(w, f"{name}.conv", x, **window), training)


def wide_cnn(w: Weights, x: Tensor, taps: Taps, age: float | None = None, training: bool = False) -> Tensor:
    # Each block's stride, padding, dilation and pool, by the first kernel's size.
    blocks = {
        1: [(1, 0, 1, 3), (1, 0, 2, 3), (1, 2, 2, 5), (1, 1, 2, 0)],
        3: [(2, 0, 1, 3), (1, 0, 2, 3), (1, 2, 2, 0), (1, 1, 2, 0)],
        7: [(4, 0, 1, 3), (1, 0, 2, 3), (1, 4, 2, 0), (1, 2, 2, 0)],
    }[int(w["block1.conv.weight"].shape[-1])]
    added = sum(name.endswith(".conv.weight") for name in w) - 4
    for block, (stride, padding, dilation, pool) in enumerate(blocks + [(1, 1, 1, 0)] * added, 1):
        x = unit(w, f"block{block}", x, training, stride=stride, padding=padding, dilation=dilation)
        x = taps[f"block{block}"] = x.relu_()
        x = functional.max_pool3d(x, pool, 2) if pool else x
    x = linear(w, "head.embed", x.flatten(1))
    if age is not None and "age.out.weight" not in w:
        x = functional.pad(x, (0, 1), value=round(2 * age) / 240)
    elif age is not None:
        feature = torch.arange(512)
        angle = round(2 * age) / 10_000 ** ((feature - feature % 2) / 512)
        code = linear(w, "age.hidden", torch.where(feature % 2 == 0, angle.sin(), angle.cos()))
        x = x + linear(w, "age.out", functional.layer_norm(code, [512], w["age.norm.weight"], w["age.norm.bias"]))
    return linear(w, "head.out", linear(w, "head.hidden", x))


def alexnet(w: Weights, x: Tensor, taps: Taps, training: bool = False) -> Tensor:
    for block, (stride, padding) in enumerate([(4, 2), (1, 2), (1, 1), (1, 1), (1, 1)], 1):
        x = taps[f"block{block}"] = unit(w, f"block{block}", x, training, stride=stride, padding=padding).relu_()
        x = functional.max_pool3d(x, 3, 2) if block in (1, 2, 5) else x
    return linear(w, "head.out", linear(w, "head.hidden", linear(w, "head.embed", x.flatten(1)).relu()).relu())


def attention(w: Weights, name: str, x: Tensor) -> Tensor:
    q, k, v = (
        conv(w, f"{name}.{part}", x).flatten(2).transpose(1, 2)[:, None].contiguous()
        for part in ("query", "key", "value")
    )
    mixed = functional.scaled_dot_product_attention(q, k, v, scale=1.0)[:, 0].transpose(1, 2)
    return w[f"{name}.gamma"] * conv(w, f"{name}.out", mixed.reshape(len(x), -1, *x.shape[2:]))


def resattnet(w: Weights, x: Tensor, taps: Taps, training: bool = False, stem: str = "zhang") -> Tensor:
    """Also either paper's ResNet, and VGG, which has no weights for shortcuts."""
    for number, (stride, padding) in enumerate(STEMS[stem], 1):
        x = taps["stem"] = unit(w, f"stem.{number}", x, training, stride=stride, padding=padding).relu_()
    x = functional.max_pool3d(x, 3, 2, 1)
    for block in sorted(name.removesuffix(".first.conv.weight") for name in w if name.endswith(".first.conv.weight")):
        shrinks = block.endswith(".1") and block != "stage1.1"
        change = unit(w, f"{block}.first", x, training, stride=1 + shrinks, padding=1).relu_()
        change = unit(w, f"{block}.second", change, training, padding=1)
        change = change.relu_() if stem == "zhang" else change
        if "stage2.1.shortcut.conv.weight" not in w:
            x = change
        else:
            x = change + (unit(w, f"{block}.shortcut", x, training, stride=2) if shrinks else x)
        if f"{block}.attention.gamma" in w:
            x = x + attention(w, f"{block}.attention", change)
        x = taps[block.split(".")[0]] = x if stem == "zhang" else x.relu_()
    return linear(w, "head", x.mean((2, 3, 4)))


def qiu(w: Weights, x: Tensor, taps: Taps) -> Tensor:
    for block in (f"block{number}" for number in range(1, 5)):
        first = block == "block1"
        x = functional.max_pool3d(conv(w, f"{block}.conv", x, stride=1 + first), 2 + first, 2)
        x = taps[block] = functional.leaky_relu(norm(w, f"{block}.norm", x))
    return linear(w, "head.out", functional.leaky_relu(linear(w, "head.hidden", x.flatten(1))))


def forward(
    description: dict[str, Any], w: Weights, x: Tensor, training: bool = False, age: float | None = None
) -> Tensor:
    """Any model file's network, without dropout."""
    architecture = description["architecture"]
    match architecture["kind"]:
        case "wide-cnn":
            return wide_cnn(w, x, {}, age, training)
        case "alexnet":
            return alexnet(w, x, {}, training)
        case "qiu":
            prefixes = [f"fold{fold}." for fold in range(description["folds"])]
            folds = [{name.removeprefix(start): w[name] for name in w if name.startswith(start)} for start in prefixes]
            return torch.stack([qiu(fold, x, {}) for fold in folds]).mean(0)
        case _:
            return resattnet(w, x, {}, training, architecture.get("stem", "zhang"))


def read_qiu(folder: Path) -> list[Weights]:
    """The released folds, read by PyTorch itself."""

    def rename(name: str) -> str:
        return name.replace("BN", "norm").replace("dense1.1", "head.hidden").replace("dense2.2", "head.out")

    states = [[torch.load(file, "cpu") for file in fold.glob("*.pth")] for fold in sorted(folder.glob("CNN_*"))]
    return [{rename(name): value for state in fold for name, value in state.items()} for fold in states]


def age_weights() -> Weights:
    shapes = {"hidden.weight": (512, 512), "hidden.bias": (512,), "norm.weight": (512,), "norm.bias": (512,)}
    shapes |= {"out.weight": (1024, 512), "out.bias": (1024,)}
    return {f"age.{name}": torch.randn(shape) / 8 for name, shape in shapes.items()}


def write_liu_checkpoint(path: Path, weights: Weights, zipped: bool) -> Path:
    """The layout of the authors' released file, with the NumPy scalars and optimiser state that it has."""
    theirs = {f"block{n + 1}.conv": f"image_embedding_model.conv.conv{n}_s1" for n in range(4)}
    theirs |= {"head.embed": "image_embedding_model.fc6.fc6_s1"}
    for ours, layer in (("hidden", "fc6_s1"), ("norm", "lrn0_s1"), ("out", "fc6_s3")):
        theirs[f"age.{ours}"] = f"image_embedding_model.age_encoder.fc6.{layer}"
    for ours, layer in (("hidden", "LinearClassifier"), ("out", "LinearClassifier2")):
        theirs[f"head.{ours}"] = f"classifier.classifier.{layer}"
    state = OrderedDict()
    for name, value in weights.items():
        layer, part = name.rsplit(".", 1)
        state[f"model.{theirs[layer]}.{part}"] = value
    optimizer = {"state": {0: {"momentum_buffer": torch.ones(3)}}, "param_groups": [{"lr": 0.01, "params": [0]}]}
    content = {"epoch": 7, "state_dict": state, "best_prec1": np.float64(66.9), "optimizer": optimizer}
    torch.save(content, path, _use_new_zipfile_serialization=zipped)
    return path
