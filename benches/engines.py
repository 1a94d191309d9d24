"""Time one kind of work on a model file in PyTorch, ONNX Runtime and OpenVINO. Prints seconds as JSON.

python -m benches.engines MODEL classify|saliency|step BATCH cpu|cuda|mps
"""

import json
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from acceptance import networks


def seconds(work: Callable[[], object]) -> float:
    """After one run to warm up, the median of three or of a second's worth, or a single run if it is long."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 4 and times[-1] < 3) or sum(times[1:]) < 1:
        start = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


class Network(torch.nn.Module):
    def __init__(self, description: dict[str, Any], weights: networks.Weights) -> None:
        super().__init__()
        self.description, self.weights = description, weights

    def forward(self, x: Tensor) -> Tensor:
        return networks.forward(self.description, self.weights, x, self.training)


def classify(network: Network, x: Tensor) -> dict[str, float]:
    with torch.inference_mode():
        times = {"PyTorch": seconds(lambda: network(x))}
    if x.device.type != "cpu":
        return times
    import onnxruntime
    import openvino

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network, (x,), path := f"{folder}/net.onnx", input_names=["x"], dynamo=False, opset_version=17
        )
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        times["ONNX Runtime"] = seconds(lambda: session.run(None, {"x": x.numpy()}))
        compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return times | {"OpenVINO": seconds(lambda: compiled(x.numpy()))}


def saliency(network: Network, x: Tensor) -> dict[str, float]:
    return {"PyTorch": seconds(lambda: network(x.clone().requires_grad_())[0, -1].backward())}


def step(network: Network, x: Tensor) -> dict[str, float]:
    """With plain SGD, the cheapest optimiser, whichever Sulcus's preset has."""
    trained = [value.requires_grad_() for name, value in network.train().weights.items() if "running" not in name]
    optimizer = torch.optim.SGD(trained, 1e-4)

    def once() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(x), torch.arange(len(x), device=x.device) % 2).backward()
        optimizer.step()

    return {"PyTorch": seconds(once)}


def main() -> None:
    model, work, batch, device = sys.argv[1:]
    # Sulcus is in f32 throughout, and PyTorch by default is not.
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    description, weights = networks.read_model(Path(model))
    network = Network(description, {name: value.to(device) for name, value in weights.items()}).eval()
    recipe = description["recipe"]
    x = torch.rand(int(batch), 1, *(recipe["crop"] or recipe)["shape"], device=device)
    print(json.dumps({"classify": classify, "saliency": saliency, "step": step}[work](network, x)))


if __name__ == "__main__":
    main()
