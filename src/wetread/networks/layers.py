"""The transformer layers that encoders and decoders share."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class MultiHeadAttention(nn.Module):
    """Multi-head attention whose keys and values are projected separately, so that they can be cached."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def project_queries(self, inputs: Tensor) -> Tensor:
        """Map `inputs` [batch, tokens, width] to queries [batch, heads, tokens, head width]."""
        return self._split_heads(self.query(inputs))

    def project_keys_values(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Map `inputs` [batch, tokens, width] to keys and values [batch, heads, tokens, head width]."""
        return self._split_heads(self.key(inputs)), self._split_heads(self.value(inputs))

    def merge_heads(self, attended: Tensor) -> Tensor:
        """Map `attended` [batch, heads, tokens, head width] to the output [batch, tokens, width]."""
        outputs: Tensor = self.out(attended.transpose(1, 2).flatten(2))
        return outputs

    def forward(self, inputs: Tensor, keys: Tensor, values: Tensor, is_causal: bool = False) -> Tensor:
        """Attend from `inputs` [batch, tokens, width] to the results of `project_keys_values`."""
        queries = self.project_queries(inputs)
        return self.merge_heads(scaled_dot_product_attention(queries, keys, values, is_causal=is_causal))

    def _split_heads(self, inputs: Tensor) -> Tensor:
        split: Tensor = inputs.unflatten(-1, (self.heads, -1))
        return split.transpose(1, 2)


def build_feed_forward(width: int, hidden_width: int) -> nn.Sequential:
    """Build the MLP of a transformer layer.

    Args:
        width: The width of its input and output.
        hidden_width: The width of its hidden layer.

    Returns:
        Two linear layers with a GELU between them.
    """
    return nn.Sequential(nn.Linear(width, hidden_width), nn.GELU(), nn.Linear(hidden_width, width))
