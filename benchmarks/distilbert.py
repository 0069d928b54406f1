"""DistilBERT as a function of token ids and their mask. It needs the peers: pip install '.[peers]'"""

import torch
from torch import Tensor, nn

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
VOCABULARY = 30522


class DistilBert(nn.Module):
    def __init__(self) -> None:
        # Imported here because no other workload needs it.
        from transformers import AutoModelForSequenceClassification  # noqa: PLC0415

        super().__init__()
        self.net = AutoModelForSequenceClassification.from_pretrained(NAME, attn_implementation="eager")

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.net(input_ids=ids, attention_mask=mask).logits


def random_tokens(count: int) -> tuple[Tensor, Tensor]:
    """One sequence, whose last quarter is padding."""
    mask = (torch.arange(count) < count * 3 // 4).int()[None]
    return torch.randint(VOCABULARY, (1, count), dtype=torch.int32) * mask, mask
