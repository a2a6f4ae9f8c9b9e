"""Baseline implementations for the speed benchmarks, each written idiomatically with its own library."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from hyperpersona_dgl.core.encoder_spec import EncoderSpec

# Its arguments are the model's name, its revision, the first and last layer, and the text.
EMBED_SCRIPT = """
import sys, torch
from transformers import AutoModel, AutoTokenizer
name, revision, first, last, text = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
model = AutoModel.from_pretrained(name, revision=revision, num_hidden_layers=int(last))
with torch.inference_mode():
    states = model(**tokenizer(text, return_tensors="pt", truncation=True), output_hidden_states=True).hidden_states
print(torch.stack(states[int(first):]).mean((0, 1, 2))[:3])
"""


def time_call(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the median wall time, in seconds, of `repeats` calls of `function`."""
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return float(np.median(durations))


class Transformer(nn.Module):
    """The model of `spec` in plain transformers, truncated at the same layer as in this package."""

    def __init__(self, spec: EncoderSpec, dtype: torch.dtype = torch.float32, device: str = "cpu") -> None:
        from transformers import AutoModel, AutoTokenizer, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        super().__init__()
        self.device = device
        self.first_layer = spec.layer_range[0]
        self.tokenizer = AutoTokenizer.from_pretrained(spec.name, revision=spec.revision)
        options = {"revision": spec.revision, "num_hidden_layers": spec.layer_range[-1], "dtype": dtype}
        self.model = AutoModel.from_pretrained(spec.name, add_pooling_layer=False, **options).to(device)
        self.eval().requires_grad_(False)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return the layer average of each token, of shape (batch, length, width)."""
        states = self.model(tokens.to(self.device), mask.to(self.device), output_hidden_states=True).hidden_states
        return torch.stack(states[self.first_layer :]).mean(0)

    @torch.inference_mode()
    def embed(self, text: str) -> torch.Tensor:
        """Return the mean token vector of `text`, truncated to the model's maximum length."""
        inputs = self.tokenizer(text, return_tensors="pt", truncation=True)
        return self(inputs["input_ids"], inputs["attention_mask"]).mean(1)


@torch.inference_mode()
def encode_sorted_batches(
    model: Callable[..., Any], windows: Sequence[list[int]], batch_size: int
) -> list[torch.Tensor]:
    """Return each window's token vectors, shortest window first."""
    sorted_windows = sorted(windows, key=len)
    vectors = []
    for start in range(0, len(sorted_windows), batch_size):
        batch = [torch.tensor(window) for window in sorted_windows[start : start + batch_size]]
        tokens = nn.utils.rnn.pad_sequence(batch, batch_first=True)
        mask = nn.utils.rnn.pad_sequence([torch.ones_like(window) for window in batch], batch_first=True)
        padded_vectors = torch.as_tensor(model(tokens, mask)).cpu()
        vectors += [row[: len(window)] for row, window in zip(padded_vectors, batch, strict=True)]
    return vectors


def quantize_with_onnx(model: Transformer, directory: Path) -> Callable[..., Any]:
    """Return a function that runs `model` with ONNX Runtime's default dynamic quantization."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    example = torch.tensor([[101, 2023, 102, 0]] * 2)
    axes = {name: {0: "batch", 1: "length"} for name in ("tokens", "mask")}
    torch.onnx.export(
        model,
        (example, (example > 0).long()),
        directory / "fp32.onnx",
        input_names=list(axes),
        dynamic_axes=axes,
        dynamo=False,
    )
    quantize_dynamic(directory / "fp32.onnx", directory / "int8.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(directory / "int8.onnx", options)
    return lambda tokens, mask: session.run(None, {"tokens": tokens.numpy(), "mask": mask.numpy()})[0]


class GeometricModel(nn.Module):
    """The paper's model on PyTorch Geometric."""

    def __init__(self, width: int) -> None:
        from torch_geometric.nn import TransformerConv

        super().__init__()
        sizes = [(width, 128), (128, 64)]
        self.logits = nn.Parameter(torch.zeros(width))
        self.convolutions = nn.ModuleList(TransformerConv(*size, edge_dim=1) for size in sizes)
        self.residuals = nn.ModuleList(nn.Linear(*size) for size in sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(size[1]) for size in sizes)
        self.head = nn.Sequential(nn.Linear(64, 16), nn.LayerNorm(16), nn.Dropout(0.2), nn.Sigmoid(), nn.Linear(16, 1))

    def forward(self, batch: Any) -> torch.Tensor:
        """Return one logit for each graph."""
        from torch_geometric.nn import global_add_pool

        soft_mask = torch.sigmoid((self.logits - torch.empty(len(self.logits)).exponential_().log()) / 0.5)
        x = batch.x * ((soft_mask > 0.5).float() + soft_mask - soft_mask.detach())
        for convolution, residual, norm in zip(self.convolutions, self.residuals, self.norms, strict=True):
            x = torch.sigmoid(norm(residual(x) + convolution(x, batch.edge_index, batch.edge_attr)))
        return self.head(global_add_pool(x, batch.batch))[:, 0]


def build_geometric_epoch(dataset: Sequence[tuple[Any, torch.Tensor]]) -> Callable[[], None]:
    """Convert `dataset` for PyTorch Geometric, in memory, and return a function that trains one epoch on it."""
    from hyperpersona_dgl.graph.backend import dgl

    # On import PyTorch Geometric calls torch.jit.script, which torch no longer has. These layers do not need it.
    with patch("torch.jit.script", lambda function: function, create=True):
        from torch_geometric.data import Data
        from torch_geometric.loader import DataLoader

    graphs = []
    for heterograph, labels in dataset:
        graph = dgl.to_homogeneous(heterograph, ndata=["vector"], edata=["weight"])
        edge_index = torch.stack(graph.edges())
        graphs.append(Data(graph.ndata["vector"], edge_index, graph.edata["weight"][:, None], y=labels[:1]))
    model = GeometricModel(graphs[0].x.shape[1])
    loader = DataLoader(graphs, batch_size=8, shuffle=True)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4, weight_decay=3e-4)

    def train_epoch() -> None:
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(batch), batch.y).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()

    return train_epoch
