"""Cohorts of Colin27 with and without a planted lesion, and reading what a run wrote."""

import csv
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from scipy import ndimage

from .program import HEADS, PROJECT, Array, load, save

GRIDS: dict[str, tuple[tuple[int, ...], list[float], list[float]]] = {
    "liu": ((121, 145, 121), [-1.5, 1.5, 1.5], [90, -126, -72]),
    "zhang": ((181, 217, 181), [1, 1, 1], [-90, -125, -71]),
}
# In the left hemisphere's deep white matter, in MNI millimetres.
LESION = np.array([-28.0, -15.0, 25.0])
# Its diameter: the radius is 14 mm.
LESION_MM = 28


def affine_of(recipe: str) -> Array:
    _, step, origin = GRIDS[recipe]
    affine = np.diag([*step, 1.0])
    affine[:3, 3] = origin
    return affine


@functools.cache
def colin(recipe: str) -> Array:
    def on_grid(path: Path) -> Array:
        values, affine = load(path)
        source_from_grid = np.linalg.inv(affine) @ affine_of(recipe)
        return np.asarray(ndimage.affine_transform(values, source_from_grid, output_shape=GRIDS[recipe][0], order=1))

    head = on_grid(HEADS["colin27"])
    return head if recipe == "liu" else head * (on_grid(PROJECT / "assets" / "template" / "mask.nii.gz") > 0.5)


def subject(recipe: str, seed: int, lesion_mm: float) -> Array:
    """Each has its own shift, gain and noise. A lesion is a dark ball of that diameter, near one place."""
    random, values = np.random.default_rng(seed), colin(recipe).copy()
    shape, step, origin = GRIDS[recipe]
    centre, tissue = LESION + random.uniform(-2, 2, 3), np.median(values[values > values.mean()])
    axes = np.ogrid[tuple(map(slice, shape))]
    squares = sum((origin[n] + step[n] * axes[n].astype(np.float32) - centre[n]) ** 2 for n in range(3))
    values[squares < (lesion_mm / 2) ** 2] *= 0.2
    noise = 0.03 * tissue * random.standard_normal(shape, dtype=np.float32)
    values = (values + noise * (values != 0)) * random.uniform(0.8, 1.2)
    return np.roll(values, random.integers(-2, 3, 3), (0, 1, 2))


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> Path:
    listed = list(rows)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(listed[0]))
        writer.writeheader()
        writer.writerows(listed)
    return path


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def cohort(folder: Path, recipe: str, count: int, lesion_mm: float = 14, first: int = 0) -> list[dict[str, object]]:
    """Every second subject has the lesion."""
    folder.mkdir(exist_ok=True)
    rows: list[dict[str, object]] = []
    for number in range(first, first + count):
        path = save(folder / f"s{number}.nii", subject(recipe, number, lesion_mm * (number % 2)), affine_of(recipe))
        label = "lesion" if number % 2 else "control"
        rows.append({"participant_id": f"s{number}", "path": path, "diagnosis": label, "age": 60 + number * 7 % 30})
    return rows


def losses(run: Path) -> list[float]:
    return [float(row["loss"]) for row in read_table(run / "steps.csv")]
