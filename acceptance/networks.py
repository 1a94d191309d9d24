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


def norm(w: Weights, name: str, x: Tensor) -> Tensor:
    mean, variance, weight, bias = (w[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
    return functional.batch_norm(x, mean, variance, weight, bias)


def wide_cnn(w: Weights, x: Tensor, taps: Taps, age: float | None = None) -> Tensor:
    for block, (padding, dilation, pool) in enumerate([(0, 1, 3), (0, 2, 3), (2, 2, 5), (1, 2, 0)], 1):
        x = conv(w, f"block{block}.conv", x, padding=padding, dilation=dilation)
        x = taps[f"block{block}"] = functional.instance_norm(x).relu_()
        x = functional.max_pool3d(x, pool, 2) if pool else x
    x = linear(w, "head.embed", x.flatten(1))
    if age is not None:
        feature = torch.arange(512)
        angle = round(2 * age) / 10_000 ** ((feature - feature % 2) / 512)
        code = linear(w, "age.hidden", torch.where(feature % 2 == 0, angle.sin(), angle.cos()))
        x = x + linear(w, "age.out", functional.layer_norm(code, [512], w["age.norm.weight"], w["age.norm.bias"]))
    return linear(w, "head.out", linear(w, "head.hidden", x))


def resattnet(w: Weights, x: Tensor, taps: Taps) -> Tensor:
    def unit(name: str, x: Tensor, stride: int = 1) -> Tensor:
        return norm(w, f"{name}.norm", conv(w, f"{name}.conv", x, stride=stride, padding=1)).relu_()

    x = taps["stem"] = unit("stem.3", unit("stem.2", unit("stem.1", x, 2)))
    x = functional.max_pool3d(x, 3, 2, 1)
    for block in sorted(name.removesuffix(".first.conv.weight") for name in w if name.endswith(".first.conv.weight")):
        shrinks = f"{block}.shortcut.conv.weight" in w
        change = unit(f"{block}.second", unit(f"{block}.first", x, 1 + shrinks))
        x = change + (
            norm(w, f"{block}.shortcut.norm", conv(w, f"{block}.shortcut.conv", x, stride=2)) if shrinks else x
        )
        if (gamma := w.get(f"{block}.attention.gamma")) is not None:
            q, k, v = (conv(w, f"{block}.attention.{part}", change).flatten(2) for part in ("query", "key", "value"))
            mixed = v @ (k.mT @ q).softmax(1)
            x = x + gamma * conv(w, f"{block}.attention.out", mixed.unflatten(2, x.shape[2:]))
        taps[block.split(".")[0]] = x
    return linear(w, "head", x.mean((2, 3, 4)))


def qiu(w: Weights, x: Tensor, taps: Taps) -> Tensor:
    for block in (f"block{number}" for number in range(1, 5)):
        first = block == "block1"
        x = functional.max_pool3d(conv(w, f"{block}.conv", x, stride=1 + first), 2 + first, 2)
        x = taps[block] = functional.leaky_relu(norm(w, f"{block}.norm", x))
    return linear(w, "head.out", functional.leaky_relu(linear(w, "head.hidden", x.flatten(1))))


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
