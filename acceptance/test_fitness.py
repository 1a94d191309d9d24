"""Scans that must get no score, each for its own reason, and ones that must."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from .program import DATA, HEADS, SAMPLE, run


def verdict(path, folder):
    (record,) = run("prepare", path, "--out", folder)
    print(record["reasons"] or record["checks"])
    assert record["status"] == ("withheld" if record["reasons"] else "ok")
    return " ".join(record["reasons"])


@pytest.mark.parametrize(
    ("name", "reason"), [("no_anatomy", "No brain"), ("t2_weighted", "not T1-weighted"), ("thick_slices", "4.80 mm")]
)
def test_unsuitable_scans(scratch, name, reason):
    assert reason in verdict(DATA / "unsuitable" / f"{name}.nii.gz", scratch)


def recoloured(head, fluid, grey, white):
    """The same anatomy in another sequence's contrast."""
    near = ndimage.gaussian_filter(head.values * head.mask, 8) / (ndimage.gaussian_filter(head.mask * 1.0, 8) + 1e-6)
    flat = head.values / (near + 1e-6)
    painted = np.interp(flat, np.percentile(flat[head.mask], [3, 40, 85]), [fluid, grey, white]) * head.tissue()
    return replace(head, values=np.where(head.mask, painted, head.values))


def cropped(head, axis, keep):
    """Only the slices, along the voxel index nearest to an MNI axis, in whose middle `keep` holds."""
    along = int(np.abs((head.mni_from_world @ head.affine)[axis, :3]).argmax())
    centre = np.round(ndimage.center_of_mass(head.mask)).astype(int)
    line = head.mni()[axis][tuple(slice(None) if index == along else centre[index] for index in range(3))]
    kept = np.flatnonzero(keep(line))
    affine = head.affine.copy()
    affine[:3, 3] += kept[0] * affine[:3, along]
    return replace(head, values=head.values.take(kept, along), affine=affine)


def shuffled(head):
    """Blocks of 3 cm swapped about: brain tissue, but no brain."""
    side = int(30 / np.linalg.norm(head.affine[:3, 0]))
    values = head.values
    for axis in range(3):
        blocks = np.array_split(values, values.shape[axis] // side, axis)
        values = np.concatenate([blocks[index] for index in np.random.default_rng(axis).permutation(len(blocks))], axis)
    return replace(head, values=values)


def atrophied(head):
    """Ventricles six times the template's, and two millimetres taken from every surface that fluid touches."""
    swollen = head.with_ventricles(6)
    thinned = ndimage.grey_erosion(swollen.values, size=max(2, round(3 / np.linalg.norm(head.affine[:3, 0]))))
    return replace(head, values=np.where(head.mask & (thinned < 0.6 * head.tissue()), thinned, swollen.values))


def without_fluid(head):
    return replace(head, values=head.values * (head.mask & (head.values > 0.55 * head.tissue())))


UNFIT = {
    "T2": (lambda head: recoloured(head, 2.2, 1.1, 0.7), ("not T1",)),
    "FLAIR": (lambda head: recoloured(head, 0.2, 1.1, 0.85), ("not T1",)),
    "proton density": (lambda head: recoloured(head, 1.05, 1.1, 0.9), ("not T1",)),
    "no top": (lambda head: cropped(head, 2, lambda z: z < 55), ("out of view",)),
    "no base": (lambda head: cropped(head, 2, lambda z: z > -30), ("out of view",)),
    "no left side": (lambda head: cropped(head, 0, lambda x: x > -45), ("out of view",)),
    "blank front": (lambda head: replace(head, values=head.values * (head.mni()[1] < 35)), ("out of view",)),
    "back to front": (lambda head: head.moved(np.array([0, 0, 180]), np.zeros(3)), ("orientation",)),
    "upside down": (lambda head: head.moved(np.array([0, 180, 0]), np.zeros(3)), ("orientation",)),
    "axes swapped": (lambda head: head.moved(np.array([0, 90, 0]), np.zeros(3)), ("orientation",)),
    "shuffled": (shuffled, ("No brain", "Registration failed")),
    "noise": (lambda head: replace(head, values=np.random.default_rng(0).random(head.values.shape)), ("No brain",)),
}
FIT = {
    "atrophied": atrophied,
    "atrophied, with its skull and fluid removed": lambda head: without_fluid(atrophied(head)),
    "noisy": lambda head: head.noisy(np.random.default_rng(0), 0.15 * head.tissue()),
    "without the lowest cerebellum": lambda head: cropped(head, 2, lambda z: z > -62),
}
NAMES = ["siemens"] if SAMPLE else list(HEADS)


@pytest.mark.parametrize("change", UNFIT)
@pytest.mark.parametrize("name", NAMES)
def test_unfit_heads_are_withheld(scratch, head, name, change):
    make, reasons = UNFIT[change]
    found = verdict(make(head(name)).save(scratch / "case.nii"), scratch)
    assert any(reason in found for reason in reasons), found


@pytest.mark.parametrize("change", FIT)
@pytest.mark.parametrize("name", NAMES)
def test_fit_heads_are_not(scratch, head, name, change):
    assert verdict(FIT[change](head(name)).save(scratch / "case.nii"), scratch) == ""
