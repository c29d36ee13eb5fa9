"""Where each public data set is published."""

from collections.abc import Mapping
from dataclasses import dataclass

from wetread.datasets.readers.chest import iu_xray, nih
from wetread.datasets.readers.figures import roco


@dataclass(frozen=True)
class RemoteFile:
    """A publisher's file, with its checksum if one is published."""

    name: str
    url: str
    md5: str | None = None


@dataclass(frozen=True)
class DatasetSource:
    """An open data set.

    Attributes:
        credit: Its authors and license.
        page_url: Where a user can download its files manually.
        files: Its files, with the small ones first.
        remark: Printed after the download.
    """

    credit: str
    page_url: str
    files: tuple[RemoteFile, ...]
    remark: str = ""


_OPENI_URL = "https://openi.nlm.nih.gov/imgs/collections/"

_NIH_TABLE_URL = (
    "https://nihcc.app.box.com/index.php?rm=box_download_shared_file&vanity_name=ChestXray-NIHCC&file_id=f_"
)
_NIH_TABLE_IDS = {
    "Data_Entry_2017_v2020.csv": "219760887468",
    "train_val_list.txt": "256056636701",
    "test_list.txt": "256055473534",
}
# The links of NIH's batch_download_zips.py, with the checksums of its FAQ.
_NIH_ARCHIVE_CHECKSUMS = {
    "vfk49d74nhbxq3nqjg0900w5nvkorp5c": "fe8ed0a6961412fddcbb3603c11b3698",
    "i28rlmbvmfjbl8p2n3ril0pptcmcu9d1": "ab07a2d7cbe6f65ddd97b4ed7bde10bf",
    "f1t00wrtdk94satdfb9olcolqx20z2jp": "2301d03bde4c246388bad3876965d574",
    "0aowwzs5lhjrceb3qp67ahp0rd1l1etg": "9f1b7f5aae01b13f4bc8e2c44a4b8ef6",
    "v5e3goj22zr6h8tzualxfsqlqaygfbsn": "1861f3cd0ef7734df8104f2b0309023b",
    "asi7ikud9jwnkrnkj99jnpfkjdes7l6l": "456b53a8b351afd92a35bc41444c58c8",
    "jn1b4mw4n6lnh74ovmcjb8y48h8xj07n": "1075121ea20a137b87f290d6a4a5965e",
    "tvpxmn7qyrgl0w8wfh9kqfjskv6nmm1j": "b61f34cec3aa69f295fbb593cbd9d443",
    "upyy3ml7qdumlgk2rfcvlb9k6gvqq2pj": "442a3caa61ae9b64e61c561294d1e183",
    "l6nilvfa9cg3s28tqv1qc1olm3gnz54p": "09ec81c4c31e32858ad8cf965c494b74",
    "hhq8fkdgvcari67vfhs7ppg2w6ni4jze": "499aefc67207a5a97692424cf5dbeed5",
    "ioqwiy20ihqwyr8pf4c24eazhh281pbu": "dc9fda1757c2de0032b63347a7d2895c",
}

_ZENODO_URL = "https://zenodo.org/records/10821435"  # version 2.0.1
_ROCO_FILES = (
    "cui_mapping.csv",
    "license_information.csv",
    *(
        f"{split_name}_{suffix}"
        for suffix in ("captions.csv", "concepts.csv", "concepts_manual.csv", "images.zip")
        for split_name in ("valid", "test", "train")
    ),
)

OPEN_DATASETS: Mapping[str, DatasetSource] = {
    "iu-xray": DatasetSource(
        iu_xray.CREDIT,
        "https://openi.nlm.nih.gov/",
        tuple(RemoteFile(name, _OPENI_URL + name) for name in ("NLMCXR_reports.tgz", "NLMCXR_png.tgz")),
        "Open-i publishes no split. For the one that most papers use, add R2Gen's annotation.json to the "
        "directory: https://github.com/cuhksz-nlp/R2Gen",
    ),
    "nih": DatasetSource(
        nih.CREDIT,
        "https://nihcc.app.box.com/v/ChestXray-NIHCC",
        (
            *(RemoteFile(name, _NIH_TABLE_URL + number) for name, number in _NIH_TABLE_IDS.items()),
            *(
                RemoteFile(f"images_{number:03}.tar.gz", f"https://nihcc.box.com/shared/static/{key}.gz", md5)
                for number, (key, md5) in enumerate(_NIH_ARCHIVE_CHECKSUMS.items(), 1)
            ),
        ),
    ),
    "rocov2": DatasetSource(
        roco.CREDIT,
        _ZENODO_URL,
        tuple(RemoteFile(name, f"{_ZENODO_URL}/files/{name}?download=1") for name in _ROCO_FILES),
    ),
}

_PHYSIONET_MESSAGE = (
    "needs a credentialed PhysioNet account and a data use agreement; apply at https://physionet.org/content/"
)
_IMAGECLEF_MESSAGE = (
    "needs ImageCLEF's end user agreement; register as the task's page says: https://www.imageclef.org/"
)

# Each message follows the data set's name.
MANUAL_DOWNLOADS: Mapping[str, str] = {
    "chexpert": "needs Stanford's research use agreement; apply at "
    "https://aimi.stanford.edu/datasets/chexpert-chest-x-rays",
    "siim": "needs the competition's rules to be accepted at "
    "https://www.kaggle.com/c/siim-acr-pneumothorax-segmentation",
    "rsna": "needs the competition's rules to be accepted at "
    "https://www.kaggle.com/c/rsna-pneumonia-detection-challenge",
    "mimic-cxr": f"{_PHYSIONET_MESSAGE}mimic-cxr/",
    "mimic-cxr-jpg": f"{_PHYSIONET_MESSAGE}mimic-cxr-jpg/",
    "imageclef": f"{_IMAGECLEF_MESSAGE}2023/medical/caption (the open set rocov2 revises the data of 2023)",
    "imageclef-2018": f"{_IMAGECLEF_MESSAGE}2018/caption",
    "roco": "has no archive; the script at https://github.com/razorx89/roco-dataset collects it from PubMed "
    "Central (or fetch rocov2, its successor)",
    "peir-gross": "has no archive; the script at https://github.com/nlpaueb/bioCaption collects it from the "
    "PEIR Digital Library",
}
