"""Convert the ICBM 2009c template, its mask and the CerebrA atlas to the 8-bit files in assets/template.

python tools/make_template.py FOLDER_WITH_THE_ORIGINALS
"""

import csv
import gzip
import sys
from pathlib import Path

import nibabel as nib
import numpy as np

ASSETS = Path(__file__).parent.parent / "assets" / "template"
# CerebrA's table names these gyri and lobules by their adjectives alone.
SUBCORTICAL_FROM = "Brainstem"
RENAMED = {
    "Cerebellum Gray Matter": "cerebellar cortex",
    "Cerebellum White Matter": "cerebellar white matter",
    "Inferior Lateral Ventricle": "temporal horn",
    "Accumbens Area": "nucleus accumbens",
}
OWN_NOUN = ("Pars ", "Cuneus", "Precuneus", "Insula")


def convert(source: Path, name: str, top: float | None = None) -> None:
    image = nib.Nifti1Image.from_filename(source)
    values = image.get_fdata()
    if top:
        values = values * top / values.max()
    converted = nib.Nifti1Image(np.rint(values).astype(np.uint8), image.affine)
    converted.set_sform(image.affine, "mni")
    (ASSETS / name).write_bytes(gzip.compress(converted.to_bytes(), 9, mtime=0))


def region_names(source: Path) -> None:
    names: dict[int, str] = {}
    cortical = True
    with source.open(newline="") as table:
        for row in csv.DictReader(table):
            label = row["Label Name"].strip()
            cortical = cortical and label != SUBCORTICAL_FROM
            name = RENAMED.get(label, label if label.startswith("Vermal") else label.lower())
            name = name[0].lower() + name[1:] + (" cortex" if cortical and not label.startswith(OWN_NOUN) else "")
            names[int(row["RH Label"])] = f"Right {name}"
            names[int(row["LH Labels"])] = f"Left {name}"
    (ASSETS / "regions.txt").write_text("".join(f"{names[label]}\n" for label in range(1, len(names) + 1)))


def main() -> None:
    source = Path(sys.argv[1])
    convert(source / "mni_icbm152_t1_tal_nlin_sym_09c.nii.gz", "t1.nii.gz", top=200)
    convert(source / "mni_icbm152_t1_tal_nlin_sym_09c_mask.nii.gz", "mask.nii.gz")
    convert(source / "mni_icbm152_CerebrA_tal_nlin_sym_09c.nii.gz", "cerebra.nii.gz")
    region_names(source / "CerebrA_LabelDetails.csv")


if __name__ == "__main__":
    main()
