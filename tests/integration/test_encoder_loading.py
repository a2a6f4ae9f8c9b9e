"""Finding, loading, quantizing and caching real encoders."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from transformers import AlbertConfig, AlbertModel, AutoConfig, AutoModel, AutoTokenizer

from hyperpersona_dgl import Study
from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.encoder.backends.int8.compiler import load_kernels
from hyperpersona_dgl.encoder.backends.int8.model import QuantizedModel
from hyperpersona_dgl.encoder.backends.int8.quantization import load_quantized_model
from hyperpersona_dgl.encoder.backends.selection import load_token_model
from hyperpersona_dgl.encoder.encoder import Encoder
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.encoder.segmentation import segment_texts
from hyperpersona_dgl.exceptions import EncoderError, OptionError
from tests.support.cli import run_cli_process
from tests.support.factories import TINY_ENCODER
from tests.support.paths import SAMPLE_PATH
from tests.support.vectors import compute_cosines

TEXTS = pd.read_csv(SAMPLE_PATH)["text"].tolist()


@pytest.fixture(scope="module")
def spec():
    return resolve_encoder_spec(None, encoder=TINY_ENCODER)


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    load_kernels()  # from the user's cache, as compiling takes seconds
    monkeypatch.setenv("HP_CACHE", str(tmp_path))
    return tmp_path


def test_resolve_encoder_spec_infers_default_layers():
    assert resolve_encoder_spec(None, encoder="sentence-transformers/all-mpnet-base-v2").layers == "7-9"


def test_resolve_encoder_spec_prefers_model_directory():
    AutoConfig.from_pretrained(TINY_ENCODER).save_pretrained("best")
    AutoTokenizer.from_pretrained(TINY_ENCODER).save_pretrained("best")
    assert resolve_encoder_spec(None, encoder="best").name == str(Path("best").resolve())


def test_resolve_encoder_spec_rejects_layers_out_of_range():
    with pytest.raises(OptionError, match="past the 2 layers"):
        resolve_encoder_spec(None, encoder=TINY_ENCODER, layers="2-3")


def test_resolve_encoder_spec_rejects_image_model():
    AutoConfig.for_model("vit").save_pretrained("image_model")
    with pytest.raises(EncoderError, match="not an encoder of text"):
        resolve_encoder_spec(None, encoder="image_model")


def test_load_model_ignores_directory_named_like_hub_model(spec):
    Path(TINY_ENCODER).mkdir(parents=True)
    assert resolve_encoder_spec(None, encoder=TINY_ENCODER) == spec
    Path(TINY_ENCODER, "config.json").write_text('{"model_type": "vit"}')
    assert hub.load_model(spec).config.model_type == "bert"
    assert hub.load_tokenizer(spec).encode("dog").tokens == ["[CLS]", "dog", "[SEP]"]


def test_load_model_drops_unused_layers(spec):
    assert len(hub.load_model(replace(spec, layers="1-1")).encoder.layer) == 1


def test_load_model_cached_sends_no_request(spec, monkeypatch):
    hub.load_model(spec)
    requests = []
    monkeypatch.setattr(httpx2.Client, "send", lambda client, request, **options: requests.append(request))
    hub.load_model(spec)
    hub.load_tokenizer(spec)
    assert requests == []


def test_load_model_restores_transformers_logging(spec):
    transformers.logging.set_verbosity_warning()
    hub.load_model(spec)
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING


def test_ingest_unsupported_architecture_uses_fp32(hp):
    config = AlbertConfig(hidden_size=32, num_attention_heads=2, intermediate_size=32, vocab_size=30522)
    AlbertModel(config).save_pretrained("albert")
    AutoTokenizer.from_pretrained(TINY_ENCODER).save_pretrained("albert")
    assert "runs in fp32" in hp("ingest", SAMPLE_PATH, "--encoder", "albert").stderr
    assert hp.read_rows("info").set_index("item")["value"][["precision", "width"]].tolist() == ["fp32", "32"]


def test_ingest_rejects_encoder_without_vocabulary(hp):
    AutoModel.from_pretrained(TINY_ENCODER).save_pretrained("no_vocabulary")
    assert "vocabulary is missing" in hp.capture_error("ingest", SAMPLE_PATH, "--encoder", "no_vocabulary")
    assert not Study().path.exists()


def test_ingest_rejects_encoder_with_missing_weights(hp):
    model = AutoModel.from_pretrained(TINY_ENCODER)
    state_dict = {name: tensor for name, tensor in model.state_dict().items() if "layer.1" not in name}
    model.save_pretrained("partial", state_dict=state_dict)
    AutoTokenizer.from_pretrained(TINY_ENCODER).save_pretrained("partial")
    assert "lacks 16 of its weights" in hp.capture_error("ingest", SAMPLE_PATH, "--encoder", "partial")
    assert not Study().path.exists()


def test_ingest_with_empty_caches(spec, tmp_path):
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HP_CACHE": str(tmp_path / "quantized")}
    result = run_cli_process("ingest", SAMPLE_PATH, "--encoder", TINY_ENCODER, env=environment)
    assert result.returncode == 0, result.stderr
    assert "nanobind" not in result.stderr
    vectors = np.stack(Study().sql("from documents")["vector"])
    expected = EncodingPipeline(spec, "fp32", "cpu").encode(TEXTS)
    assert compute_cosines(vectors, expected.docs.vectors).min() > 0.99


def test_load_token_model_rebuilds_missing_or_damaged_cache(spec, empty_cache):
    def encode_with_new_model():
        encoder = Encoder(spec, *load_token_model(spec, "int8", "cpu"))
        assert encoder.model.precision == "int8"
        return encoder.encode(segment_texts(TEXTS[:1])).docs.vectors

    expected = encode_with_new_model()
    (cache_path,) = empty_cache.glob("encoder-*.safetensors")
    cache_path.unlink()
    assert np.array_equal(encode_with_new_model(), expected)
    cache_path.write_bytes(cache_path.read_bytes()[:100_000])
    assert np.array_equal(encode_with_new_model(), expected)


def test_load_token_model_ignores_speed(spec, empty_cache, monkeypatch):
    encode_windows = QuantizedModel.__call__

    def encode_slowly(model, windows):
        time.sleep(0.2)
        return encode_windows(model, windows)

    monkeypatch.setattr(QuantizedModel, "__call__", encode_slowly)
    model, _ = load_token_model(spec, "auto", "cpu")
    assert model.precision == "int8"


def test_load_quantized_model_does_not_cache_out_of_memory(spec, empty_cache, monkeypatch):
    def fail_allocation(*arguments):
        raise RuntimeError("could not create a primitive")

    with monkeypatch.context() as patch:
        patch.setattr(QuantizedModel, "__call__", fail_allocation)
        with pytest.raises(EncoderError, match="free memory"):
            load_quantized_model(spec)
    assert load_quantized_model(spec) is not None


def test_load_quantized_model_without_int8_operators(spec, empty_cache, monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object())
    assert load_quantized_model(spec) is None


def test_load_encoder_cached_avoids_slow_imports(spec):
    EncodingPipeline(spec, "int8").load_encoder()
    script = (
        "import sys\n"
        "from hyperpersona_dgl.encoder.encoder import EncoderSpec, load_encoder\n"
        f"load_encoder({spec!r}, 'int8')\n"
        "assert not {'dgl', 'spacy', 'numba', 'transformers'} & set(sys.modules)\n"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
