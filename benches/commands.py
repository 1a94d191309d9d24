"""Time every command on a small input and on ten times as much, and print both with the peak memory.

SULCUS_DATA=... python -m benches.commands [NAME]...
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from acceptance.cohorts import cohort, write_table
from acceptance.program import BINARY, DATA, HEADS, load, measured, run, save

Words = list[object]


def scan(folder: Path, times: int) -> Path:
    """One head, with 256³ voxels or with `times` as many."""
    if not (path := folder / f"scan{times}.nii.gz").exists():
        (values, affine), side = load(HEADS["sub-0001"]), round(256 * times ** (1 / 3))
        zoomed = ndimage.affine_transform(values, np.eye(3) * 255 / (side - 1), output_shape=(side,) * 3, order=1)
        save(path, zoomed, affine @ np.diag([*[255 / (side - 1)] * 3, 1]), np.uint8)
    return path


def disc(folder: Path, times: int) -> Path:
    for number in range(times):
        shutil.copytree(
            DATA / "dicom" / "philips_classic", folder / f"disc{times}" / str(number), copy_function=shutil.copyfile
        )
    return folder / f"disc{times}"


def table(folder: Path, times: int) -> Path:
    if not (path := folder / f"labels{times}.csv").exists():
        rows = cohort(folder / "scans", "liu", 20 * times)
        write_table(path, [row | {"diagnosis": ["CN", "AD"][number % 2]} for number, row in enumerate(rows)])
    return path


def small_model(folder: Path, width: int = 1) -> Path:
    run("models", "init", "--arch", "wide-cnn", "--width", width, "--out", path := folder / f"{width}.safetensors")
    return path


def evaluation(folder: Path, times: int) -> Path:
    run(
        "evaluate", table(folder, times), "--prepared", "--model", small_model(folder), "--out", folder / f"done{times}"
    )
    return folder / f"done{times}"


def predictions(folder: Path, times: int) -> Path:
    shares = np.random.default_rng(0).random(10_000 * times)
    rows = [
        {"participant_id": n, "diagnosis": ["CN", "AD"][n % 2], "p_CN": 1 - p, "p_AD": p} for n, p in enumerate(shares)
    ]
    return write_table(folder / "predictions.csv", rows)


# Each takes the folder of inputs, how many times the small input it is to have, and a folder for what it writes.
COMMANDS: dict[str, Callable[[Path, int, Path], Words]] = {
    "info": lambda f, n, out: ["info", scan(f, n)],
    "series": lambda f, n, out: ["series", disc(f, n)],
    "convert": lambda f, n, out: ["convert", scan(f, n), out / "a.nii.gz"],
    "prepare": lambda f, n, out: ["prepare", scan(f, n), "--out", out],
    "classify": lambda f, n, out: ["classify", scan(f, n), "--model", "atrophy-cnn"],
    "explain": lambda f, n, out: ["explain", scan(f, n), "--model", "atrophy-cnn", "--out", out],
    "features": lambda f, n, out: ["features", scan(f, n), "--model", "atrophy-cnn", "--out", out],
    "report": lambda f, n, out: ["report", scan(f, n), "--model", "atrophy-cnn", "--out", out / "a.pdf"],
    "image": lambda f, n, out: ["image", scan(f, n), "--model", "atrophy-cnn", "--out", out / "a.png"],
    "sweep": lambda f, n, out: ["image", scan(f, n), "--model", "atrophy-cnn", "--out", out / "a.gif"],
    "turn": lambda f, n, out: [
        "image",
        scan(f, n),
        "--model",
        "atrophy-cnn",
        "--pane",
        "brain",
        "--out",
        out / "a.gif",
    ],
    "simulate": lambda f, n, out: ["simulate", "--subjects", 2 * n, "--out", out],
    "train": lambda f, n, out: ["train", table(f, n), "--prepared", "--preset", "quick", "--epochs", 1, "--out", out],
    "evaluate": lambda f, n, out: ["evaluate", table(f, n), "--prepared", "--model", small_model(f), "--out", out],
    "group": lambda f, n, out: ["group", evaluation(f, n), "--out", out / "a.nii.gz"],
    "metrics": lambda f, n, out: ["metrics", predictions(f, n)],
    "models": lambda f, n, out: [
        "models",
        "convert",
        small_model(f, 1 if n == 1 else 8),
        "--out",
        out / "a.safetensors",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(COMMANDS))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().names or COMMANDS:
            cells = []
            for times in 1, 10:
                with tempfile.TemporaryDirectory() as out:
                    words = COMMANDS[name](Path(folder), times, Path(out))
                    start, megabytes = time.perf_counter(), measured(BINARY, *words)[1]
                    cells.append(f"{time.perf_counter() - start:.2f} s, {megabytes} MB")
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
