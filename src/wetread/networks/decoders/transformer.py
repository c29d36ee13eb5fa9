"""A transformer decoder conditioned on image features and, optionally, on the states of labels."""

from typing import cast

import torch
from torch import Tensor, nn

from wetread.networks.layers import MultiHeadAttention, build_feed_forward
from wetread.recipes.settings import WriterSettings

KeyValuePair = tuple[Tensor, Tensor]  # each [rows, heads, tokens, head width]

LABEL_STATE_COUNT = 4  # embeddings per label; stored decoders depend on this number


class EncoderLayer(nn.Module):
    """A pre-norm self-attention layer over the decoder's memory."""

    def __init__(self, settings: WriterSettings) -> None:
        super().__init__()
        width = settings.width
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.own = MultiHeadAttention(width, settings.heads)
        self.mlp = build_feed_forward(width, settings.feed_forward or 4 * width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, hidden: Tensor) -> Tensor:
        """Transform `hidden` [batch, tokens, width]."""
        normalized = self.norms[0](hidden)
        hidden = hidden + self.dropout(self.own(normalized, *self.own.project_keys_values(normalized)))
        outputs: Tensor = hidden + self.dropout(self.mlp(self.norms[1](hidden)))
        return outputs


class DecoderLayer(nn.Module):
    """A pre-norm layer with causal self-attention (`own`), cross-attention and an MLP."""

    def __init__(self, settings: WriterSettings) -> None:
        super().__init__()
        width = settings.width
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.own = MultiHeadAttention(width, settings.heads)
        self.cross = MultiHeadAttention(width, settings.heads)
        self.mlp = build_feed_forward(width, settings.feed_forward or 4 * width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, hidden: Tensor, memory: KeyValuePair, past: KeyValuePair | None
    ) -> tuple[Tensor, KeyValuePair]:
        """Transform whole sequences, or one new token per row if `past` is given.

        Args:
            hidden: The input [rows, tokens, width].
            memory: The keys and values of each study's image. The rows of a study share one copy.
            past: The cached keys and values of the earlier tokens.

        Returns:
            The output, and the keys and values of `hidden` alone.
        """
        normalized = self.norms[0](hidden)
        current = self.own.project_keys_values(normalized)
        if past is None:
            attended = self.own(normalized, *current, is_causal=True)
        else:
            attended = _attend_to_cache(self.own, normalized, past, current)
        hidden = hidden + self.dropout(attended)

        queries = self.norms[1](hidden).reshape(memory[0].shape[0], -1, hidden.shape[2])
        if past is None:
            attended = self.cross(queries, *memory)
        else:
            attended = _attend_to_cache(self.cross, queries, memory)
        hidden = hidden + self.dropout(attended.reshape(hidden.shape))
        return hidden + self.dropout(self.mlp(self.norms[2](hidden))), current


class TransformerDecoder(nn.Module):
    """A decoder whose memory holds one token per image region and one per label.

    Args:
        settings: The shape of the decoder.
        vocabulary_size: The number of tokens.
        region_count: The number of image regions.
        feature_width: The width of a region's features.
        label_count: The number of labels whose state is an input.
    """

    def __init__(
        self,
        settings: WriterSettings,
        vocabulary_size: int,
        region_count: int,
        feature_width: int,
        label_count: int = 0,
    ) -> None:
        super().__init__()
        width = settings.width
        self.feature_shape = (region_count, feature_width)
        self.label_count = label_count
        self.image = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(feature_width, width))
        self.regions = nn.Parameter(0.3 * torch.randn(region_count, width))
        self.states = nn.Embedding(label_count * LABEL_STATE_COUNT, width) if label_count else None
        self.memory_layers = nn.Sequential(*(EncoderLayer(settings) for _ in range(settings.encoder_layers)))
        self.memory_norm = nn.LayerNorm(width)
        self.words = nn.Embedding(vocabulary_size, width)
        self.positions = nn.Embedding(settings.max_tokens, width)
        self.dropout = nn.Dropout(settings.embedding_dropout)
        self.layers = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.out = nn.Linear(width, vocabulary_size)
        for embedding in (self.words, self.positions):
            nn.init.normal_(embedding.weight, std=0.2)

    def encode_memory(self, features: Tensor, states: Tensor | None = None) -> Tensor:
        """Compute the cross-attention keys and values of all layers.

        Args:
            features: Image features [studies, regions, feature width].
            states: State indices [studies, labels], if the decoder has labels.

        Returns:
            The memory [layers, 2, studies, heads, regions + labels, head width].
        """
        hidden = self.dropout(self.image(features) + self.regions)
        if self.states is not None and states is not None:
            offsets = LABEL_STATE_COUNT * torch.arange(self.label_count, device=states.device)
            hidden = torch.cat([hidden, self.states(states + offsets)], 1)
        hidden = self.memory_norm(self.memory_layers(hidden))
        pairs = [cast(DecoderLayer, layer).cross.project_keys_values(hidden) for layer in self.layers]
        return torch.stack([torch.stack(pair) for pair in pairs])

    def decode_tokens(
        self, tokens: Tensor, memory: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Compute the hidden state after each token.

        Args:
            tokens: Token ids [rows, tokens]. With `past`, one token per row and equally many rows per study.
            memory: The result of `encode_memory`.
            past: The cache from the previous call.

        Returns:
            The hidden states [rows, tokens, width] and the cache [layers, 2, rows, heads, tokens, head
            width].
        """
        start = 0 if past is None else past.shape[4]
        positions = start + torch.arange(tokens.shape[1], device=tokens.device)
        hidden = self.dropout(self.words(tokens) + self.positions(positions))
        layer_pasts = [None] * len(self.layers) if past is None else _unstack_layers(past)
        keys_and_values: list[Tensor] = []
        for layer, layer_memory, layer_past in zip(
            self.layers, _unstack_layers(memory), layer_pasts, strict=True
        ):
            hidden, current = layer(hidden, layer_memory, layer_past)
            keys_and_values += current
        cache = torch.stack(keys_and_values).unflatten(0, (-1, 2))
        if past is not None:
            cache = torch.cat([past, cache], 4)
        return self.norm(hidden), cache

    def compute_log_probabilities(self, hidden_states: Tensor) -> Tensor:
        """Map `hidden_states` [..., width] to the next token's log-probabilities [..., vocabulary]."""
        return torch.log_softmax(self.out(hidden_states).float(), -1)

    def forward(self, features: Tensor, states: Tensor | None, tokens: Tensor) -> Tensor:
        """Return the log-probabilities [studies, tokens, vocabulary] of the token after each of `tokens`."""
        hidden_states, _ = self.decode_tokens(tokens, self.encode_memory(features, states))
        return self.compute_log_probabilities(hidden_states)


class MemoryEncoder(nn.Module):
    """The part of a decoder that runs once per study, stored as `context.onnx`."""

    def __init__(self, decoder: TransformerDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, features: Tensor, states: Tensor | None = None) -> dict[str, Tensor]:
        """Return the result of `TransformerDecoder.encode_memory` as `memory`."""
        return {"memory": self.decoder.encode_memory(features, states)}


class TransformerStep(nn.Module):
    """The part of a decoder that runs once per token, stored as `decoder.onnx`."""

    def __init__(self, decoder: TransformerDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, tokens: Tensor, memory: Tensor, past: Tensor) -> dict[str, Tensor]:
        """Return the next token's log-probabilities as `scores`, and the extended `past` as `cache`."""
        hidden_states, cache = self.decoder.decode_tokens(tokens, memory, past)
        return {"scores": self.decoder.compute_log_probabilities(hidden_states), "cache": cache}


def _attend_to_cache(
    attention: MultiHeadAttention, inputs: Tensor, cached: KeyValuePair, current: KeyValuePair | None = None
) -> Tensor:
    """Attend to cached keys and values, and to those of the current token.

    The ONNX export of `scaled_dot_product_attention` copies the cache three times, which takes longer than
    the matrix products.
    """
    keys, values = cached
    queries = attention.project_queries(inputs) * keys.shape[3] ** -0.5
    scores = queries @ keys.mT
    if current is None:
        return attention.merge_heads(scores.softmax(3) @ values)
    current_key, current_value = current
    weights = torch.cat([scores, (queries * current_key).sum(3, keepdim=True)], 3).softmax(3)
    return attention.merge_heads(weights[..., :-1] @ values + weights[..., -1:] * current_value)


def _unstack_layers(stacked: Tensor) -> list[KeyValuePair]:
    """Split [layers, 2, ...] into each layer's keys and values, with a single copy in ONNX."""
    tensors = stacked.flatten(0, 1).unbind()
    return list(zip(tensors[::2], tensors[1::2], strict=True))
