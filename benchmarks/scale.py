"""Ingest and train at 1,000 and 10,000 essay-sized documents: `python benchmarks/scale.py DIRECTORY` (6 GB free).

Ingest runs on synthetic text with a small encoder. Training runs on synthetic vectors of the real width.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import HP_EXECUTABLE, TINY_ENCODER, ResourceUsage, make_synthetic_corpus, measure_command

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.corpus.document_ids import hash_text
from hyperpersona_dgl.encoded import Documents, Encoded, Sentences, Words, average_by_token_count
from hyperpersona_dgl.storage import changes, documents
from hyperpersona_dgl.storage.store import Store

ENCODER_SPEC = NAMED_ENCODERS["default"]
DOCUMENT_COUNTS = (1_000, 10_000)  # the larger exceeds the memory budget of training, so its graphs are streamed
# The shape of a typical essay. The sample's sentences are shorter, so a text of the same length needs more of them.
SENTENCES_PER_DOCUMENT = 49
WORDS_PER_SENTENCE = 14
SAMPLE_SENTENCES_PER_TEXT = 52
DOCUMENTS_PER_CHUNK = 100


def benchmark_ingest(directory: Path) -> None:
    """Time ingesting each corpus size, and adding ten documents to an empty store and to each large one."""

    def measure_ingest(path: Path, store_name: str, *options: str) -> ResourceUsage:
        store_path = directory / f"{store_name}.duckdb"
        return measure_command(HP_EXECUTABLE, "ingest", path, *options, "--store", store_path)

    small_path = directory / "small.csv"
    make_synthetic_corpus(10, SAMPLE_SENTENCES_PER_TEXT, seed=1).to_csv(small_path, index=False)
    measure_ingest(small_path, "warm-up", "--encoder", TINY_ENCODER, "--dry-run")  # fills the encoder's cache
    print("10 into an empty store:", measure_ingest(small_path, "empty", "--encoder", TINY_ENCODER))
    large_path = directory / "large.csv"
    for document_count in DOCUMENT_COUNTS:
        make_synthetic_corpus(document_count, SAMPLE_SENTENCES_PER_TEXT).to_csv(large_path, index=False)
        store_name = f"text-{document_count}"
        usage = measure_ingest(large_path, store_name, "--encoder", TINY_ENCODER)
        print(f"ingest {document_count}:", usage, flush=True)
        print(f"10 into {document_count}:", measure_ingest(small_path, store_name), flush=True)


def make_random_words(rng: np.random.Generator) -> Words:
    """Return random word nodes for one chunk of documents."""
    word_count = DOCUMENTS_PER_CHUNK * SENTENCES_PER_DOCUMENT * WORDS_PER_SENTENCE
    return Words(
        codes=rng.integers(-127, 128, (word_count, ENCODER_SPEC.width), np.int8),
        scales=np.full(word_count, 0.01, np.float32),
        spans=np.tile([0, 4], (word_count, 1)),
        weights=rng.random(word_count, np.float32),
    )


def make_random_chunk(rng: np.random.Generator, words: Words) -> Encoded:
    """Return one chunk of documents with random sentence vectors above `words`."""
    sentence_count = DOCUMENTS_PER_CHUNK * SENTENCES_PER_DOCUMENT
    sentence_lengths = np.full(sentence_count, WORDS_PER_SENTENCE)
    sents = Sentences(
        vectors=rng.standard_normal((sentence_count, ENCODER_SPEC.width), np.float32),
        spans=np.tile([0, 60], (sentence_count, 1)),
        n_words=sentence_lengths,
        n_tokens=sentence_lengths,
        weights=rng.random(sentence_count, np.float32),
    )
    n_sentences = np.full(DOCUMENTS_PER_CHUNK, SENTENCES_PER_DOCUMENT)
    n_words = n_sentences * WORDS_PER_SENTENCE
    vectors = average_by_token_count(sents.vectors, sentence_lengths, n_sentences)
    return Encoded(Documents(vectors, n_sentences, n_words, n_tokens=n_words), sents, words)


def create_synthetic_store(path: Path, document_count: int) -> float:
    """Create a store of random vectors, and return the seconds spent writing them."""
    store = Store(path)
    store.create(ENCODER_SPEC.to_dict(), NODE_LEVELS, "salt")
    with store.open(write=True) as session:
        changes.set_traits(session, pd.DataFrame({"trait": list(BIG_FIVE_NAMES), "kind": "binary"}))
    rng = np.random.default_rng(0)
    words = make_random_words(rng)
    write_seconds = 0.0
    for start in range(0, document_count, DOCUMENTS_PER_CHUNK):
        encoded = make_random_chunk(rng, words)
        corpus = make_synthetic_corpus(DOCUMENTS_PER_CHUNK, SAMPLE_SENTENCES_PER_TEXT, seed=start)
        corpus = corpus.rename(columns={"id": "doc_id", "author": "author_id"})
        document_rows = corpus[["doc_id", "author_id", "text"]].assign(
            text_hash=corpus["text"].map(hash_text), meta="{}", precision="int8", row_id=corpus["doc_id"]
        )
        start_time = time.perf_counter()
        with store.open(write=True) as session:
            documents.append_documents(session, document_rows, encoded)
            changes.set_labels(session, pd.melt(corpus, "doc_id", list(BIG_FIVE_NAMES), "trait"))
        write_seconds += time.perf_counter() - start_time
    return write_seconds


def benchmark_write(directory: Path) -> None:
    """Measure the store's write throughput without the encoder."""
    document_count = DOCUMENT_COUNTS[0]
    seconds = create_synthetic_store(directory / f"vectors-{document_count}.duckdb", document_count)
    word_count = document_count * SENTENCES_PER_DOCUMENT * WORDS_PER_SENTENCE
    print(f"the writer alone: {word_count / seconds:,.0f} words/s", flush=True)


def benchmark_train(directory: Path) -> None:
    """Time training on each corpus size."""
    for document_count in DOCUMENT_COUNTS:
        store_path = directory / f"vectors-{document_count}.duckdb"
        if not store_path.exists():
            create_synthetic_store(store_path, document_count)
        print(f"train {document_count}:", measure_command(HP_EXECUTABLE, "train", "--store", store_path), flush=True)


def main() -> None:
    """Run the selected benchmarks."""
    benchmarks = {"ingest": benchmark_ingest, "write": benchmark_write, "train": benchmark_train}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", choices=benchmarks)
    arguments = parser.parse_args()
    arguments.directory.mkdir(exist_ok=True)
    for name, benchmark in benchmarks.items():
        if arguments.only in (None, name):
            benchmark(arguments.directory)


if __name__ == "__main__":
    main()
