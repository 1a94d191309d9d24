"""Time Sulcus and its peers in turn on the same work, and print the ratios.

SULCUS_DATA=... python -m benches.peers [prepare] [dicom] [wide-cnn]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from acceptance.program import BINARY, DATA, HEADS, PROJECT, grid_affine, load, run, save

ROUNDS = 5
GREEDY = """
import sys, picsl_greedy
fixed, moving, out = sys.argv[1:]
images = f"-i {fixed} {moving} -m NCC 2x2x2"
picsl_greedy.Greedy3D().execute(f"-a {images} -ia-image-centers -n 100x40x0 -o {out}/affine.mat")
picsl_greedy.Greedy3D().execute(f"{images} -it {out}/affine.mat -n 60x30x10 -o {out}/warp.nii")
"""
# Started from a small process, since a child's peak memory begins at its parent's size.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def process(*command: object) -> Callable[[], object]:
    return lambda: subprocess.run([*map(str, command)], check=True, capture_output=True)


def in_turn(works: Sequence[Callable[[], object]], rounds: int = ROUNDS) -> list[float]:
    """The median seconds of each. Taking turns spreads the machine's moods over all of them."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for own, work in zip(times, works, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def report(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{work}: Sulcus {ours:.3f} s, {peer} {theirs:.3f} s, {theirs / ours:.1f} times as fast", flush=True)


def prepare(folder: Path) -> None:
    template, affine = load(PROJECT / "assets" / "template" / "t1.nii.gz")
    coarse = ndimage.affine_transform(template, np.eye(3) * 1.5, output_shape=(129, 153, 129), order=1)
    fixed = save(folder / "template.nii", coarse, affine @ np.diag([1.5, 1.5, 1.5, 1]))
    image = nib.load(HEADS["sub-0001"])
    nib.save(nib.Nifti1Image.from_image(image), moving := folder / "head.nii.gz")
    command = [BINARY, "prepare", moving, "--out", folder]
    ours, theirs = in_turn([process(*command), process(sys.executable, "-c", GREEDY, fixed, moving, folder)], 3)
    report("prepare, 256³", ours, "greedy", theirs)
    print("  peak memory", int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *map(str, command)])), "MB")


def dicom(folder: Path) -> None:
    for series in ("philips_classic", "siemens_enhanced"):
        source = DATA / "dicom" / series
        peer = process("dcm2niix", "-z", "n", "-b", "n", "-w", 1, "-f", "peer", "-o", folder, source)
        ours, theirs = in_turn([process(BINARY, "convert", source, folder / "ours.nii"), peer], 21)
        report(f"DICOM to .nii, {series}", ours, "dcm2niix", theirs)


def wide_cnn(folder: Path) -> None:
    import torch

    from acceptance import networks

    model = folder / "wide.safetensors"
    run("models", "init", "--arch", "wide-cnn", "--out", model)
    description, weights = networks.read_model(model)
    recipe = description["recipe"]
    values = np.random.default_rng(0).random(recipe["shape"])
    scan, x = save(folder / "scan.nii.gz", values, grid_affine(recipe)), networks.network_input(recipe, values)
    few, many = (process(BINARY, "classify", "--prepared", "--model", model, *[scan] * count) for count in (2, 12))
    with torch.inference_mode():
        short, long, theirs = in_turn([few, many, lambda: networks.wide_cnn(weights, x, {})])
    report("one more scan for classify --prepared, wide CNN at width 8", (long - short) / 10, "PyTorch", theirs)


def main() -> None:
    benchmarks = {"prepare": prepare, "dicom": dicom, "wide-cnn": wide_cnn}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(benchmarks))
    print(f"{os.cpu_count()} cores")
    for name in parser.parse_args().names or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder))


if __name__ == "__main__":
    main()
