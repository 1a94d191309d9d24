"""Seeded changes to a real head, of the kinds that break registration."""

from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from .program import HEADS, PROJECT, Array, load, run, save

LATERAL_VENTRICLES = (41, 92)
BRAIN_CENTRE = np.array([0.0, -22.0, 9.0, 1.0])


@dataclass(frozen=True)
class Head:
    """A scan, and what the program found in it before it was changed."""

    values: Array
    affine: Array
    mask: Array
    labels: Array
    # Moves with the head, so that it stays the right answer.
    mni_from_world: Array

    @staticmethod
    def prepared(name: str, folder: Path) -> "Head":
        (record,) = run("prepare", HEADS[name], "--out", folder)
        mask, labels = (load(path)[0].astype(np.uint8) for path in record["outputs"][1:])
        return Head(*load(HEADS[name]), mask > 0, labels, np.array(record["mni_from_world"]))

    def save(self, path: Path) -> Path:
        return save(path, self.values, self.affine)

    def mni(self) -> list[Array]:
        """Each voxel's x, y and z in MNI space."""
        i, j, k = (index.astype(np.float32) for index in np.ogrid[tuple(map(slice, self.values.shape))])
        rows = (self.mni_from_world @ self.affine)[:3].astype(np.float32)
        return [a * i + b * j + (c * k + d) for a, b, c, d in rows]

    def tissue(self) -> float:
        return float(np.median(self.values[self.mask]))

    def error_mm(self, found: Array) -> float:
        """The farthest that `found` puts any point of the brain from where it belongs."""
        mask, affine = load(PROJECT / "assets" / "template" / "mask.nii.gz")
        points = nib.affines.apply_affine(affine, np.argwhere(mask[::6, ::6, ::6] > 0) * 6)
        placed = nib.affines.apply_affine(found @ np.linalg.inv(self.mni_from_world), points)
        return float(np.linalg.norm(placed - points, axis=1).max())

    def stripped(self, margin: int = 0) -> "Head":
        mask = ndimage.binary_dilation(self.mask, iterations=margin) if margin else self.mask
        return replace(self, values=self.values * mask)

    def defaced(self) -> "Head":
        _, y, z = self.mni()
        return replace(self, values=np.where((y > 25) & (z < -62 + 0.6 * (y - 25)) & ~self.mask, 0, self.values))

    def biased(self, random: np.random.Generator, strength: float) -> "Head":
        """A smooth field whose logarithm spans twice `strength` across the brain."""
        x, y, z = ((axis - centre) / 80 for axis, centre in zip(self.mni(), BRAIN_CENTRE, strict=False))
        a = random.normal(size=10).astype(np.float32)
        field = x * (a[0] + a[3] * x / 2 + a[4] * y / 2) + y * (a[1] + a[5] * y / 2 + a[6] * z / 2)
        field += z * (a[2] + a[7] * z / 2 + a[8] * x / 2)
        low, high = field[self.mask].min(), field[self.mask].max()
        field = np.clip((field - (low + high) / 2) / (high - low) * 2, -2, 2)
        return replace(self, values=self.values * np.exp(strength * field))

    def with_ventricles(self, times_template: float) -> "Head":
        atlas, _ = load(PROJECT / "assets" / "template" / "cerebra.nii.gz")
        ventricles = np.isin(self.labels, LATERAL_VENTRICLES)
        count = times_template * np.isin(atlas, LATERAL_VENTRICLES).sum()
        count = int(count / abs(np.linalg.det(self.mni_from_world @ self.affine)))
        (box,) = ndimage.find_objects(self.mask.astype(np.uint8))
        distance = ndimage.distance_transform_edt(~ventricles[box], nib.affines.voxel_sizes(self.affine))
        fluid = ndimage.gaussian_filter((distance <= np.partition(distance.ravel(), count)[count]) * 1.0, 0.7)
        values = self.values.copy()
        values[box] += fluid * (np.percentile(self.values[ventricles], 40) - values[box])
        return replace(self, values=values)

    def moved(self, degrees: Array, shift: Array) -> "Head":
        """The same voxels, with a header that turns the head about its centre and shifts it."""
        centre = (np.linalg.inv(self.mni_from_world) @ BRAIN_CENTRE)[:3]
        turn = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
        motion = nib.affines.from_matvec(turn, centre - turn @ centre + shift)
        return replace(self, affine=motion @ self.affine, mni_from_world=self.mni_from_world @ np.linalg.inv(motion))

    def resampled(self, mm: float, below: float = 120, wide: float = 100, order: int = 1) -> "Head":
        """On an upright grid that reaches `below` millimetres under the brain's centre."""
        centre = (np.linalg.inv(self.mni_from_world) @ BRAIN_CENTRE)[:3]
        low, high = centre - [wide, 120, below], centre + [wide, 120, 110]
        affine = nib.affines.from_matvec(np.eye(3) * mm, low)
        sigma = 0.42 * np.sqrt(np.maximum((mm / nib.affines.voxel_sizes(self.affine)) ** 2 - 1, 0))
        old_from_new, shape = np.linalg.inv(self.affine) @ affine, ((high - low) / mm).astype(int)
        source = ndimage.gaussian_filter(self.values, sigma)
        values = ndimage.affine_transform(source, old_from_new, output_shape=shape, order=order)
        nothing = np.zeros((1, 1, 1), np.uint8)
        return replace(self, values=np.maximum(values, 0), affine=affine, mask=nothing > 0, labels=nothing)

    def with_shoulders(self, random: np.random.Generator, tissue: float) -> "Head":
        x, y, z = self.mni()
        neck = (z < -85) & ((x / 62) ** 2 + ((y + 35) / 66) ** 2 < 1)
        shoulders = (x / 210) ** 2 + ((y + 45) / 95) ** 2 + ((z + 270) / 110) ** 2 < 1
        texture = ndimage.gaussian_filter(random.standard_normal(x.shape, np.float32), 2.5)
        flesh = tissue * np.maximum(0.9 + 0.4 * texture / texture.std(), 0)
        return replace(self, values=np.where((neck | shoulders) & (self.values < 0.1 * tissue), flesh, self.values))

    def noisy(self, random: np.random.Generator, spread: float) -> "Head":
        real, imaginary = (spread * random.standard_normal(self.values.shape, np.float32) for _ in range(2))
        return replace(self, values=np.hypot(self.values + real, imaginary))


def direction(random: np.random.Generator) -> Array:
    vector = random.normal(size=3)
    return np.asarray(vector / np.linalg.norm(vector))


def hard_case(head: Head, seed: int) -> tuple[Head, str]:
    """Several troubles at once: always a tilt, an origin far off, another voxel size and a bias field."""
    random = np.random.default_rng(seed)
    tissue, kind = head.tissue(), random.choice(["plain", "defaced", "stripped", "shoulders"])
    swollen, tilt, strength = random.random() < 0.3, random.uniform(15, 35), random.uniform(0.2, 0.6)
    mm = random.choice([0.5, 0.8, 1, 1.2, 1.5, 2], p=[0.03, 0.07, 0.2, 0.2, 0.25, 0.25])
    head = (head.with_ventricles(4) if swollen else head).biased(random, strength)
    head = head.stripped() if kind == "stripped" else head.defaced() if kind == "defaced" else head
    head = head.moved(direction(random) * tilt, direction(random) * 150)
    if kind == "shoulders":
        mm = max(mm, 1.2)
        head = head.resampled(mm, below=270, wide=180).with_shoulders(random, tissue)
    else:
        head = head.resampled(mm)
    if kind != "stripped":
        head = head.noisy(random, random.uniform(0, 0.05) * tissue)
    return head, f"{kind}, {mm} mm, {tilt:.0f}°, bias {strength:.1f}{', large ventricles' if swollen else ''}"
