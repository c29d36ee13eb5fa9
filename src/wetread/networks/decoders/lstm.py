"""An LSTM decoder with soft attention, as in Show, Attend and Tell (Xu et al., 2015)."""

import torch
from torch import Tensor, nn

from wetread.recipes.settings import WriterSettings


class LstmDecoder(nn.Module):
    """An LSTM that attends to the image's regions before each token."""

    def __init__(self, settings: WriterSettings, vocabulary_size: int, feature_width: int) -> None:
        super().__init__()
        width = settings.width
        self.start = nn.Linear(feature_width, 2 * width)
        self.key = nn.Linear(feature_width, width)
        self.query = nn.Linear(width, width)
        self.energy = nn.Linear(width, 1)
        self.gate = nn.Linear(width, 1)
        self.words = nn.Embedding(vocabulary_size, width)
        # The image's contribution to the gates is linear, so `value` is applied once to each region instead
        # of to their weighted mean in every step. `cell` has the weights for the token and the hidden state.
        self.value = nn.Linear(feature_width, 4 * width, bias=False)
        self.cell = nn.Linear(2 * width, 4 * width)
        self.dropout = nn.Dropout(settings.dropout)
        self.out = nn.Linear(width, vocabulary_size)
        nn.init.uniform_(self.words.weight, -0.1, 0.1)

    def encode_memory(self, features: Tensor) -> dict[str, Tensor]:
        """Compute what every step needs of an image.

        Args:
            features: Image features [figures, regions, feature width].

        Returns:
            The attention's `keys` and `values`, and the initial hidden and cell `state` [figures, 2, width].
        """
        return {
            "keys": self.key(features),
            "values": self.value(features),
            "state": self.start(features.mean(1)).tanh().unflatten(1, (2, -1)),
        }

    def decode_token(
        self, tokens: Tensor, keys: Tensor, values: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Advance each row by one token. Each figure has equally many rows, which share its keys and values.

        Args:
            tokens: One token id per row.
            keys: The attention keys [figures, regions, width].
            values: The attention values [figures, regions, 4 * width].
            state: The hidden and cell state [rows, 2, width].

        Returns:
            The next state, and the attention weights [rows, regions].
        """
        row_count = tokens.shape[0]
        hidden, cell = state.unbind(1)
        queries = self.query(hidden).reshape(keys.shape[0], -1, 1, keys.shape[2])
        attention = self.energy((keys[:, None] + queries).tanh())[..., 0].softmax(2)
        context = self.gate(hidden).sigmoid() * (attention @ values).reshape(row_count, -1)
        gates = self.cell(torch.cat([self.words(tokens), hidden], 1)) + context
        input_gate, forget_gate, cell_candidate, output_gate = gates.chunk(4, 1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * cell_candidate.tanh()
        hidden = output_gate.sigmoid() * cell.tanh()
        return torch.stack([hidden, cell], 1), attention.reshape(row_count, -1)

    def compute_log_probabilities(self, state: Tensor) -> Tensor:
        """Map `state` [..., 2, width] to the next token's log-probabilities [..., vocabulary]."""
        return torch.log_softmax(self.out(self.dropout(state[..., 0, :])).float(), -1)

    def forward(self, features: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the state and the attention weights after each of `tokens` [figures, tokens]."""
        memory = self.encode_memory(features)
        state = memory["state"]
        states, attentions = [], []
        for column in tokens.T:
            state, attention = self.decode_token(column, memory["keys"], memory["values"], state)
            states.append(state)
            attentions.append(attention)
        return torch.stack(states, 1), torch.stack(attentions, 1)


class LstmStep(nn.Module):
    """The part of the decoder that runs once per token, stored as `decoder.onnx`."""

    def __init__(self, decoder: LstmDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor, state: Tensor) -> dict[str, Tensor]:
        """Return the next token's log-probabilities as `scores`, with `next_state` and `attention`."""
        state, attention = self.decoder.decode_token(tokens, keys, values, state)
        scores = self.decoder.compute_log_probabilities(state)
        return {"scores": scores, "next_state": state, "attention": attention}
