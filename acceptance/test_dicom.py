"""DICOM against dcm2niix's conversion of the same series."""

import random
import shutil
import subprocess

import numpy as np
import pydicom
import pytest

from .program import DATA, HEADS, SAMPLE, load, run

SERIES = {"philips": DATA / "dicom" / "philips_classic", "siemens": DATA / "dicom" / "siemens_enhanced"}
RECOMPRESSORS = {
    "dcmtk RLE": "dcmcrle",
    "dcmtk JPEG lossless": "dcmcjpeg +e1",
    "dcmtk JPEG lossless, predictor 6, in fragments": "dcmcjpeg +el +sv 6 +fs 4 -ot",
    "dcmtk JPEG-LS": "dcmcjpls",
    "dcmtk implicit": "dcmconv +ti",
    "dcmtk big-endian": "dcmconv +tb",
    "dcmtk deflated": "dcmconv +td",
    "dcmtk no preamble": "dcmconv +ti -F",
    "dcmtk no preamble, explicit": "dcmconv +te -F",
    "GDCM RLE": "gdcmconv --rle",
    "GDCM JPEG lossless": "gdcmconv --jpeg",
    "GDCM JPEG 2000": "gdcmconv --j2k",
    "GDCM JPEG-LS": "gdcmconv --jpegls",
}


def assert_as_dcm2niix(name, source, folder, *options):
    (record,) = run("convert", source, folder / "out.nii", *options)
    assert record["reasons"] == []
    (values, affine), (expected, expected_affine) = load(folder / "out.nii"), load(HEADS[name])
    corners = np.array([[*(np.array(corner) * values.shape), 1] for corner in np.ndindex(2, 2, 2)])
    assert np.linalg.norm(corners @ (affine - expected_affine).T, axis=1).max() < 0.05
    np.testing.assert_allclose(values, expected, rtol=1e-6)
    return record


def files(name):
    return sorted(SERIES[name].iterdir())


def rewrite(name, folder, change):
    folder.mkdir(parents=True, exist_ok=True)
    for index, path in enumerate(files(name)):
        data = pydicom.dcmread(path)
        change(index, data)
        data.save_as(folder / f"{random.getrandbits(64):X}")
    return folder


@pytest.mark.parametrize("name", SERIES)
def test_a_folder_a_file_and_a_zip(scratch, name):
    archive = shutil.make_archive(str(scratch / "disc"), "zip", SERIES[name].parent, SERIES[name].name)
    for source in (SERIES[name], files(name)[-1], archive):
        assert_as_dcm2niix(name, source, scratch)


@pytest.mark.parametrize("tool", RECOMPRESSORS)
@pytest.mark.parametrize("name", ["siemens"] if SAMPLE else SERIES)
def test_recompressed(scratch, name, tool):
    (scratch / "in").mkdir()
    for path in files(name):
        subprocess.run([*RECOMPRESSORS[tool].split(), path, scratch / "in" / path.stem], check=True)
    assert_as_dcm2niix(name, scratch / "in", scratch)


@pytest.mark.parametrize("tool", ["dcmtk RLE", "dcmtk JPEG lossless", "dcmtk JPEG-LS", "GDCM JPEG 2000"])
def test_negative_values_survive_compression(scratch, tool):
    data = pydicom.dcmread(files("siemens")[0])
    data.PixelData = (data.pixel_array.astype("<i2") - 500).tobytes()
    data.PixelRepresentation, data.BitsStored, data.HighBit = 1, 16, 15
    del data.SmallestImagePixelValue, data.LargestImagePixelValue
    data.save_as(scratch / "signed")
    subprocess.run([*RECOMPRESSORS[tool].split(), scratch / "signed", scratch / "packed"], check=True)
    run("convert", scratch / "packed", scratch / "out.nii")
    np.testing.assert_array_equal(load(scratch / "out.nii")[0], load(HEADS["siemens"])[0] - 500)


@pytest.mark.parametrize("name", SERIES)
def test_renamed_renumbered_and_mixed_with_another_series(scratch, name):
    random.seed(0)

    def renumber(_, data):
        data.InstanceNumber = random.randrange(10_000)

    def as_t2(_, data):
        data.SeriesInstanceUID, data.SeriesNumber, data.SeriesDescription = "1.2.3", 9000, "t2_space"
        data.PixelData = data.PixelData[::-1]

    disc = rewrite(name, scratch / "disc" / "DICOM", renumber)
    rewrite(name, disc, as_t2)
    (scratch / "disc" / "VIEWER.EXE").write_bytes(b"MZ" + bytes(300))
    record = assert_as_dcm2niix(name, scratch / "disc", scratch)
    assert "Of 2 series" in record["warnings"][0]


def test_a_dicomdir(scratch):
    (scratch / "IMAGES").mkdir()
    for index, path in enumerate(files("philips")):
        shutil.copyfile(path, scratch / "IMAGES" / f"I{index}")
    subprocess.run(["dcmmkdir", "+r", "+I", "IMAGES"], cwd=scratch, check=True, capture_output=True)
    assert_as_dcm2niix("philips", scratch / "DICOMDIR", scratch)


def test_two_patients_need_a_choice(scratch):
    for name in SERIES:
        shutil.copytree(SERIES[name], scratch / "disc" / name)
    (record,) = run("info", scratch / "disc")
    assert "more than one patient or study" in record["reasons"][0]
    (chosen,) = (series for series in run("series", scratch / "disc") if "T1w" in series["title"])
    assert_as_dcm2niix("siemens", scratch / "disc", scratch, "--series", chosen["series"])
