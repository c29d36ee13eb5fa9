"""Model-based metrics, on small random models in the published layouts."""

import json
import string
import subprocess
import sys

import bert_score
import numpy as np
import PIL.Image
import pytest
import sentencepiece
import torch
import transformers

from wetread.errors import InputError, WetreadError
from wetread.metrics import IMAGECLEF
from wetread.metrics.learned import CheXbert, NotComputedError, bertscore, bleurt, clipscore
from wetread.observations import State

pytestmark = pytest.mark.slow

PREDICTIONS = ["the heart is large", "no effusion. lungs are clear.", "a 3 cm mass", "clear " * 600]
REFERENCES = ["the heart is normal", "lungs are clear", "a mass in the left lung", "the lungs are clear"]
VOCABULARY = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    ".",
    *sorted(set(" ".join(REFERENCES).split())),
    "no",
]
SMALL_CONFIG = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "initializer_range": 0.3,
}


@pytest.fixture(autouse=True)
def seed_and_disable_hub(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def write_tokenizer(directory):
    directory.mkdir(exist_ok=True)
    (directory / "vocab.txt").write_text("\n".join(VOCABULARY))
    return transformers.BertTokenizer.from_pretrained(directory, model_max_length=512)


def save_encoder(directory, kind="bert", **settings):
    write_tokenizer(directory).save_pretrained(directory)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(VOCABULARY), **SMALL_CONFIG | settings)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    return directory


@pytest.fixture
def encoder(tmp_path):
    return save_encoder(tmp_path / "encoder")


@pytest.mark.parametrize("idf", [False, True])
def test_bertscore_matches_package(encoder, idf):
    expected = bert_score.score(PREDICTIONS, REFERENCES, str(encoder), num_layers=1, idf=idf, nthreads=0)
    for measure, values in zip(("precision", "recall", "f1"), expected, strict=True):
        score = bertscore(PREDICTIONS, REFERENCES, encoder, measure=measure, idf=idf, layer=1)
        assert score.values == pytest.approx(values.numpy(), abs=1e-5)
        assert score.model == f"{encoder} (layer 1)"


def test_bertscore_uses_layer_40_of_default_model(tmp_path):
    shape = {"num_hidden_layers": 48, "relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
    directory = save_encoder(tmp_path / "deberta-xlarge-mnli", "deberta", initializer_range=0.1, **shape)
    expected = bert_score.score(PREDICTIONS[:3], REFERENCES[:3], str(directory), num_layers=40)[2].numpy()
    score = bertscore(PREDICTIONS[:3], REFERENCES[:3], directory)
    assert (score.model, score.values) == (str(directory), pytest.approx(expected, abs=1e-5))
    copy = directory.rename(tmp_path / "copy")
    assert bertscore(["a"], ["a"], copy).model == f"{copy} (layer 40)"


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_bertscore_truncates_long_text(tmp_path, kind):
    directory = save_encoder(tmp_path, kind, max_position_embeddings=20)
    assert bertscore(["clear " * 30], ["clear " * 40], directory).values == pytest.approx([1])


def test_bertscore_of_empty_and_cleaned_texts(encoder):
    predictions, references = ["", "...", "Heart, LARGE", "no"], ["no", "no", "heart large", ""]
    for idf in (False, True):
        score = bertscore(predictions, references, encoder, idf=idf, protocol=IMAGECLEF)
        assert score.values == pytest.approx([0, 0, 1, 0], abs=1e-5)
    assert score.mean == pytest.approx(0.25)


def save_bleurt(directory, network, **settings):
    """Save `network` with the tensor names of bleurt-pytorch."""
    weights = {
        key.replace(f"{network.base_model_prefix}.", "bleurt.").replace(
            "embedding_hidden_mapping_in", "embedding_projection"
        ): value
        for key, value in network.state_dict().items()
    }
    weights["bleurt.embeddings.position_ids"] = torch.arange(512)[None]
    torch.save(weights, directory / "pytorch_model.bin")
    settings |= {"model_type": "bleurt", "id2label": {0: "LABEL_0"}, "vocab_size": network.config.vocab_size}
    (directory / "config.json").write_text(json.dumps(SMALL_CONFIG | settings))


def test_bleurt_loads_rembert_checkpoint(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(REFERENCES + PREDICTIONS[:3]),
        model_prefix=tmp_path / "spm",
        vocab_size=32,
        control_symbols=["[CLS]", "[SEP]"],
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "spm.model"))
    config = transformers.RemBertConfig(vocab_size=32, input_embedding_size=8, num_labels=1, **SMALL_CONFIG)
    network = transformers.RemBertForSequenceClassification(config).eval()
    save_bleurt(tmp_path, network, embedding_size=8)

    expected = []
    for prediction, reference in zip(PREDICTIONS, REFERENCES, strict=True):
        first = [pieces["[CLS]"], *pieces.encode(reference), pieces["[SEP]"]]
        second = [*pieces.encode(prediction)[: 511 - len(first)], pieces["[SEP]"]]
        segments = torch.tensor([[0] * len(first) + [1] * len(second)])
        expected.append(network(torch.tensor([first + second]), token_type_ids=segments).logits.item())
    score = bleurt([*PREDICTIONS, " "], [*REFERENCES, "clear"], tmp_path)
    assert (score.model, score.values) == (str(tmp_path), pytest.approx([*expected, 0], abs=1e-4))


@pytest.mark.parametrize("renamed", [False, True])
def test_bleurt_loads_bert_checkpoint(tmp_path, renamed):
    tokenizer = write_tokenizer(tmp_path)
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), num_labels=1, **SMALL_CONFIG)
    network = transformers.BertForSequenceClassification(config).eval()
    save_bleurt(tmp_path, network, embedding_size=None) if renamed else network.save_pretrained(tmp_path)
    tokens = tokenizer(REFERENCES, PREDICTIONS, padding=True, truncation=True, return_tensors="pt")
    expected = network(**tokens).logits[:, 0].tolist()
    assert bleurt(PREDICTIONS, REFERENCES, tmp_path).values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])  # so that each cosine is once negative
def test_clipscore_matches_transformers(tmp_path, example_path, sign):
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {token: n for n, token in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[])
    config = transformers.CLIPConfig(
        text_config=SMALL_CONFIG | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53},
        vision_config=SMALL_CONFIG | {"image_size": 32, "patch_size": 8},
        projection_dim=4,
    )
    network = transformers.CLIPModel(config).eval()
    network.text_projection.weight.data *= sign
    image_processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    for part in (tokenizer, network, image_processor):
        part.save_pretrained(tmp_path)

    colors = np.random.default_rng(0).integers(256, size=(12, 2, 3, 3), dtype=np.uint8)
    pillow_images = [PIL.Image.fromarray(pixels).resize((60, 40)) for pixels in colors]
    paths = [tmp_path / f"{number}.png" for number in range(12)]
    captions, cosines = [*REFERENCES[:3], PREDICTIONS[3]] * 3, []
    for caption, image, path in zip(captions, pillow_images, paths, strict=True):
        image.save(path)
        tokens = tokenizer(f"A photo depicts {caption}", truncation=True, max_length=77, return_tensors="pt")
        output = network(**tokens, **image_processor(image, return_tensors="pt"))
        cosines.append((output.logits_per_text / network.logit_scale.exp()).item())
    for images in (paths, pillow_images):
        assert clipscore(captions, images, tmp_path).values == pytest.approx(
            2.5 * np.clip(cosines, 0, None), abs=1e-4
        )

    empty, dicom = clipscore(["", "a chest"], [paths[0], example_path], tmp_path).values
    assert empty == 0 <= dicom <= 2.5
    with pytest.raises(InputError, match=r"lost\.png: no such file"):
        clipscore(["a chest"], [tmp_path / "lost.png"], tmp_path)


def save_chexbert(directory, classes=None):
    """A checkpoint as CheXbert's training writes it, whose heads give `classes` for any text."""
    tokenizer = write_tokenizer(directory)
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), **SMALL_CONFIG | {"hidden_size": 128})
    heads = torch.nn.ModuleList(torch.nn.Linear(128, size) for size in [4] * 13 + [2])
    for head, number in zip(heads, classes or [], strict=False):
        head.bias.data[number] = 100
    network = torch.nn.ModuleDict({"bert": transformers.BertModel(config), "linear_heads": heads}).eval()
    stored = {
        "epoch": 3,
        "model_state_dict": {f"module.{key}": value for key, value in network.state_dict().items()},
        "optimizer_state_dict": torch.optim.Adam(network.parameters()).state_dict(),
    }
    torch.save(stored, directory / "chexbert.pth", _use_new_zipfile_serialization=False)
    return tokenizer, network


def test_chexbert_maps_heads_and_classes(tmp_path):
    save_chexbert(tmp_path, [1, 2, 3, 0, 0, 1, 2, 3, 0, 1, 2, 3, 1, 1])
    assert CheXbert(tmp_path / "chexbert.pth").label_all(["clear", " "]) == [
        {
            "Enlarged Cardiomediastinum": State.PRESENT,
            "Cardiomegaly": State.ABSENT,
            "Lung Opacity": State.UNCERTAIN,
            "Consolidation": State.PRESENT,
            "Pneumonia": State.ABSENT,
            "Atelectasis": State.UNCERTAIN,
            "Pleural Effusion": State.PRESENT,
            "Pleural Other": State.ABSENT,
            "Fracture": State.UNCERTAIN,
            "Support Devices": State.PRESENT,
            "No Finding": State.PRESENT,
        },
        {},
    ]


def test_chexbert_classifies_first_token(tmp_path):
    tokenizer, network = save_chexbert(tmp_path)
    texts = [*PREDICTIONS, *REFERENCES, " The  heart\nis large "]
    labels = CheXbert(tmp_path).label_all(texts)
    for text, labeled in zip(texts, labels, strict=True):
        first = network.bert(**tokenizer(text, truncation=True, return_tensors="pt"))[0][0, 0]
        numbers = [int(head(first).argmax()) for head in network.linear_heads]
        states = [{1: State.PRESENT, 2: State.ABSENT, 3: State.UNCERTAIN}[n] for n in numbers if n]
        assert list(labeled.values()) == states
    assert labels[-1] == labels[0] != labels[1]


def test_chexbert_rejects_other_checkpoints(tmp_path):
    save_chexbert(tmp_path)
    path = tmp_path / "chexbert.pth"
    (tmp_path / "vocab.txt").write_text("\n".join(VOCABULARY[:-1]))
    with pytest.raises(NotComputedError, match="tokens, and the checkpoint has"):
        CheXbert(path)
    headless = torch.load(path)
    del headless["model_state_dict"]["module.linear_heads.13.bias"]
    for stored, cause in [
        (headless, "linear_heads.13"),
        ({}, "model_state_dict"),
        (tmp_path, "plain weights"),
    ]:
        torch.save(stored, path)
        with pytest.raises(NotComputedError, match=f"chexbert.pth: .*{cause}"):
            CheXbert(path)


CALLS = [
    lambda model: bertscore(["a"], ["a"], model),
    lambda model: bleurt(["a"], ["a"], model),
    lambda model: clipscore(["a"], ["a.png"], model),
    CheXbert,
]


@pytest.mark.parametrize("call", CALLS)
def test_unavailable_model_is_not_computed(call, tmp_path, monkeypatch):
    for model, cause in [
        ("wetread-tests/absent", "cannot be downloaded"),
        (tmp_path / "absent", "no such file"),
        (tmp_path, "cannot be loaded"),
    ]:
        with pytest.raises(NotComputedError, match=f"^{model}: {cause}[^\n]*$"):
            call(model)
    monkeypatch.setitem(sys.modules, "bert_score", None)
    with pytest.raises(NotComputedError, match='needs the "score" extra'):
        call(None)


def test_incomplete_model_is_not_computed(encoder):
    with pytest.raises(NotComputedError, match="not a BLEURT checkpoint"):
        bleurt(["a"], ["a"], encoder)
    with pytest.raises(NotComputedError, match="a bert model, not CLIP"):
        clipscore(["a"], ["a.png"], encoder)
    config = json.loads((encoder / "config.json").read_text())
    (encoder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(NotComputedError, match="lacks 16 of the weights"):
        bertscore(["a"], ["a"], encoder)
    for path in [*encoder.glob("tokenizer*"), encoder / "vocab.txt"]:
        path.unlink()
    with pytest.raises(NotComputedError, match="no tokenizer files"):
        bertscore(["a"], ["a"], encoder, layer=2)


def test_remote_code_is_not_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    with pytest.raises(NotComputedError, match="custom code"):
        bertscore(["a"], ["a"], tmp_path)
    assert not (tmp_path / "ran").exists()


def test_learned_metrics_reject_invalid_calls(encoder):
    with pytest.raises(WetreadError, match="1 predictions against 2"):
        bleurt(["a"], ["a", "b"])
    with pytest.raises(WetreadError, match='no measure "f2"'):
        bertscore(["a"], ["a"], measure="f2")
    with pytest.raises(NotComputedError, match="from 1 to 2; got 3"):
        bertscore(["a"], ["a"], encoder, layer=3)


def test_learned_metrics_load_model_on_requested_device(encoder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # so that "auto" would fail or use a GPU
    assert bertscore(["clear"], ["clear"], encoder, device="cpu").values == pytest.approx([1])
    with pytest.raises(NotComputedError, match="cannot be loaded"):
        bertscore(["clear"], ["clear"], encoder, device="cuda:99")


def test_import_does_not_load_torch():
    code = "import sys, wetread.metrics.learned; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
