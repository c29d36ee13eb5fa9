"""Print the time and memory that indexing a MIMIC-sized tree takes: `python -m benchmarks.datasets`.

The tree has empty images and synthetic reports, and is built in a temporary directory.
"""

import argparse
import gzip
import hashlib
import random
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from wetread.observations import OBSERVATIONS

IMAGE_COUNT, STUDY_COUNT, PATIENT_COUNT = 377_110, 227_835, 65_379
REPORT_TEMPLATE = """                                 FINAL REPORT
 EXAMINATION:  CHEST (PA AND LAT)
 \n INDICATION:  ___F with cough and fever for ___ days  // evaluate for infection
 \n TECHNIQUE:  Chest PA and lateral
 \n COMPARISON:  Chest radiograph from ___.
 \n FINDINGS:
 \n The heart is at the upper limit of normal in size. Mediastinal and hilar
 contours are within normal limits. There is a faint opacity at the left base,
 seen in study {0}, which may be atelectasis. No pleural effusion or
 pneumothorax is seen. The bones show mild degenerative change.
 \n IMPRESSION:
 \n Faint left basal opacity in study {0}, which may be atelectasis.
"""


def build_tree(directory: Path) -> None:
    """Write a tree in MIMIC-CXR's layout."""
    generator = random.Random(0)
    tables = {
        "split": ["dicom_id,study_id,subject_id,split"],
        "metadata": [
            "dicom_id,subject_id,study_id,PerformedProcedureStepDescription,ViewPosition,Rows,Columns,"
            "StudyDate,StudyTime,ProcedureCodeSequence_CodeMeaning,ViewCodeSequence_CodeMeaning,"
            "PatientOrientationCodeSequence_CodeMeaning"
        ],
        "chexpert": [",".join(("subject_id", "study_id", *OBSERVATIONS))],
    }
    with zipfile.ZipFile(directory / "mimic-cxr-reports.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for study_index in range(STUDY_COUNT):
            patient_index = study_index * PATIENT_COUNT // STUDY_COUNT
            patient, study = 10_000_000 + patient_index * 152, 50_000_000 + study_index
            split = {0: "validate", 1: "test"}.get(patient_index % 150, "train")
            study_path = f"files/p{str(patient)[:2]}/p{patient}/s{study}"
            (directory / study_path).mkdir(parents=True)
            (directory / f"{study_path}.txt").write_text(REPORT_TEMPLATE.format(study))
            archive.writestr(f"{study_path}.txt", REPORT_TEMPLATE.format(study))
            codes = generator.choices(("", "1.0", "0.0", "-1.0"), (80, 12, 5, 3), k=len(OBSERVATIONS))
            tables["chexpert"].append(f"{patient},{study},{','.join(codes)}")
            has_lateral = study_index < IMAGE_COUNT - STUDY_COUNT
            for view in ("PA", "LATERAL") if has_lateral else ("PA",):
                digest = hashlib.sha1(f"{study}{view}".encode()).hexdigest()
                image = "-".join(digest[start : start + 8] for start in range(0, 40, 8))
                (directory / study_path / f"{image}.jpg").touch()
                tables["split"].append(f"{image},{study},{patient},{split}")
                tables["metadata"].append(
                    f"{image},{patient},{study},CHEST (PA AND LAT),{view},3056,2544,21800506,213014.531,"
                    "CHEST (PA AND LAT),postero-anterior,Erect"
                )
    for name, lines in tables.items():
        (directory / f"mimic-cxr-2.0.0-{name}.csv.gz").write_bytes(
            gzip.compress("\n".join(lines).encode(), 1)
        )


def index_tree(directory: Path) -> None:
    """Read the tree, and print the time and memory that it takes."""
    start = time.perf_counter()
    from wetread.datasets import read_dataset

    examples = read_dataset(directory).examples
    wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    images, reports = (
        sum(len(example.images) for example in examples),
        sum(bool(example.findings) for example in examples),
    )
    print(
        f"{images:,} images and {reports:,} reports in {wall:.1f} s wall, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s CPU, {usage.ru_maxrss / 1024:.0f} MiB peak"
    )


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=Path, help="Index this tree instead.")
    parser.add_argument("--build", type=Path, help="Only build the tree, in this empty directory.")
    arguments = parser.parse_args()
    if arguments.index:
        return index_tree(arguments.index)
    if arguments.build:
        return build_tree(arguments.build)
    with tempfile.TemporaryDirectory() as directory:
        # Each step has a process of its own, so that the peak is that of indexing alone.
        subprocess.run([sys.executable, "-m", "benchmarks.datasets", "--build", directory], check=True)
        for reports in ("unpacked", "zipped"):
            print(f"Reports {reports}: ", end="", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.datasets", "--index", directory], check=True)
            for report in Path(directory).glob("files/*/*/*.txt"):
                report.unlink()


if __name__ == "__main__":
    main()
