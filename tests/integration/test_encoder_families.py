"""The same checks for every encoder architecture, on small random models with real tokenizers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModel, AutoTokenizer, T5EncoderModel, XLMRobertaTokenizer

from hyperpersona_dgl import HyperPersonaError, Study, TextModel
from hyperpersona_dgl.encoder.backends.int8.architectures import FAMILIES
from hyperpersona_dgl.encoder.backends.int8.compiler import load_kernels
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.model.kinds.fine_tuned.activations import compute_activations
from hyperpersona_dgl.model.kinds.fine_tuned.network import FineTuningNetwork
from tests.support.factories import TINY_ENCODER
from tests.support.paths import SAMPLE_PATH
from tests.support.vectors import compute_cosines

TEXTS = pd.read_csv(SAMPLE_PATH)["text"].tolist()
# Weights larger than transformers' default, or attention would be nearly uniform and a wrong kernel would pass.
SIZES = {"hidden_size": 48, "num_hidden_layers": 4, "num_attention_heads": 2, "initializer_range": 0.15}
FEED_FORWARD = {"intermediate_size": 96}
OFFSET_POSITIONS = {"max_position_embeddings": 514}
# For each case: the model type, the model whose tokenizer it uses, and the rest of its config.
CASES = {
    "bert": ("bert", TINY_ENCODER, FEED_FORWARD),
    "bert-128-positions": ("bert", TINY_ENCODER, FEED_FORWARD | {"max_position_embeddings": 128}),
    "roberta": ("roberta", "FacebookAI/roberta-base", FEED_FORWARD | {"max_position_embeddings": 130}),
    "xlm-roberta": ("xlm-roberta", "FacebookAI/xlm-roberta-base", FEED_FORWARD | OFFSET_POSITIONS),
    "mpnet": ("mpnet", "sentence-transformers/all-mpnet-base-v2", FEED_FORWARD | OFFSET_POSITIONS),
    "distilbert": ("distilbert", TINY_ENCODER, {"hidden_dim": 96}),
    "modernbert": ("modernbert", "answerdotai/ModernBERT-base", FEED_FORWARD | {"vocab_size": 50368}),
    "gpt2": ("gpt2", "distilbert/distilgpt2", {}),
    "t5": ("t5", "google-t5/t5-small", {"d_kv": 24, "d_ff": 96}),
}


def load_tokenizer(name):
    """Load a real tokenizer. XLM-R's keeps only its most frequent pieces, as loading all 250,000 takes seconds."""
    if "xlm" not in name:
        return AutoTokenizer.from_pretrained(name)
    pieces = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_bytes())["model"]["vocab"]
    return XLMRobertaTokenizer(vocab=[tuple(piece) for piece in pieces[:20_000]])


def create_random_model(model_type, config_values):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **config_values)
    model = T5EncoderModel(config) if model_type == "t5" else AutoModel.from_config(config)
    model.eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1 or "relative_attention_bias" in name:  # these are initialized almost constant
            parameter.add_(torch.randn_like(parameter) * (0.2 if parameter.ndim == 1 else 2))
    return model


@pytest.fixture(scope="module", params=CASES)
def family(request, tmp_path_factory):
    """Yield the spec of layers 2 and 3 of 4, the whole model, and its tokenizer."""
    model_type, tokenizer_name, config_values = CASES[request.param]
    tokenizer = load_tokenizer(tokenizer_name)
    model = create_random_model(model_type, {"vocab_size": len(tokenizer)} | SIZES | config_values)
    directory = tmp_path_factory.mktemp(request.param)
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    load_kernels()  # from the user's cache, which the quantized random models then stay out of
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield resolve_encoder_spec(None, encoder=directory, layers="2-3"), model, tokenizer


def encode_with_transformers(model, tokenizer, text):
    inputs = tokenizer(text, return_tensors="pt", return_special_tokens_mask=True)
    states = model(input_ids=inputs["input_ids"], output_hidden_states=True).hidden_states
    return torch.stack(states[2:4]).mean(0)[inputs["special_tokens_mask"] == 0].numpy()


def test_cases_cover_every_family():
    assert set(FAMILIES) <= {model_type for model_type, _, _ in CASES.values()}


def test_encode_averages_tokens_of_each_span(family):
    spec, model, tokenizer = family
    sentences = ["We left early.", "Nobody followed us!", "Snowboarding is fun."]
    text = " ".join(sentences)
    token_vectors = encode_with_transformers(model, tokenizer, text)
    encoded = EncodingPipeline(spec, "fp32", "cpu").encode([text])

    def count_tokens(end):
        return len(tokenizer.tokenize(text[:end].rstrip()))

    def average_tokens(spans):
        return np.array([token_vectors[count_tokens(start) : count_tokens(end)].mean(0) for start, end in spans])

    assert [text[start:end] for start, end in encoded.sents.spans] == sentences
    assert encoded.sents.n_words.tolist() == [3, 3, 3]
    np.testing.assert_allclose(encoded.sents.vectors, average_tokens(encoded.sents.spans), atol=1e-4, rtol=1e-4)
    assert compute_cosines(encoded.words.vectors, average_tokens(encoded.words.spans)).min() > 0.999


def test_encode_uses_int8_for_supported_families(family):
    spec, model, _ = family
    texts = [*TEXTS[:3], " ".join(TEXTS[:12]), "Yes", "word " * 700]
    encoded, precision = EncodingPipeline(spec, "int8", "cpu")(texts)
    expected = EncodingPipeline(spec, "fp32", "cpu").encode(texts)
    assert precision == ("int8" if model.config.model_type in FAMILIES else "fp32")
    assert np.array_equal(encoded.docs.vectors, expected.docs.vectors) == (precision == "fp32")
    assert compute_cosines(encoded.words.vectors, expected.words.vectors).mean() >= 0.99
    assert compute_cosines(encoded.docs.vectors, expected.docs.vectors).min() >= 0.99
    assert encoded.docs.n_words[-1] == 700


def test_ingest_keeps_case_for_cased_model(family):
    spec, _, tokenizer = family
    is_uncased = tokenizer.tokenize("Paris") == tokenizer.tokenize("paris")
    study = Study()
    study.ingest(["We LOVED Paris.", "we loved paris."], encoder=spec.name, layers="2-3", precision="int8")
    mixed_case_vector, lower_case_vector = study.sql("select vector from documents")["vector"]
    assert np.allclose(mixed_case_vector, lower_case_vector, atol=1e-5) == spec.lowercase == is_uncased


def test_encode_sentence_context_ignores_neighbors(family):
    spec, model, tokenizer = family
    sentence_spec = resolve_encoder_spec(None, encoder=spec.name, layers="2-3", context="sentence")
    encoded = EncodingPipeline(sentence_spec, "fp32", "cpu").encode(["It rained.\n\n  We sat by the bank."])
    _, second_sentence_vector = encoded.sents.vectors
    token_vectors = encode_with_transformers(model, tokenizer, "We sat by the bank.")
    np.testing.assert_allclose(second_sentence_vector, token_vectors.mean(0), atol=1e-4, rtol=1e-4)
    assert compute_cosines(encoded.words.vectors[-1:], token_vectors[-2:-1]) > 0.999


@pytest.mark.parametrize("frozen_layer_count", [0, 1])
def test_fine_tuning_starts_at_stored_vectors(family, frozen_layer_count):
    spec, model, _ = family
    if model.config.model_type not in FAMILIES:
        estimator = TextModel("fine-tuned", encoder=spec.name, layers="2-3")
        with pytest.raises(HyperPersonaError, match="hp reencode"):
            estimator.fit([text[:30] for text in TEXTS[:20]], [0, 1] * 10)
        return
    texts = [TEXTS[0], "Yes.", " ".join(TEXTS[:6])]
    pipeline = EncodingPipeline(spec, "fp32")
    network = FineTuningNetwork(spec, frozen_layer_count, 1).eval()
    vectors = network.compute_vectors(compute_activations(pipeline, frozen_layer_count, texts))
    np.testing.assert_allclose(vectors, pipeline.encode(texts).docs.vectors, atol=0.08)
