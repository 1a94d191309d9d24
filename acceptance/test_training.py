"""Training against PyTorch, on a planted lesion, under SIGKILL and on a large cohort."""

import signal
import subprocess
import time

import numpy as np
import pytest
import torch
from scipy import stats

from . import cohorts, networks
from .cohorts import cohort, losses, read_table, write_table
from .program import BINARY, SAMPLE, load, measured, run, save

SMALL = {"liu": ["--width", 1], "zhang": ["--arch", "resattnet18", "--width", 8]}
STEPS, BATCH = 5, 2
PARITY = [
    ("liu", "wide-cnn", 1, ["training.momentum=0.9", "training.weight_decay=1e-3", "training.class_weights=[1,3]"]),
    ("zhang", "resattnet18", 4, []),
    ("liu", "wide-cnn", 8, []),
    ("zhang", "resattnet34", 16, []),
]


@pytest.mark.parametrize(("preset", "arch", "width", "settings"), PARITY[:2] if SAMPLE else PARITY)
def test_five_steps_give_pytorchs_losses(scratch, preset, arch, width, settings):
    rows = cohort(scratch, preset, STEPS * BATCH + 2, 28)
    table = write_table(
        scratch / "t.csv", (row | {"split": "train" if n < STEPS * BATCH else "val"} for n, row in enumerate(rows))
    )
    run("models", "init", "--arch", arch, "--width", width, "--out", start := scratch / "start.safetensors")
    description, weights = networks.read_model(start)
    description["output"] |= {"names": ["control", "lesion"], "disease": "lesion"}
    weights |= {name: value[:2].clone() for name, value in weights.items() if name.startswith("head.out")}
    networks.write_model(start, description, weights)
    fixed = ["shuffle=false", "blur=0", "shift=0", f"start_from='{start}'"]
    options = [word for setting in [*settings, *(f"training.{one}" for one in fixed)] for word in ("--set", setting)]
    network = ["--preset", preset, "--arch", arch, "--width", width, "--batch-size", BATCH]
    run("train", table, "--out", scratch / "run", "--prepared", *network, "--epochs", 1, *options)

    first = {name: value.clone() for name, value in weights.items()}
    trained = [value.requires_grad_() for name, value in weights.items() if "running" not in name]
    if preset == "liu":
        optimizer = torch.optim.SGD(trained, 0.01, momentum=0.9 * bool(settings), weight_decay=1e-3 * bool(settings))
        schedule = None
    else:
        optimizer = torch.optim.Adam(trained, 1e-4)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS - 1, 1e-6)
    expected = []
    for step in range(STEPS):
        batch = rows[step * BATCH :][:BATCH]
        x = torch.cat([networks.network_input(description["recipe"], load(row["path"])[0]) for row in batch])
        logits = networks.forward(description, weights, x, training=True)
        classes = torch.tensor([int(row["diagnosis"] == "lesion") for row in batch])
        loss = torch.nn.functional.cross_entropy(logits, classes, torch.tensor([1.0, 3.0]) if settings else None)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if schedule:
            schedule.step()
        expected.append(loss.item())
    print(f"{arch} {width}: losses differ by {np.abs(np.subtract(losses(scratch / 'run'), expected)).max():.1e}")
    np.testing.assert_allclose(losses(scratch / "run"), expected, atol=1e-3, rtol=0)

    # A bias before an instance norm has a gradient of exactly zero.
    last = networks.read_model(scratch / "run" / "last.safetensors")[1]
    assert [name for name in first if torch.equal(first[name], last[name]) and not name.endswith("conv.bias")] == []


def auc(rows, records):
    scores = np.array([record["logits"][1] - record["logits"][0] for record in records])
    sick = np.array([row["diagnosis"] == "lesion" for row in rows])
    return stats.mannwhitneyu(scores[sick], scores[~sick]).statistic / sick.sum() / (~sick).sum()


@pytest.mark.parametrize("preset", ["quick"] if SAMPLE else ["quick", "liu", "zhang"])
def test_a_planted_lesion_is_learnt(scratch, preset):
    recipe = "zhang" if preset == "zhang" else "liu"
    table = write_table(scratch / "t.csv", cohort(scratch, recipe, 60, cohorts.LESION_MM))
    options = ["--prepared", "--preset", preset, *SMALL[recipe], "--max-steps", 150]
    run("train", table, "--out", scratch / "run", *options)
    unseen = cohort(scratch, recipe, 40, cohorts.LESION_MM, first=1000)
    area = auc(unseen, run("classify", "--prepared", "--model", scratch / "run", *(row["path"] for row in unseen)))
    loss = np.mean(losses(scratch / "run")[-20:])
    print(f"{preset}: loss {loss:.3f}, AUC {area:.3f}")
    assert loss < 0.6
    assert area >= 0.95


@pytest.mark.parametrize("preset", ["liu"] if SAMPLE else ["liu", "zhang"])
def test_shuffled_labels_stay_at_chance(scratch, preset):
    rows = cohort(scratch, preset, 24 if SAMPLE else 72, cohorts.LESION_MM)
    # Each label has as many lesions as the other, in each set, so that chance is exactly ln 2.
    shuffled = [
        row | {"diagnosis": "ab"[n // 2 % 2], "split": "val" if n // 4 % 3 == 0 else "train"}
        for n, row in enumerate(rows)
    ]
    options = ["--prepared", "--preset", preset, *SMALL[preset], "--max-steps", 20 if SAMPLE else 150]
    run("train", write_table(scratch / "t.csv", shuffled), "--out", scratch / "run", *options)
    found = [float(row["loss"]) for row in read_table(scratch / "run" / "validation.csv")]
    print(f"{preset}: validation loss from {min(found):.3f} to {max(found):.3f}")
    assert min(found) > 0.6


@pytest.mark.parametrize("preset", ["liu"] if SAMPLE else ["liu", "zhang"])
def test_a_killed_run_resumes_to_the_same_losses(scratch, preset):
    table = write_table(scratch / "t.csv", cohort(scratch, preset, 12))
    options = ["--prepared", "--preset", preset, *SMALL[preset], "--batch-size", 2, "--max-steps", 14]
    run("train", table, "--out", scratch / "alone", *options)
    with subprocess.Popen([BINARY, "train", table, "--out", scratch / "killed", *map(str, options)]) as child:
        while not (scratch / "killed" / "steps.csv").exists() or len(losses(scratch / "killed")) < 7:
            assert child.poll() is None
            time.sleep(0.02)
        child.send_signal(signal.SIGKILL)
    assert len(losses(scratch / "killed")) < 14
    run("train", "--out", scratch / "killed", "--resume")
    assert losses(scratch / "killed") == losses(scratch / "alone")


def test_memory_does_not_grow_with_the_cohort(scratch):
    counts = (100, 300) if SAMPLE else (200, 2000)
    values, rows = (cohorts.colin("liu") / cohorts.colin("liu").max() * 200).astype(np.uint8), []
    for number in range(counts[1]):
        values[60, 70, 60:62] = divmod(number, 200)
        path = save(scratch / f"{number}.nii", values, cohorts.affine_of("liu"), np.uint8)
        rows.append({"participant_id": number, "path": path, "diagnosis": number % 2})
    options = ["--prepared", "--preset", "liu", "--width", 1]
    # The allocator's peak settles only after some dozens of steps, so the sample gives both runs as many.
    options += ["--max-steps", 52] if SAMPLE else ["--epochs", 1]
    few, many = (
        measured(
            BINARY, "train", write_table(scratch / "t.csv", rows[:count]), "--out", scratch / f"run{count}", *options
        )[1]
        for count in counts
    )
    print(f"{few} MB for {counts[0]} scans, {many} MB for {counts[1]}")
    assert many < 1.2 * few
