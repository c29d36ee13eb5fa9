"""A caption decoder, which reads the predicted concepts as additional image regions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wetread.networks.decoders.lstm import LstmDecoder, LstmStep
from wetread.networks.decoders.transformer import TransformerDecoder, TransformerStep
from wetread.recipes.figure_settings import MAX_PROMPT_CONCEPTS
from wetread.recipes.recipe import Recipe


class ConceptPrompt(nn.Module):
    """Embeds a concept as its own embedding plus the mean embedding of its description's tokens.

    Concept id 0 is padding, and id `i + 1` is the concept of `descriptions[i]`.
    """

    def __init__(self, descriptions: Sequence[Sequence[int]], width: int, feature_width: int) -> None:
        super().__init__()
        max_length = max(1, *map(len, descriptions))
        padded = [[*tokens, *[0] * (max_length - len(tokens))] for tokens in ([], *descriptions)]
        self.descriptions = nn.Buffer(torch.tensor(padded), persistent=False)
        self.own = nn.Embedding(len(padded), width)
        self.project = nn.Linear(width, feature_width)
        self.norm = nn.LayerNorm(feature_width)
        nn.init.normal_(self.own.weight, std=0.1)

    def forward(self, concept_ids: Tensor, token_embedding: nn.Embedding) -> Tensor:
        """Map `concept_ids` [figures, concepts] to regions [figures, concepts, feature width]."""
        token_ids = self.descriptions[concept_ids]
        mask = (token_ids > 0).float()[..., None]
        description = (token_embedding(token_ids) * mask).sum(2) / mask.sum(2).clamp(min=1)
        regions: Tensor = self.norm(self.project(self.own(concept_ids) + description))
        return regions


class Captioner(nn.Module):
    """A transformer or LSTM decoder with its concept prompt. Its forward pass is `context.onnx`.

    Args:
        recipe: A figure recipe.
        vocabulary_size: The number of tokens.
        feature_shape: The number of image regions and their width.
        descriptions: The token ids of each concept's name or definition.
    """

    def __init__(
        self,
        recipe: Recipe,
        vocabulary_size: int,
        feature_shape: tuple[int, int],
        descriptions: Sequence[Sequence[int]],
    ) -> None:
        super().__init__()
        self.feature_shape = feature_shape
        region_count, feature_width = feature_shape
        self.prompt: ConceptPrompt | None = None
        if recipe.captions.conditioned != "none":
            self.prompt = ConceptPrompt(descriptions, recipe.writer.width, feature_width)
            region_count += MAX_PROMPT_CONCEPTS
        self.decoder: TransformerDecoder | LstmDecoder
        if recipe.captions.decoder == "lstm":
            self.decoder = LstmDecoder(recipe.writer, vocabulary_size, feature_width)
        else:
            self.decoder = TransformerDecoder(recipe.writer, vocabulary_size, region_count, feature_width)

    def append_prompt(self, features: Tensor, concept_ids: Tensor | None) -> Tensor:
        """Append the embedded `concept_ids` to `features` [figures, regions, width], if there is a prompt."""
        if self.prompt is None:
            return features
        return torch.cat([features, self.prompt(concept_ids, self.decoder.words)], 1)

    def forward(self, features: Tensor, concepts: Tensor | None = None) -> dict[str, Tensor]:
        """Return the decoder's `memory`, or an LSTM's `keys`, `values` and `state`."""
        regions = self.append_prompt(features, concepts)
        if isinstance(self.decoder, LstmDecoder):
            return self.decoder.encode_memory(regions)
        return {"memory": self.decoder.encode_memory(regions)}

    def build_step(self) -> nn.Module:
        """Return the module that decodes one token, which shares this one's weights."""
        if isinstance(self.decoder, LstmDecoder):
            return LstmStep(self.decoder)
        return TransformerStep(self.decoder)
