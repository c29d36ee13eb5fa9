"""Train the report decoder, together with the encoder's tail unless a classifier has trained that."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wetread.errors import WetreadError
from wetread.inference.chest.findings import extract_findings
from wetread.inference.chest.writers.transformer import encode_states
from wetread.language.vocabulary import Vocabulary
from wetread.networks.chest import build_report_decoder
from wetread.networks.decoders.transformer import TransformerDecoder
from wetread.observations import State
from wetread.training.chest.writers.contrastive_loss import compute_contrastive_loss
from wetread.training.chest.writers.image_inputs import ImageInputs
from wetread.training.chest.writers.samples import ReportSample
from wetread.training.data.selection import find_indices
from wetread.training.data.text_batches import TextBatch
from wetread.training.data.vocabulary import learn_vocabulary
from wetread.training.engine.loop import fit
from wetread.training.engine.run import TrainingRun
from wetread.training.engine.task import TrainingTask
from wetread.training.onnx_export import export_report_decoder

_LABEL_SIGNS = {State.PRESENT: 1.0, State.ABSENT: -1.0}


class _ReportBatch(NamedTuple):
    views: list[tuple[Tensor, Tensor]]
    states: Tensor | None
    text: TextBatch
    label_signs: Tensor | None


class _ReportTask(TrainingTask[_ReportBatch]):
    def __init__(
        self,
        run: TrainingRun,
        decoder: TransformerDecoder,
        image_inputs: ImageInputs,
        samples: Sequence[ReportSample],
        token_ids: Sequence[Sequence[int]],
        repeat_counts: Tensor,
    ) -> None:
        super().__init__(
            "writer",
            nn.ModuleDict({"encoder": image_inputs.encoder, "decoder": decoder}),
            run.recipe.writer,
            torch.arange(len(samples)).repeat_interleave(repeat_counts),
            find_indices(repeat_counts == 0),
            sample_weights=torch.tensor([len(ids) - 1 for ids in token_ids]),
            encoder_learning_rate=run.recipe.encoder.learning_rate,
        )
        self._run = run
        self._decoder = decoder
        self._image_inputs = image_inputs
        self._token_ids = token_ids
        self._image_indices = torch.tensor([sample.image_index for sample in samples])
        self._states = None
        if samples[0].states:
            self._states = torch.from_numpy(encode_states([sample.states for sample in samples]))
        self._label_signs = None
        if run.recipe.writer.contrastive:
            self._label_signs = torch.tensor([_compute_label_signs(sample.text) for sample in samples])

    def load_batch(self, indices: Tensor) -> _ReportBatch:
        run = self._run
        return _ReportBatch(
            self._image_inputs.load_views(run, self._image_indices[indices], self.network.training),
            None if self._states is None else run.to_device(self._states[indices]),
            TextBatch.collate(run, [self._token_ids[index] for index in indices.tolist()]),
            None if self._label_signs is None else run.to_device(self._label_signs[indices]),
        )

    def compute_loss(self, batch: _ReportBatch) -> dict[str, Tensor]:
        encoder, decoder, text = self._image_inputs.encoder, self._decoder, batch.text
        features = torch.cat([encoder(view).where(mask.view(-1, 1, 1), 0) for view, mask in batch.views], 1)
        hidden_states, _ = decoder.decode_tokens(text.inputs, decoder.encode_memory(features, batch.states))
        log_probabilities = decoder.compute_log_probabilities(text.select_positions(hidden_states))
        losses = {"tokens": text.compute_loss(log_probabilities)}
        if batch.label_signs is not None and self.network.training:
            contrastive_loss = compute_contrastive_loss(hidden_states, text.mask.sum(1), batch.label_signs)
            losses["contrastive"] = self._run.recipe.writer.contrastive * contrastive_loss
        return losses


def train_report_decoder(
    run: TrainingRun,
    samples: Sequence[ReportSample],
    image_repeat_counts: Tensor,
    image_inputs: ImageInputs,
    model_directory: Path,
) -> Vocabulary:
    """Learn a vocabulary, train the decoder and export it.

    Args:
        run: The training run.
        samples: The target texts.
        image_repeat_counts: How often an epoch has each image's samples. Those with 0 are for validation.
        image_inputs: The image features.
        model_directory: The directory to export to.

    Returns:
        The vocabulary.

    Raises:
        WetreadError: If there is no training sample, or training diverges.
    """
    settings = run.recipe.writer
    repeat_counts = image_repeat_counts[[sample.image_index for sample in samples]]
    if not repeat_counts.any():
        raise WetreadError("no study of the training split has a findings section to learn from")
    texts = [sample.text if settings.vocabulary == "cased" else sample.text.lower() for sample in samples]
    vocabulary = learn_vocabulary([texts[index] for index in find_indices(repeat_counts > 0)], settings)
    token_ids = [vocabulary.encode(text)[: settings.max_tokens + 1] for text in texts]
    run.set_seed("writer")
    decoder = build_report_decoder(run.recipe, len(vocabulary.tokens), image_inputs.feature_shape)
    fit(run, _ReportTask(run, decoder, image_inputs, samples, token_ids, repeat_counts))
    export_report_decoder(model_directory, decoder)
    return vocabulary


def _compute_label_signs(text: str) -> list[float]:
    return [_LABEL_SIGNS.get(finding.state, 0.0) for finding in extract_findings(text).values()]
