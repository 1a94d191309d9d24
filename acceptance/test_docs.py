"""Every `sulcus` command in the README and the docs, run in a folder that holds the files that they name."""

import functools
import http.server
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time

import pytest

from .cohorts import read_table, write_table
from .program import BINARY, DATA, HEADS, PROJECT, QIU, SAMPLE, load, run, save

# In an order in which each page finds what an earlier one has made.
FIRST = ["README.md", "docs/training.md", "docs/evaluation.md", "docs/command-line.md"]
PAGES = FIRST + sorted({str(path.relative_to(PROJECT)) for path in PROJECT.glob("docs/*.md")} - set(FIRST))
SAMPLED = ["README.md", "docs/training.md", "docs/install.md", "docs/window.md"]
STAND_INS = {
    "SCAN": "scan.nii.gz",
    "MODEL": "small.safetensors",
    "COHORT": "labels.csv",
    "DIR": "{fresh}",
    "RUN": "{fresh}",
    "FILE": "{fresh}",
    "OUT.nii.gz": "{fresh}.nii.gz",
    "EVALUATION": "eval",
    "PREDICTIONS": "predictions.csv",
    "N": "2",
    "NAME": "atrophy-cnn",
    "SHELL": "bash",
    "$SLURM_ARRAY_TASK_ID": "1",
    "$SLURM_ARRAY_TASK_ID/4": "1/4",
    "$SLURM_CPUS_PER_TASK": "2",
}
# Where a placeholder needs another value than the usual one.
SPECIAL = {
    "series SCAN": f"series {DATA}/dicom/siemens_enhanced",
    "--arch NAME": "--arch wide-cnn --width 1",
    "get NAME": "get qiu2022",
    "remove NAME": "remove untrained-wide-cnn",
    "--out RUN --resume": "--out runs/first --resume",
    "COMMAND --help": "train --help",
    "models import\n": "models import small.safetensors\n",
    "models show\n": "models show atrophy-cnn\n",
    "*.nii.gz": "scan.nii.gz",
}


def commands(page):
    text = (PROJECT / page).read_text().replace("\\\n", "").replace("cargo run --release -- ", "sulcus ")
    found = re.finditer(
        r"^(?:exec )?sulcus (?P<line>[^#\n]*?)(?= > | *#|$)|`sulcus (?P<span>[^`]*)`", text, re.MULTILINE
    )
    for match in found:
        line = re.sub(r" ?\[[^\]]*\]|…", "", " ".join((match["line"] or match["span"]).split())) + "\n"
        line = functools.reduce(lambda line, pair: line.replace(*pair), SPECIAL.items(), line)
        first, *others = line.split(r" \| ")
        for one in [first, *(f"{first.split()[0]} {other}" for other in others)]:
            yield [STAND_INS.get(word, word) for word in shlex.split(one)]


def adni(scans):
    """Of every four people, one stays healthy, one has dementia, one goes on to it, and one keeps their impairment."""
    courses = ["CN CN CN", "Dementia Dementia Dementia", "MCI Dementia Dementia", "MCI MCI MCI"]
    for number, scan in enumerate(scans):
        course, phase = courses[number % 4].split(), f"ADNI{max(1, (number + 8) // 16)}"
        for visit, month, diagnosis in zip(["bl", "m24", "m48"], [0, 24, 48], course, strict=True):
            yield {
                "RID": 295 + number,
                "PTID": f"002_S_{295 + number:04}",
                "VISCODE": visit,
                "DX_bl": {"Dementia": "AD", "MCI": "LMCI"}.get(course[0], "CN"),
                "DX": diagnosis,
                "EXAMDATE": f"{2006 + month // 12}-01-02",
                "AGE": 70 + number % 13,
                "MMSE": 29 - number % 9,
                "ORIGPROT": phase,
                "COLPROT": phase,
                "path": "" if month else scan,
            }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    values, affine = load(HEADS["siemens"])
    scans = [save(folder / f"{number}.nii", values + number, affine, "i2") for number in range(56)]
    for name, source in ("scan.nii.gz", 0), ("a.nii", 1), ("b.nii", 2):
        run("convert", scans[source], folder / name)
    rows = [
        {"participant_id": f"s{n}", "path": scans[n], "diagnosis": ["CN", "AD"][n % 2], "age": 76 + n}
        for n in range(10)
    ]
    write_table(folder / "labels.csv", rows)
    write_table(folder / "ADNIMERGE.csv", adni(scans))
    (folder / "aibl.tsv").write_text("participant_id\tpath\tdiagnosis\tage\nx\ta.nii\tCN\t70\ny\tb.nii\tAD\t70\n")
    write_table(folder / "predictions.csv", [row | {"p_CN": 0.4, "p_AD": 0.6} for row in rows])
    run("models", "init", "--arch", "wide-cnn", "--width", 1, "--out", folder / "small.safetensors")
    return folder


@pytest.fixture(scope="module")
def environment(study):
    """An empty home, a display of its own, and a copy of Qiu et al.'s files on this machine."""
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=QIU)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"], stdout=subprocess.PIPE, text=True
    ) as screen:
        display = ":" + screen.stdout.readline().strip()
        yield {
            "HOME": str(study / "home"),
            "PATH": os.environ["PATH"],
            "DISPLAY": display,
            "MIRROR": f"http://127.0.0.1:{server.server_port}",
        }
        screen.terminate()
    server.shutdown()


def shortened(words, study, environment):
    """The same command on less work. The papers' studies are only planned, and small networks stand in for theirs."""
    if words[:2] == ["models", "get"]:
        return [*words, "--mirror", environment["MIRROR"]]
    if words[:2] == ["models", "import"]:
        subprocess.run(
            [BINARY, "models", "remove", "untrained-wide-cnn"], env=environment, capture_output=True, check=False
        )
    if "participant_id=002_S_0295" in words:
        own = next(row for row in read_table(study / "validation/predictions.csv") if row["counted"] == "yes")
        return [word.replace("002_S_0295", own["participant_id"]) for word in words]
    if words[:1] == ["simulate"]:
        shutil.rmtree(study / "heads", ignore_errors=True)
        return [word.replace("60", "2") if word == "60" else word for word in words]
    if words[:1] == ["train"] and not {"--resume", "--dry-run", "--help"} & set(words):
        shutil.rmtree(study / words[words.index("--out") + 1], ignore_errors=True)
        small = [
            "--max-steps",
            "1",
            "--width",
            "2",
            "--batch-size",
            "2",
            "--set",
            "training.cache=" + str(study / "cache"),
        ]
        return [*words, "--dry-run"] if "--config" in words else [*words, *small]
    return words


def provide_models(words, study):
    """A model that a page takes for granted is made of the same data, or is untrained."""
    for name in [
        words[at + 1] for at, word in enumerate(words) if word in ("--model", "show") and "/" in words[at + 1]
    ]:
        if not (study / name).exists():
            (study / name).parent.mkdir(exist_ok=True)
            if name.startswith("runs/"):
                shutil.copytree(study / "runs/first", study / name)
            else:
                table = name.startswith("table3")
                network = (
                    ["--preset", "quick", "--task", "cn-mci-ad"]
                    if table
                    else ["--arch", "resnet18", "--preset", "zhang", "--width", 2, "--task", "ad-cn"]
                )
                run(
                    "train",
                    study / "ADNIMERGE.csv",
                    "--out",
                    study / name,
                    *network,
                    "--batch-size",
                    2,
                    "--max-steps",
                    1,
                    "--cache",
                    study / "cache",
                )


def opens_a_window(words, environment, study):
    with subprocess.Popen([BINARY, *words], cwd=study, env=environment, stderr=subprocess.PIPE, text=True) as window:
        search = ["xdotool", "search", "--sync", "--onlyvisible", "--pid", str(window.pid)]
        subprocess.run(search, env=environment, check=True, timeout=60, capture_output=True)
        time.sleep(1)
        window.send_signal(signal.SIGINT)
        assert window.wait(60) == 0, window.stderr.read()


@pytest.mark.parametrize("page", [page for page in PAGES if list(commands(page)) and (page in SAMPLED or not SAMPLE)])
def test_every_documented_command_runs(page, study, environment, tmp_path):
    names = subprocess.run([BINARY, "--help"], capture_output=True, text=True, check=True).stdout
    for number, words in enumerate(commands(page)):
        words, start = [word.replace("{fresh}", str(tmp_path / str(number))) for word in words], time.perf_counter()
        if not words or not (words[0] == "--help" or re.search(rf"^  {re.escape(words[0])} ", names, re.MULTILINE)):
            opens_a_window(words, environment, study)
            continue
        provide_models(words, study)
        if words[0] == "evaluate" and "runs/first" in words:
            # Its cohort is the one that the model was trained on.
            words.append("--include-seen")
        done = subprocess.run(
            [BINARY, *shortened(words, study, environment)],
            cwd=study,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        print(f"{time.perf_counter() - start:5.1f} s  sulcus {shlex.join(words)}")
        assert done.returncode == 0, f"{words}: {done.stderr}"


def test_every_link_leads_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (PROJECT / page).read_text()):
            path = (PROJECT / page).parent / target if target else PROJECT / page
            assert path.exists() and (not anchor or anchor in anchors(path)), f"{page}: {target}#{anchor}"
