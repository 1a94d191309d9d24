"""Time reading and preparing scans, by Sulcus and by its peers in turn, and print the ratios.

SULCUS_DATA=... python -m benches.peers [prepare] [dicom]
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

from acceptance.program import BINARY, DATA, HEADS, PROJECT, load, measured, save

ROUNDS = 5
GREEDY = """
import sys, picsl_greedy
fixed, moving, out = sys.argv[1:]
images = f"-i {fixed} {moving} -m NCC 2x2x2"
picsl_greedy.Greedy3D().execute(f"-a {images} -ia-image-centers -n 100x40x0 -o {out}/affine.mat")
picsl_greedy.Greedy3D().execute(f"{images} -it {out}/affine.mat -n 60x30x10 -o {out}/warp.nii")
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
    print("  peak memory", measured(*command)[1], "MB")


def dicom(folder: Path) -> None:
    for series in ("philips_classic", "siemens_enhanced"):
        source = DATA / "dicom" / series
        peer = process("dcm2niix", "-z", "n", "-b", "n", "-w", 1, "-f", "peer", "-o", folder, source)
        ours, theirs = in_turn([process(BINARY, "convert", source, folder / "ours.nii"), peer], 21)
        report(f"DICOM to .nii, {series}", ours, "dcm2niix", theirs)


def main() -> None:
    benchmarks = {"prepare": prepare, "dicom": dicom}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(benchmarks))
    print(f"{os.cpu_count()} cores")
    for name in parser.parse_args().names or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder))


if __name__ == "__main__":
    main()
