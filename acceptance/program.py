"""Running the program as a script would, and where its test data are."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = dict[str, Any]

PROJECT = Path(__file__).parent.parent
BINARY = Path(os.environ.get("SULCUS_BINARY", PROJECT / "target" / "release" / "sulcus"))
DATA = Path(os.environ["SULCUS_DATA"])
QIU = DATA / "weights" / "qiu2022"
HEADS = {
    "sub-0001": DATA / "heads" / "sub-0001_orig.mgz",
    "brainchop": DATA / "heads" / "brainchop_t1.nii.gz",
    "philips": DATA / "heads" / "philips_t1.nii.gz",
    "siemens": DATA / "heads" / "siemens_2mm_t1.nii.gz",
    "studyforrest": DATA / "heads" / "studyforrest_t1.nii.gz",
    "colin27": DATA / "template" / "colin27.nii.gz",
}
# CI runs a sample of each check.
SAMPLE = os.environ.get("SULCUS_SAMPLE") == "1"


def run(*arguments: object) -> list[Record]:
    done = subprocess.run([BINARY, *map(str, arguments), "--json"], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3) or "panicked" in done.stderr:
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def measured(*command: object) -> tuple[str, int]:
    """What a command prints, and its peak memory in megabytes."""
    # Started from a small process, since a child's peak memory begins at its parent's size.
    script = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(f"\\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024}", end="")
"""
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, command)], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, megabytes = done.stdout.rsplit("\n", 1)
    return output, int(megabytes)


def load(path: Path | str) -> tuple[Array, Array]:
    image: Any = nib.load(path)
    return np.asarray(image.dataobj, dtype=np.float32), image.affine


def save(path: Path, values: Array, affine: Array, kind: type = np.float32) -> Path:
    nib.save(nib.Nifti1Image(values.astype(kind), affine), path)
    return path


def grid_affine(recipe: Mapping[str, Any]) -> Array:
    affine = np.diag([*recipe["step"], 1.0])
    affine[:3, 3] = recipe["origin"]
    return affine
