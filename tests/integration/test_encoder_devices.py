"""The choice of a device and a precision, with a fake GPU."""

import numpy as np
import pytest
import torch

from hyperpersona_dgl import Study
from hyperpersona_dgl.encoder.backends import selection
from hyperpersona_dgl.encoder.backends.transformers import TransformersModel
from hyperpersona_dgl.encoder.encoder import Encoder
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.encoder.segmentation import segment_texts
from hyperpersona_dgl.exceptions import EncoderError
from tests.support.factories import TINY_ENCODER
from tests.support.paths import SAMPLE_PATH

TEXTS = [f"Text {index} is here. " * 30 for index in range(12)]


@pytest.fixture
def fake_gpu(monkeypatch):
    """Return a model class that runs on the CPU. A test replaces `transform_output` to simulate a GPU's faults."""

    class FakeGpuModel(TransformersModel):
        def __init__(self, model, layers, device="cpu", precision="fp32"):
            super().__init__(model, layers)
            self.is_on_gpu = device != "cpu"
            self.precision = precision
            self.batch_tokens = 32_768

        def transform_output(self, vectors):
            return vectors

        def _encode_by_length(self, windows):
            vectors = super()._encode_by_length(windows)
            return self.transform_output(vectors) if self.is_on_gpu else vectors

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(selection, "TransformersModel", FakeGpuModel)
    return FakeGpuModel


def create_encoder(device="auto"):
    spec = resolve_encoder_spec(None, encoder=TINY_ENCODER)
    return Encoder(spec, *selection.load_token_model(spec, "auto", device))


def raise_missing_kernel(model, vectors):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")


def limit_memory(model_class, max_tokens):
    def check_memory(model, vectors):
        if len(vectors) > max_tokens:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return vectors

    model_class.transform_output = check_memory


def test_load_token_model_falls_back_to_cpu(fake_gpu, capsys):
    fake_gpu.transform_output = raise_missing_kernel
    assert not getattr(create_encoder().model, "is_on_gpu", False)
    assert "no kernel image is available for execution on the device. Using the CPU." in capsys.readouterr().err


def test_load_token_model_requested_gpu_fails(fake_gpu):
    fake_gpu.transform_output = raise_missing_kernel
    with pytest.raises(EncoderError, match=r'no kernel image .* Use device="cpu"'):
        create_encoder("cuda")


def test_load_token_model_prefers_fp16(fake_gpu):
    assert create_encoder().model.precision == "fp16"


def test_load_token_model_uses_fp32_after_overflow(fake_gpu):
    fake_gpu.transform_output = lambda model, vectors: vectors * (np.nan if model.precision == "fp16" else 1)
    model = create_encoder().model
    assert model.is_on_gpu
    assert model.precision == "fp32"


def test_encode_halves_batch_when_out_of_memory(fake_gpu):
    encoder = create_encoder()
    segments = segment_texts(TEXTS)
    expected = encoder.encode(segments).docs.vectors
    limit_memory(fake_gpu, 400)
    np.testing.assert_allclose(encoder.encode(segments).docs.vectors, expected, atol=1e-5)
    assert encoder.model.batch_tokens <= 400


def test_encode_fails_when_one_window_does_not_fit(fake_gpu):
    encoder = create_encoder()
    limit_memory(fake_gpu, 10)
    with pytest.raises(EncoderError, match="too little free memory"):
        encoder.encode(segment_texts(TEXTS))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_ingest_rejects_cuda_without_gpu(hp):
    assert "NVIDIA GPU" in hp.capture_error("ingest", SAMPLE_PATH, "--encoder", TINY_ENCODER, "--device", "cuda")
    assert not Study().path.exists()
