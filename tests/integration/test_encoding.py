"""The vectors and spans that a real encoder gives."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

from hyperpersona_dgl import Study
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.encoder.segmentation import segment_texts
from tests.support.factories import TINY_ENCODER, create_study
from tests.support.paths import SAMPLE_PATH
from tests.support.vectors import compute_cosines

TEXTS = pd.read_csv(SAMPLE_PATH)["text"].tolist()
EDGE_CASE_TEXTS = [
    "İstanbul İİ is big. im sure i dont know",
    "a \x01 b \u200b c \ufffd d\x00e",
    "Emoji 😀😀 work. So does [SEP] and 好好.",
    "word " * 700,
    "x" * 5_000 + " end",
    "!!! ... ???",
    "One\r\n\r\ntwo\nstill two",
    "\u200b",
]
FRAGMENTS = [" ", ". ", "\n", "\n\n", "dont", "İ", "\u0301", "\x01", "!", "好"]
TEXT_STRATEGY = st.lists(st.one_of(st.text(max_size=6), st.sampled_from(FRAGMENTS))).map("".join)


def create_pipeline(precision="int8", context="window", device="cpu"):
    return EncodingPipeline(resolve_encoder_spec(None, encoder=TINY_ENCODER, context=context), precision, device)


def encode_with_transformers(text):
    """Return the mean of both layers for each token, without the special tokens."""
    inputs = AutoTokenizer.from_pretrained(TINY_ENCODER)(text, return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(TINY_ENCODER)(**inputs, output_hidden_states=True).hidden_states
    return torch.stack(states[1:]).mean(0)[0, 1:-1].numpy()


def test_encode_fp32_matches_transformers():
    text = "I dont care. Snowboarding is FUN!"  # i don ##t care . snow ##boarding is fun !
    token_vectors = encode_with_transformers(text)
    encoded = create_pipeline("fp32").encode([text])
    words = [text[start:end] for start, end in encoded.words.spans]
    assert words == ["I", "do", "nt", "care", "Snowboarding", "is", "FUN"]
    np.testing.assert_allclose(encoded.docs.vectors[0], token_vectors.mean(0), atol=1e-5)
    np.testing.assert_allclose(encoded.sents.vectors, [token_vectors[:5].mean(0), token_vectors[5:].mean(0)], atol=1e-5)
    token_ranges = [(0, 1), (1, 2), (1, 3), (3, 4), (5, 7), (7, 8), (8, 9)]
    expected_word_vectors = np.array([token_vectors[start:stop].mean(0) for start, stop in token_ranges])
    assert compute_cosines(encoded.words.vectors, expected_word_vectors).min() > 0.9995


def test_encode_isolated_context():
    encoded = create_pipeline("fp32", "isolated").encode(["The bank closed. We sat by the bank."])
    expected_sentence_vector = encode_with_transformers("We sat by the bank.").mean(0)
    np.testing.assert_allclose(encoded.sents.vectors[1], expected_sentence_vector, atol=1e-5)
    assert compute_cosines(encoded.words.vectors[[1, -1]], encode_with_transformers("bank")).min() > 0.9995


@pytest.mark.parametrize("encoder", [TINY_ENCODER, "default"])
def test_encode_int8_is_close_to_fp32(encoder):
    spec = resolve_encoder_spec(None, encoder=encoder)
    encoded, precision = EncodingPipeline(spec, "int8", "cpu")(TEXTS[:4])
    expected = EncodingPipeline(spec, "fp32", "cpu").encode(TEXTS[:4])
    assert precision == "int8"
    assert compute_cosines(encoded.words.vectors, expected.words.vectors).mean() >= 0.99


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_encode_fp16_is_close_to_fp32():
    encoded, precision = create_pipeline("auto", device="cuda")(TEXTS)
    expected = create_pipeline("fp32").encode(TEXTS)
    assert precision == "fp16"
    assert compute_cosines(encoded.words.vectors, expected.words.vectors).mean() >= 0.99


def test_encode_is_independent_of_batch():
    pipeline = create_pipeline()
    texts = TEXTS[:12] + EDGE_CASE_TEXTS
    for document, text in zip(pipeline.encode(texts).split(), texts, strict=True):
        expected = pipeline.encode([text])
        assert np.array_equal(document.docs.vectors, expected.docs.vectors)
        assert np.array_equal(document.words.codes, expected.words.codes)


@settings(derandomize=True, max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(TEXT_STRATEGY, min_size=2, max_size=4), st.sampled_from(["window", "sentence", "isolated"]))
def test_encode_arbitrary_text_is_independent_of_batch(texts, context):
    pipeline = create_pipeline(context=context)
    for document, text in zip(pipeline.encode(texts).split(), texts, strict=True):
        np.testing.assert_equal(astuple(document), astuple(pipeline.encode([text])))


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(TEXT_STRATEGY)
def test_encode_arbitrary_text_gives_nested_spans(text):
    encoded = create_pipeline().encode([text])
    sentences = encoded.sents
    words = encoded.words
    enclosing_spans = np.repeat(sentences.spans, sentences.n_words, axis=0)
    assert len(enclosing_spans) == len(words) == encoded.docs.n_words[0]
    assert (enclosing_spans[:, 0] <= words.spans[:, 0]).all()
    assert (words.spans[:, 1] <= enclosing_spans[:, 1]).all()
    assert (np.diff(sentences.spans.ravel()) >= 0).all()
    assert (sentences.spans <= len(text)).all()
    assert np.isfinite(sentences.vectors).all()
    assert words.codes.any(axis=1).all()


def test_encode_does_not_truncate():
    body = " ".join(TEXTS[:20])
    first, second = create_pipeline().encode([body + " It ended well.", body + " It ended badly."]).split()
    assert first.docs.n_tokens[0] == len(AutoTokenizer.from_pretrained(TINY_ENCODER).tokenize(body)) + 4 > 1_000
    assert not np.allclose(first.sents.vectors[-1], second.sents.vectors[-1])


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_encode_is_thread_safe(precision):
    pipeline = create_pipeline(precision)
    batches = [[text] for text in TEXTS[:24]]
    expected = [pipeline.encode(batch).docs.vectors for batch in batches]
    with ThreadPoolExecutor(4) as executor:
        actual = [encoded.docs.vectors for encoded in executor.map(pipeline.encode, batches)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_align_packs_whole_sentences():
    alignment = create_pipeline().load_encoder().align(segment_texts([" ".join(TEXTS[:20])]))
    assert set(np.cumsum(alignment.window_lengths)) <= set(np.cumsum(alignment.sentence_token_counts))
    assert 200 < alignment.window_lengths.max() <= 254


def test_align_splits_long_sentence_evenly():
    alignment = create_pipeline().load_encoder().align(segment_texts(["word " * 600]))
    assert alignment.window_lengths.tolist() == [200, 200, 200]


def test_ingest_stores_offsets_into_original_text():
    study = Study()
    study.ingest(EDGE_CASE_TEXTS, encoder=TINY_ENCODER)
    assert study.sql("select text from documents")["text"].tolist() == EDGE_CASE_TEXTS
    for view in ("sentences", "words"):
        rows = study.sql(f"select d.text as document, n.* from {view} n join documents d using (doc_id)")
        assert [row.document[row.start_char : row.end_char] for row in rows.itertuples()] == rows["text"].tolist()
        assert rows["weight"].between(0, 1).all()
    assert not {"\x01", "\u200b", "\ufffd", "."} & set(rows["text"])


@pytest.mark.parametrize(
    ("language", "text", "expected_sentences"),
    [
        ("zh", "我很高兴。今天用iPhone！", ["我 很 高 兴", "今 天 用 iPhone"]),
        ("en", "我很高兴。今天用iPhone！", ["我 很 高 兴", "今 天 用 iPhone"]),
        ("ja", "東京でコーヒーを飲んだ。 元気ですか？", ["東京 で コーヒー を 飲 んだ", "元気 ですか"]),
        ("ko", "오늘 날씨가 좋다. 나는 행복하다.", ["오늘 날씨가 좋다", "나는 행복하다"]),
        ("de", "Wir kaufen z.B. Brot bzw. Milch. Gut so.", ["Wir kaufen z.B. Brot bzw. Milch", "Gut so"]),
        ("vi", "Tôi rất vui. Trời đẹp.", ["Tôi rất vui", "Trời đẹp"]),
    ],
)
def test_ingest_segments_other_languages(language, text, expected_sentences):
    sentences = create_study([text], language=language).sql(
        "select string_agg(text, ' ' order by word_no) as words from words group by sentence_no order by sentence_no"
    )
    assert sentences["words"].tolist() == expected_sentences
