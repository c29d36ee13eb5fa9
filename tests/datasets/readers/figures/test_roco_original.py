"""The first ROCO."""

from wetread.datasets import read_dataset

LINK = "wget -r ftp://example.org/oa_package/9f/e7/{}.tar.gz -P /path/to/Dir"


def test_read_roco_original_links_images_and_articles(write_tree):
    files = {
        "data/train/radiology/captions.txt": 'ROCO_1\t A "target" sign.\nROCO_2\t Renamed.\n',
        "data/train/radiology/dlinks.txt": f"ROCO_1\t{LINK.format('PMC7')}\tBM-47.002.jpg\n"
        f"ROCO_2\t{LINK.format('PMC7')}\tb.jpg\n",
        "data/train/radiology/cuis.txt": "ROCO_1\t\tC1\tC2\nROCO_2\t\n",
        "data/train/radiology/keywords.txt": "ROCO_1\t\ttarget\tsign\n",
        "data/train/non-radiology/captions.txt": "ROCO_9\t A photograph.\n",
        "data/validation/radiology/captions.txt": "ROCO_3\t MRI.\n",
    }
    names = ["PMC7_BM-47.001.jpg", "PMC7_BM-47.002.jpg", "ROCO_2.jpg", "ROCO_3.jpg"]
    dataset = read_dataset(write_tree(files, [f"data/train/radiology/images/{name}" for name in names]))
    assert [
        (example.id, example.patient, example.split, example.caption, example.concepts, example.tags)
        for example in dataset.examples
    ] == [
        ("ROCO_1", "PMC7", "train", 'A "target" sign.', ("C1", "C2"), ("target", "sign")),
        ("ROCO_2", "PMC7", "train", "Renamed.", (), ()),
        ("ROCO_3", "ROCO_3", "val", "MRI.", (), ()),
    ]
    assert ([example.images[0].path.name for example in dataset.examples], dataset.notes) == (names[1:], ())
