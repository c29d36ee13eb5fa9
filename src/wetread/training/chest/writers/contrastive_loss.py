"""The chest report paper's contrastive loss: reports with the same labels should have similar states."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, normalize


def compute_contrastive_loss(hidden_states: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
    """Match the similarity of each pair of reports to the agreement of their labels.

    Similarity is the cosine of the mean hidden states, mapped to the range from 0 to 1. Agreement is the
    fraction of equal labels among those that both reports state. Pairs without such a label are ignored.

    Args:
        hidden_states: The decoder's states [reports, tokens, width].
        lengths: The number of tokens of each report, without padding.
        labels: For each report and observation, 1 for present, -1 for absent and otherwise 0.

    Returns:
        The mean binary cross-entropy over the pairs.
    """
    with torch.autocast(hidden_states.device.type, enabled=False):  # binary_cross_entropy needs float32
        mask = torch.arange(hidden_states.shape[1], device=hidden_states.device) < lengths[:, None]
        embeddings = normalize(hidden_states.float().where(mask[..., None], 0).sum(1), dim=1)
        shared_counts = labels.abs() @ labels.abs().T
        pair_weights = (shared_counts.triu(1) > 0).float()
        agreement = (labels @ labels.T / shared_counts.clamp(min=1) + 1) / 2
        similarity = ((embeddings @ embeddings.T + 1) / 2).clamp(1e-4, 1 - 1e-4)
        total = binary_cross_entropy(similarity, agreement, pair_weights, reduction="sum")
        return total / pair_weights.sum().clamp(min=1)
