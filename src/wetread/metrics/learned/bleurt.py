"""BLEURT, from the PyTorch conversions of Google's checkpoints, which are renamed BERT or RemBERT models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wetread.metrics.learned.loading import ModelName, guard_model_loading, load_network, load_tokenizer
from wetread.metrics.learned.scores import LearnedScore, iterate_batches
from wetread.metrics.overlap import count_pairs
from wetread.metrics.text.protocols import PLAIN, TextProtocol

DEFAULT_MODEL = "lucadiliello/BLEURT-20"
IMAGECLEF_MODEL = "lucadiliello/BLEURT-20-D12"
DOWNLOAD_PATTERNS = ["*.json", "*.safetensors", "pytorch_model.bin", "spm.model", "vocab.txt"]
SPECIAL_TOKEN_COUNT = 3  # [CLS] reference [SEP] prediction [SEP]


@dataclass(frozen=True)
class _PairTokenizer:
    encode_text: Callable[[str], list[int]]
    start_token_id: int
    separator_token_id: int
    max_length: int

    def encode_pair(self, reference: str, prediction: str) -> tuple[list[int], list[int]]:
        """Return the two input segments. The longer text is truncated first; on a tie, the prediction."""
        first, second = self.encode_text(reference), self.encode_text(prediction)
        while len(first) + len(second) > self.max_length - SPECIAL_TOKEN_COUNT:
            longer = first if len(first) > len(second) else second
            longer.pop()
        return [self.start_token_id, *first, self.separator_token_id], [*second, self.separator_token_id]


def bleurt(
    predictions: Sequence[str],
    references: Sequence[str],
    model: ModelName | None = None,
    *,
    protocol: TextProtocol = PLAIN,
    device: str = "auto",
) -> LearnedScore:
    """Compute BLEURT.

    Args:
        predictions: The predicted texts.
        references: One reference for each prediction.
        model: A hub repository or a directory; lucadiliello/BLEURT-20 by default.
        protocol: How the texts are cleaned.
        device: "auto" or a PyTorch device name.

    Returns:
        The checkpoint's raw output for each row: about 0 to 1 for BLEURT-20, and -2 to 1 for older ones. An
        empty prediction scores 0.

    Raises:
        NotComputedError: If the model or the `score` extra is unavailable.
        WetreadError: If the numbers of texts differ.
    """
    values = np.zeros(count_pairs(predictions, references))
    model = model or DEFAULT_MODEL
    with guard_model_loading("BLEURT", model):
        from huggingface_hub import snapshot_download

        directory = Path(model)
        if not directory.exists():
            directory = Path(snapshot_download(str(model), allow_patterns=DOWNLOAD_PATTERNS))
        network = _load_regressor(directory, device)
        tokenizer = _load_pair_tokenizer(directory, network.config.max_position_embeddings)
    import torch

    def pad_batch(sequences: list[list[int]]) -> torch.Tensor:
        tensors = [torch.tensor(sequence) for sequence in sequences]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True).to(network.device)

    predictions = [protocol.clean(text) for text in predictions]
    for rows in iterate_batches(predictions):
        pairs = [tokenizer.encode_pair(protocol.clean(references[row]), predictions[row]) for row in rows]
        with torch.inference_mode():
            output = network(
                input_ids=pad_batch([first + second for first, second in pairs]),
                token_type_ids=pad_batch([[0] * len(first) + [1] * len(second) for first, second in pairs]),
                attention_mask=pad_batch([[1] * len(first + second) for first, second in pairs]),
            )
        values[rows] = output.logits[:, 0].cpu().numpy()
    return LearnedScore(str(model), values)


def _load_regressor(directory: Path, device: str) -> Any:
    from transformers import BertForSequenceClassification, RemBertForSequenceClassification

    settings = json.loads((directory / "config.json").read_text(encoding="utf-8"))
    settings.pop("model_type", None)
    network_class: Any = BertForSequenceClassification
    if embedding_size := settings.get("embedding_size") or settings.get("input_embedding_size"):
        network_class = RemBertForSequenceClassification
        settings["input_embedding_size"] = embedding_size
    config = network_class.config_class(**settings)
    if config.num_labels != 1:
        raise ValueError(f"it is not a BLEURT checkpoint: num_labels is {config.num_labels}, not 1")
    key_mapping = {
        r"^bleurt\.": f"{network_class.base_model_prefix}.",
        "embedding_projection": "embedding_hidden_mapping_in",
    }
    return load_network(network_class, directory, device, config=config, key_mapping=key_mapping)


def _load_pair_tokenizer(directory: Path, max_length: int) -> _PairTokenizer:
    from sentencepiece import SentencePieceProcessor
    from transformers import BertTokenizer

    if (directory / "spm.model").exists():
        pieces = SentencePieceProcessor(model_file=str(directory / "spm.model"))
        return _PairTokenizer(
            pieces.encode, pieces.piece_to_id("[CLS]"), pieces.piece_to_id("[SEP]"), max_length
        )
    tokenizer = load_tokenizer(BertTokenizer, directory, max_length)
    return _PairTokenizer(
        lambda text: tokenizer.encode(text, add_special_tokens=False, truncation=True),
        tokenizer.cls_token_id,
        tokenizer.sep_token_id,
        tokenizer.model_max_length,
    )
