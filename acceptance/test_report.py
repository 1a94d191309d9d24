"""The report, as another PDF reader sees it."""

import shutil
import subprocess

import pydicom

from .program import DATA, QIU, run


def text_of(path):
    return subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, text=True, check=True).stdout


def test_a_report_is_one_page_and_names_nobody_unless_asked(tmp_path):
    shutil.copytree(DATA / "dicom" / "siemens_enhanced", scan := tmp_path / "Zelda", copy_function=shutil.copyfile)
    for path in scan.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.PatientName, dataset.PatientID, dataset.SeriesDescription = "Quux^(Zelda)", "ID-4711", "MPRAGE Quux"
        dataset.save_as(path)
    plain, named = tmp_path / "plain.pdf", tmp_path / "named.pdf"
    (result,) = run("report", scan, "--out", plain, "--model", QIU)
    run("report", scan, "--out", named, "--model", "atrophy-cnn", "--identify")
    assert [text_of(path).count("\f") for path in (plain, named)] == [1, 1]
    for wanted in result["fingerprint"], f"{result['score']:.2f}", "Research use only", "NACC", "Clusters":
        assert wanted in text_of(plain)
    assert "Trained on simulated scans" in text_of(named)
    for secret in "Quux", "(Zelda)", "ID-4711", "Zelda":
        assert secret in text_of(named)
        assert secret not in text_of(plain) and secret.encode() not in plain.read_bytes()
