"""BERTScore, computed by the bert-score package on a model that is loaded safely."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wetread.errors import WetreadError
from wetread.metrics.learned.loading import ModelName, guard_model_loading, load_network, load_tokenizer
from wetread.metrics.learned.scores import BATCH_SIZE, LearnedScore, iterate_batches
from wetread.metrics.overlap import count_pairs
from wetread.metrics.text.protocols import PLAIN, TextProtocol

DEFAULT_MODEL = "microsoft/deberta-xlarge-mnli"
MEASURES = ("precision", "recall", "f1")
CHUNK_SIZE = 256  # rows whose embeddings are in memory at once
DEFAULT_MAX_LENGTH = 512  # for models without a position limit, such as T5 and XLNet

# By model type and depth: the well-known model whose tuned layer is used for a model of unknown name.
EQUIVALENT_MODELS = {
    ("bert", 12): "bert-base-uncased",
    ("bert", 24): "bert-large-uncased",
    ("deberta", 12): "deberta-base-mnli",
    ("deberta", 24): "deberta-large-mnli",
    ("deberta", 48): "deberta-xlarge-mnli",
    ("distilbert", 6): "distilbert-base-uncased",
    ("roberta", 12): "roberta-base",
    ("roberta", 24): "roberta-large",
}


def bertscore(
    predictions: Sequence[str],
    references: Sequence[str],
    model: ModelName | None = None,
    *,
    measure: Literal["precision", "recall", "f1"] = "f1",
    idf: bool = False,
    layer: int | None = None,
    protocol: TextProtocol = PLAIN,
    device: str = "auto",
) -> LearnedScore:
    """Compute BERTScore, without baseline rescaling.

    ImageCLEF used F1 in 2023. Its current scorer uses F1 with `idf=True`.

    Args:
        predictions: The predicted texts.
        references: One reference for each prediction.
        model: A hub repository or a directory; microsoft/deberta-xlarge-mnli by default.
        measure: Which of the three scores to return.
        idf: Whether to weight tokens by their inverse document frequency in `references`.
        layer: The layer whose embeddings are compared; by default the one that bert-score has tuned.
        protocol: How the texts are cleaned.
        device: "auto" or a PyTorch device name.

    Returns:
        Each row's score. An empty text, or one whose tokens all have weight 0, scores 0.

    Raises:
        NotComputedError: If the model or the `score` extra is unavailable.
        WetreadError: If `measure` is unknown or the numbers of texts differ.
    """
    values = np.zeros(count_pairs(predictions, references))
    if measure not in MEASURES:
        raise WetreadError(f'BERTScore has no measure "{measure}"; use precision, recall or f1')
    model = model or DEFAULT_MODEL
    with guard_model_loading("BERTScore", model):
        display_name, tokenizer, network = _load_model(model, layer, device)
    from bert_score.utils import bert_cos_score_idf, get_idf_dict

    predictions = [protocol.clean(text).strip() for text in predictions]
    references = [protocol.clean(text).strip() for text in references]
    if idf:
        # bert-score fails on an empty text. The separator alone yields the same special tokens.
        token_weights = get_idf_dict(
            [text or tokenizer.sep_token for text in references], tokenizer, nthreads=0
        )
    else:
        token_weights = defaultdict(lambda: 1.0, {tokenizer.cls_token_id: 0.0, tokenizer.sep_token_id: 0.0})
    scorable = [reference if text else "" for text, reference in zip(predictions, references, strict=True)]
    for rows in iterate_batches(scorable, CHUNK_SIZE):
        scores = bert_cos_score_idf(
            network,
            [references[row] for row in rows],
            [predictions[row] for row in rows],
            tokenizer,
            token_weights,
            batch_size=BATCH_SIZE,
            device=network.device,
        )
        values[rows] = scores[:, MEASURES.index(measure)].nan_to_num().numpy()
    return LearnedScore(display_name, values)


def _load_model(model: ModelName, layer: int | None, device: str) -> tuple[str, Any, Any]:
    """Return the display name, the tokenizer, and the network truncated after `layer`."""
    from bert_score.utils import model2layers
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    config = AutoConfig.from_pretrained(model, trust_remote_code=False)
    depth = config.num_hidden_layers
    tuned_layers = {Path(name).name: number for name, number in model2layers.items()}
    tuned_layer = tuned_layers.get(Path(model).name)
    if layer is None:
        equivalent_model = EQUIVALENT_MODELS.get((config.model_type, depth), "")
        layer = tuned_layer or tuned_layers.get(equivalent_model, depth)
    if not 1 <= layer <= depth:
        raise ValueError(f"layer must be from 1 to {depth}; got {layer}")
    config.num_hidden_layers = layer

    max_length = getattr(config, "max_position_embeddings", 0)
    if max_length <= 0:
        max_length = DEFAULT_MAX_LENGTH
    if "roberta" in config.model_type:  # its first two positions are reserved
        max_length -= 2
    tokenizer = load_tokenizer(AutoTokenizer, model, max_length)
    network = load_network(AutoModel, model, device, optional_module="pooler", config=config)
    if config.is_encoder_decoder:
        network = network.get_encoder()
    display_name = str(model) if layer == tuned_layer else f"{model} (layer {layer})"
    return display_name, tokenizer, network
