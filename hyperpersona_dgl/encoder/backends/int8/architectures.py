"""The model families that can run in 8 bits.

These families share BERT's arithmetic and differ only in the names that transformers gives their modules. Any other
encoder runs in `backends/transformers.py`, and needs no entry here.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hyperpersona_dgl.core.encoder_spec import MAX_WINDOW_TOKENS


@dataclass(frozen=True)
class Family:
    """The module paths of a model's list of `blocks`, and of the parts of each block.

    A block computes::

        x = attention_norm(x + attention_output(attention(query(x), key(x), value(x))))
        x = output_norm(x + feed_forward_output(gelu(feed_forward_input(x))))

    Attributes
    ----------
    distance_bias : callable, optional
        Takes the model and returns what it adds to attention scores, of shape (heads, 2 * MAX_WINDOW_TOKENS).
        The column is MAX_WINDOW_TOKENS + key position - query position.
    """

    blocks: str
    query: str
    key: str
    value: str
    attention_output: str
    attention_norm: str
    feed_forward_input: str
    feed_forward_output: str
    output_norm: str
    distance_bias: Callable[[Any], Tensor] | None = None


def _compute_mpnet_distance_bias(model: Any) -> Tensor:
    """Return the bias of a query in the middle of a window of twice the maximum length."""
    bias_by_query_and_key = model.encoder.compute_position_bias(torch.zeros(1, 2 * MAX_WINDOW_TOKENS, 1))[0]
    return bias_by_query_and_key[:, MAX_WINDOW_TOKENS]


_BERT = Family(
    blocks="encoder.layer",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    attention_output="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    feed_forward_input="intermediate.dense",
    feed_forward_output="output.dense",
    output_norm="output.LayerNorm",
)
_MPNET = replace(
    _BERT,
    query="attention.attn.q",
    key="attention.attn.k",
    value="attention.attn.v",
    attention_output="attention.attn.o",
    attention_norm="attention.LayerNorm",
    distance_bias=_compute_mpnet_distance_bias,
)
_DISTILBERT = Family(
    blocks="transformer.layer",
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    attention_output="attention.out_lin",
    attention_norm="sa_layer_norm",
    feed_forward_input="ffn.lin1",
    feed_forward_output="ffn.lin2",
    output_norm="output_layer_norm",
)

# Keyed by the `model_type` in a model's config.json.
FAMILIES = {"bert": _BERT, "roberta": _BERT, "xlm-roberta": _BERT, "mpnet": _MPNET, "distilbert": _DISTILBERT}
