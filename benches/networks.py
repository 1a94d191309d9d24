"""Time each network in Sulcus and in its peers in turn, on the same work, and print the ratios.

SULCUS_DATA=... python -m benches.networks [--device cpu|cuda|mps] [--work classify|saliency|step]... [NAME]...
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from acceptance.cohorts import read_table, write_table
from acceptance.program import BINARY, QIU, grid_affine, measured, run, save

# The options of `models init` and `train`, and the batch of a step.
NETWORKS = {
    "wide-8": ("--arch wide-cnn", 4),
    "resattnet34": ("--arch resattnet34", 2),
    "qiu": ("", 0),
    **{f"wide-{width}": (f"--arch wide-cnn --width {width}", 4) for width in (1, 2, 4)},
    "wide-8-batch-norm": ("--arch wide-cnn --norm batch", 4),
    "wide-1-batch-norm": ("--arch wide-cnn --norm batch --width 1", 4),
    "wide-8-k3": ("--arch wide-cnn --first-kernel 3", 4),
    "wide-8-k7": ("--arch wide-cnn --first-kernel 7", 4),
    "alexnet": ("--arch alexnet", 16),
    "resnet18-k7": ("--arch resnet18 --stem k7", 4),
    "resnet18-k3": ("--arch resnet18 --stem k3 --norm instance", 2),
    "resnet34-k7": ("--arch resnet34 --stem k7", 4),
    "vgg": ("--arch vgg", 2),
    "resattnet18": ("--arch resattnet18", 2),
    "resattnet18-16": ("--arch resattnet18 --width 16", 2),
    "resattnet18-8": ("--arch resattnet18 --width 8", 2),
}
WORKS = ("classify", "saliency", "step")
# PyTorch's name for each device, and Sulcus's.
DEVICES = {"cpu": "cpu", "cuda": "cuda", "mps": "metal"}


def make_scans(folder: Path, model: Path, count: int) -> list[Path]:
    """Noise over the whole grid, as the peers get: there is no empty background to skip."""
    recipe = run("models", "show", model)[0]["recipe"]
    noise = (np.random.default_rng(seed).random(recipe["shape"], np.float32) for seed in range(count))
    return [save(folder / f"{number}.nii", values, grid_affine(recipe)) for number, values in enumerate(noise)]


def one_more_scan(folder: Path, model: Path, work: str, peer_seconds: float, device: str) -> float:
    """Timed within one process, from its first result to its last: how long it takes to start varies by more than that.

    The scans that were under way beside the first are charged for but not counted.
    """
    (scan,), more = make_scans(folder, model, 1), 2 * int(np.clip(4 / peer_seconds, 6, 500))
    under_way = 6 if (device, work) == ("cuda", "classify") else 2
    command = ["classify"] if work == "classify" else ["explain", "--method", "saliency", "--out", folder / "maps"]
    command += ["--device", device, "--json", "--prepared", "--model", model, *[scan] * (under_way + more)]

    def once() -> float:
        with subprocess.Popen([BINARY, *map(str, command)], stdout=subprocess.PIPE) as process:
            times = [time.perf_counter() for _ in process.stdout or ()]
        if process.returncode or len(times) != under_way + more:
            raise RuntimeError(f"{work} failed on {model}")
        return (times[-1] - times[0]) / more

    return statistics.median(once() for _ in range(3))


def training_step(folder: Path, model: Path, options: list[str], batch: int) -> tuple[float, int]:
    """Seconds and peak megabytes. Steps go on for an epoch, of which the first warms up."""
    scans = make_scans(folder, model, 4 * batch + 1)
    rows = [
        {"participant_id": n, "path": scan, "diagnosis": n % 2, "split": "train" if n else "val"}
        for n, scan in enumerate(scans)
    ]
    table, out = write_table(folder / "labels.csv", rows), folder / "run"
    preset = run("models", "show", model)[0]["recipe"]["name"]
    _, megabytes = measured(
        BINARY,
        "train",
        table,
        "--out",
        out,
        "--prepared",
        "--preset",
        preset,
        *options,
        "--batch-size",
        batch,
        "--epochs",
        1,
    )
    steps = read_table(out / "steps.csv")
    shutil.rmtree(out)
    return statistics.median(float(row["seconds"]) for row in steps[1:]), megabytes


def compare(folder: Path, name: str, works: list[str], device: str) -> None:
    model, options, batch = folder / "model.safetensors", NETWORKS[name][0].split(), NETWORKS[name][1]
    run("models", *(["init", *options] if options else ["convert", QIU]), "--out", model)
    for work in works if batch else [work for work in works if work != "step"]:
        output, their_megabytes = measured(
            sys.executable, "-m", "benches.engines", model, work, batch if work == "step" else 1, device
        )
        peers: dict[str, float] = json.loads(output)
        peer, memory = min(peers, key=lambda engine: peers[engine]), ""
        if work == "step":
            ours, megabytes = training_step(folder, model, [*options, "--device", DEVICES[device]], batch)
            work, memory = f"step of {batch}", f"; {megabytes} MB against {their_megabytes} MB" * (device == "cpu")
        else:
            ours = one_more_scan(folder, model, work, peers[peer], DEVICES[device])
        times = f"Sulcus {ours:.3g} s, {peer} {peers[peer]:.3g} s"
        print(f"{name}, {work}: {times}, {peers[peer] / ours:.2f} times as fast{memory}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(NETWORKS))
    parser.add_argument("--work", action="append", choices=WORKS)
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    arguments = parser.parse_args()
    # One that failed its self-test would be timed on the CPU.
    print(f"{os.cpu_count()} cores;", run("devices", "--quick", "--device", DEVICES[arguments.device])[0]["detail"])
    for name in arguments.names or NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), name, arguments.work or list(WORKS), arguments.device)


if __name__ == "__main__":
    main()
