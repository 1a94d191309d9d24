"""Write small, sound files for the fuzzer to start from.

python -m fuzz.seeds scans|checkpoints|models|tables FOLDER
"""

import gzip
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pydicom

from acceptance.program import DATA, PROJECT

FIXTURES = PROJECT / "tests" / "fixtures"
TABLES = {
    "plain": "participant_id,path,diagnosis,age,sex,split\ns1,a.nii,CN,71.5,F,train\ns2,b.nii,AD,89+,M,test\n",
    "titled": "Study\n\nSubject;File;Group;Age;Date\n1;a.nii;NC;70,5;31.01.2020\n2;b.nii;LMCI;n/a;2020-02-01\n",
    "adni": "RID,PTID,VISCODE,DX_bl,DX,EXAMDATE,AGE,Month,path\n1,002_S_0001,bl,LMCI,MCI,1/2/2006,70,0,a.nii\n"
    "1,002_S_0001,m24,LMCI,Dementia,1/20/2008,70,24,b.nii\n",
    "list": "Image Data ID,Subject,Group,Age,Visit,Description,Acq Date\nI1,002_S_0001,AD,70,bl,MPRAGE,1/2/2006\n",
    "oasis": "ID\tM/F\tAge\tMMSE\tCDR\nOAS1_0001_MR1\tF\t74\t29\t0.5\n",
    "predictions": "participant_id,diagnosis,p_CN,p_AD,set,counted\na,CN,0.9,0.1,test,yes\nb,AD,20%,80%,test,no\n",
}


def small_dicom(source: Path, target: Path) -> Path:
    """Eight pixels a side, at most three frames, and none of the maker's own attributes."""
    dataset = pydicom.dcmread(source)
    dataset.remove_private_tags()
    pixels = dataset.pixel_array[..., 40:48, 40:48]
    if pixels.ndim == 3:
        pixels, dataset.NumberOfFrames = pixels[:3], 3
        del dataset.PerFrameFunctionalGroupsSequence[3:]
    dataset.Rows, dataset.Columns, dataset.PixelData = 8, 8, pixels.tobytes()
    dataset.save_as(target)
    return target


def scans(folder: Path) -> None:
    for number, path in enumerate((DATA / "formats").rglob("*.*")):
        if path.suffix in {".nii", ".gz", ".mgz", ".mgh", ".hdr"} and path.stat().st_size < 200_000:
            content = path.read_bytes()
            (folder / f"{number}").write_bytes(content[:20_000])
            if content.startswith(b"\x1f\x8b") and "nifti_space" not in str(path):
                (folder / f"{number}-plain").write_bytes(gzip.decompress(content)[:20_000])
    for series in "philips_classic", "siemens_enhanced":
        plain = small_dicom(min((DATA / "dicom" / series).iterdir()), folder / series)
        for tool in "dcmcrle", "dcmcjpeg", "dcmcjpls", "dcmconv +ti", "dcmconv +tb", "dcmconv +td", "gdcmconv --j2k":
            subprocess.run([*tool.split(), plain, folder / f"{series} {tool}"], check=True)
        with zipfile.ZipFile(folder / f"{series}.zip", "w") as archive:
            archive.write(plain, "a/1")


def main() -> None:
    kind, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir()
    if kind == "scans":
        scans(folder)
    for name, text in TABLES.items() if kind == "tables" else ():
        (folder / name).write_text(text)
    endings = {"checkpoints": "pth", "models": "safetensors", "tables": "xlsx"}
    for path in [*FIXTURES.glob(f"*.{endings.get(kind)}"), *FIXTURES.glob(f"findings/{kind}-*")]:
        shutil.copy(path, folder)


if __name__ == "__main__":
    main()
