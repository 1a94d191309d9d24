"""Registration, masks, labels and the steadiness of a score, on real heads."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from .heads import direction, hard_case
from .program import DATA, HEADS, QIU, SAMPLE, load, run

# Qiu's score after N4, an affine and a SyN mask by ANTs.
WITH_ANTS = {"sub-0001": 0.51, "brainchop": 0.32, "colin27": 0.31, "philips": 0.23}


def scores(*paths):
    records = run("classify", *paths, "--model", QIU)
    assert [record["reasons"] for record in records] == [[]] * len(paths)
    return np.array([record["score"] for record in records])


def test_scores_are_near_those_with_ants():
    found = scores(*(HEADS[name] for name in WITH_ANTS))
    print(dict(zip(WITH_ANTS, found.round(2).tolist(), strict=True)))
    assert np.abs(found - list(WITH_ANTS.values())).max() < 0.12


def test_overlap_with_freesurfer(head):
    def dice(a, b):
        return round(float(2 * (a & b).sum() / (a.sum() + b.sum())), 3)

    found, aseg = head("sub-0001"), load(DATA / "heads" / "sub-0001_aseg.mgz")[0]
    brain = dice(found.mask, load(DATA / "heads" / "sub-0001_brainmask.mgz")[0] > 0)
    pairs = [(99, 17), (48, 53), (92, 4), (41, 43)]
    regions = [dice(found.labels == ours, aseg == theirs) for ours, theirs in pairs]
    print({"brain": brain, "hippocampi": regions[:2], "ventricles": regions[2:]})
    assert brain >= 0.94
    assert min(regions) >= 0.76


@pytest.mark.parametrize("name", ["siemens"] if SAMPLE else HEADS)
def test_the_score_holds_still(scratch, head, name):
    clean, random = head(name), np.random.default_rng(len(name))
    stored = nib.Nifti1Image(clean.values, clean.affine).as_reoriented([[2, -1], [0, 1], [1, -1]])
    tilted = clean.moved(direction(random) * 25, direction(random) * 100)
    changes = {
        "order": (0.01, replace(clean, values=stored.get_fdata(), affine=stored.affine)),
        "pose": (0.05, tilted),
        "pose, resampled": (0.05, tilted.resampled(min(nib.affines.voxel_sizes(clean.affine)), order=3)),
        "bias": (0.05, clean.biased(random, 0.4)),
        "scale": (0.05, replace(clean, values=clean.values * 1e-3)),
        "stripped": (0.12, clean.stripped()),
        "loosely stripped": (0.12, clean.stripped(margin=2)),
    }
    paths = [changed.save(scratch / f"{index}.nii") for index, (_, changed) in enumerate(changes.values())]
    base, *others = scores(HEADS[name], *paths)
    moves = {change: round(float(score - base), 3) for change, score in zip(changes, others, strict=True)}
    print(moves)
    assert [change for change, (limit, _) in changes.items() if abs(moves[change]) > limit] == []


def test_hard_cases_register_or_are_withheld(scratch, head):
    names, errors, withheld = list(HEADS), [], 0
    for seed in range(6 if SAMPLE else 200):
        case, description = hard_case(head(names[seed % len(names)]), seed)
        (record,) = run("prepare", case.save(scratch / "case.nii"), "--out", scratch)
        if record["status"] == "ok":
            errors.append(case.error_mm(np.array(record["mni_from_world"])))
        withheld += record["status"] == "withheld"
        print(
            seed,
            names[seed % len(names)],
            description,
            record["reasons"] or f"{errors[-1]:.2f} mm",
            record.get("checks"),
        )
    print(f"{len(errors)} registered, median {np.median(errors):.2f} mm, worst {max(errors):.2f}; {withheld} withheld")
    assert max(errors) < 2
    assert withheld <= (0 if SAMPLE else 2)
