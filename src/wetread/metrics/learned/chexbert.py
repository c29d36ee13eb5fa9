"""The CheXbert labeler, from its published checkpoint."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wetread.metrics.learned.loading import ModelName, guard_model_loading, load_tokenizer, resolve_device
from wetread.metrics.learned.scores import iterate_batches
from wetread.observations import FINDINGS, NO_FINDING, State

DEFAULT_REPOSITORY = "StanfordAIMI/RRG_scorers"
CHECKPOINT_FILE_NAME = "chexbert.pth"
DEFAULT_TOKENIZER = "google-bert/bert-base-uncased"
HEAD_OBSERVATIONS = (*FINDINGS, NO_FINDING)
CLASS_STATES = (None, State.PRESENT, State.ABSENT, State.UNCERTAIN)  # No Finding has only the first two
ATTENTION_HEAD_SIZE = 64  # the same in every size of BERT


class CheXbert:
    """The CheXbert report labeler.

    Args:
        checkpoint: The checkpoint file, or a directory or hub repository that contains chexbert.pth. The
            vocabulary is a vocab.txt beside it, or else that of bert-base-uncased.
        device: "auto" or a PyTorch device name.

    Raises:
        NotComputedError: If the checkpoint, its vocabulary or the `score` extra is unavailable.
    """

    def __init__(self, checkpoint: ModelName | None = None, device: str = "auto") -> None:
        checkpoint = checkpoint or DEFAULT_REPOSITORY
        self.model = str(checkpoint)
        with guard_model_loading("CheXbert", checkpoint):
            from huggingface_hub import hf_hub_download
            from transformers import BertTokenizer

            path = Path(checkpoint)
            if not path.exists():
                path = Path(hf_hub_download(self.model, CHECKPOINT_FILE_NAME))
            elif path.is_dir():
                path /= CHECKPOINT_FILE_NAME
            self._network = _load_checkpoint(path).to(resolve_device(device)).eval()
        tokenizer_name = path.parent if path.with_name("vocab.txt").exists() else DEFAULT_TOKENIZER
        with guard_model_loading("CheXbert's vocabulary", tokenizer_name):
            config = self._network.bert.config
            self._tokenizer = load_tokenizer(BertTokenizer, tokenizer_name, config.max_position_embeddings)
            if (token_count := len(self._tokenizer)) != config.vocab_size:
                raise ValueError(f"it has {token_count} tokens, and the checkpoint has {config.vocab_size}")

    def label_all(self, texts: Sequence[str]) -> list[dict[str, State]]:
        """Label reports.

        Args:
            texts: The reports. Only the first 512 tokens of each are read.

        Returns:
            For each text, the states of the observations that it mentions. An empty text mentions none.
        """
        import torch

        encoder, heads = self._network.bert, self._network.linear_heads
        normalized_texts = [" ".join(text.split()) for text in texts]
        distinct_texts = list(dict.fromkeys(normalized_texts))
        labels = {}
        for rows in iterate_batches(distinct_texts):
            batch = [distinct_texts[row] for row in rows]
            tokens = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            with torch.inference_mode():
                class_token = encoder(**tokens.to(encoder.device)).last_hidden_state[:, 0]
                class_indices = torch.stack([head(class_token).argmax(1) for head in heads], 1).tolist()
            for text, indices in zip(batch, class_indices, strict=True):
                states = zip(HEAD_OBSERVATIONS, (CLASS_STATES[index] for index in indices), strict=True)
                labels[text] = {name: state for name, state in states if state}
        return [dict(labels.get(text, {})) for text in normalized_texts]


def _load_checkpoint(path: Path) -> Any:
    """Build a network in the shape of the stored weights, and load them."""
    import torch
    from torch import nn
    from transformers import BertConfig, BertModel

    try:
        state_dict = torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"]
        weights = {key.removeprefix("module."): value for key, value in state_dict.items()}
        vocabulary_size, hidden_size = weights["bert.embeddings.word_embeddings.weight"].shape
        config = BertConfig(
            vocab_size=vocabulary_size,
            hidden_size=hidden_size,
            num_attention_heads=max(hidden_size // ATTENTION_HEAD_SIZE, 1),
            num_hidden_layers=sum(key.endswith("intermediate.dense.bias") for key in weights),
            intermediate_size=len(weights["bert.encoder.layer.0.intermediate.dense.bias"]),
            max_position_embeddings=len(weights["bert.embeddings.position_embeddings.weight"]),
        )
    except pickle.UnpicklingError:
        raise ValueError("it is not a checkpoint of plain weights") from None
    except KeyError as key:
        raise ValueError(f"it is not a CheXbert checkpoint: {key} is missing") from None
    heads = nn.ModuleList(
        nn.Linear(hidden_size, 2 if name == NO_FINDING else 4) for name in HEAD_OBSERVATIONS
    )
    network = nn.ModuleDict({"bert": BertModel(config, add_pooling_layer=False), "linear_heads": heads})
    if missing_keys := network.load_state_dict(weights, strict=False).missing_keys:
        raise ValueError(f"it is not a CheXbert checkpoint: '{missing_keys[0]}' is missing")
    return network
