"""The class names in a Parquet file's metadata replace their codes."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.corpora import TEXTS, get_label_values, read_sources

CLASS_LABEL = {"_type": "ClassLabel", "names": ["sad", "glad", "calm"]}


def write_parquet(codes, feature):
    metadata = {"huggingface": json.dumps({"info": {"features": {"mood": feature}}})}
    pq.write_table(pa.table({"text": TEXTS[: len(codes)], "mood": codes}, metadata=metadata), "posts.parquet")
    return Path("posts.parquet")


def test_read_parquet_names_classes_and_drops_minus_one():
    corpus = read_sources(write_parquet([2, -1, 0, None], CLASS_LABEL), label="mood")
    assert corpus.labels["category"].tolist() == ["calm", None, "sad", None]


def test_read_parquet_names_lists_of_classes():
    corpus = read_sources(write_parquet([[0, 1], [], [1]], {"feature": CLASS_LABEL}), multi_label="mood")
    assert get_label_values(corpus) == {"mood_glad": [1, 0, 1], "mood_sad": [1, 0, 0]}
