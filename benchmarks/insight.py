"""Measure search recall and latency, and the faithfulness of explanations.

python benchmarks/insight.py ESSAYS_STORE [search|explanations]
"""

import argparse
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from peers import time_call

from hyperpersona_dgl import Study
from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array

NEIGHBOR_COUNT = 10  # the default of `similar`
REMOVED_SENTENCE_COUNT = 5
TIMED_TEXT_COUNT = 5
QUERIES = [
    "I worry a lot",
    "The party was wonderful",
    "I miss my family",
    "My room is a mess",
    "music",
    "I need to study for the test",
    "We went swimming at the lake",
    "lonely",
    "Nobody ever listens to me",
    "What is the meaning of all this?",
    "I am hungry",
    "My car broke down again",
    "happy",
    "Let me make a list",
    "The weather is lovely today",
    "I love reading poetry",
    "deadline",
    "She made me so angry",
    "I slept badly",
    "Money is tight this month",
]


def compute_exact_thresholds(store: Store, level: str, queries: Array, query_doc_ids: pd.Series) -> Array:
    """Return each query's similarity to its tenth nearest neighbor, by exhaustive search.

    `queries` (queries, width) has the unit vectors of `QUERIES`, then those of the documents `query_doc_ids`. A
    document is not its own neighbor.
    """
    catalog = documents.read_catalog(store)
    node_counts = {"doc": np.ones(len(catalog), int), "sent": catalog["n_sentences"], "word": catalog["n_words"]}
    top_similarities = np.full((NEIGHBOR_COUNT, len(queries)), -1.0)
    doc_keys = catalog["doc_key"].to_numpy()
    for table in documents.iter_vector_tables(store, level, doc_keys, np.asarray(node_counts[level])):
        vectors = np.stack(table["vector"])
        faiss.normalize_L2(vectors)
        similarities = vectors @ queries.T
        is_same_document = table["doc_id"].to_numpy()[:, None] == query_doc_ids.to_numpy()
        similarities[:, len(QUERIES) :][is_same_document] = -1
        candidates = np.concatenate([top_similarities, similarities])
        top_similarities = -np.partition(-candidates, NEIGHBOR_COUNT, axis=0)[:NEIGHBOR_COUNT]
    return top_similarities.min(axis=0)


def benchmark_search(study: Study) -> None:
    """Print the recall and latency of `similar` at each level, and the size of the index."""
    store = Store(study.path)
    encoded_queries = list(EncodingPipeline(NAMED_ENCODERS["default"]).encode(QUERIES).split())
    query_documents = documents.read_catalog(store).sample(20, random_state=0)
    document_vectors = documents.read_document_vectors(store, query_documents["doc_key"].to_numpy()).vectors
    for level in ("doc", "sent", "word"):
        text_vectors = [
            query.words.vectors.mean(0) if query.words and level == "word" else query.docs.vectors[0]
            for query in encoded_queries
        ]
        queries = np.concatenate([text_vectors, document_vectors])
        faiss.normalize_L2(queries)
        thresholds = compute_exact_thresholds(store, level, queries, query_documents["doc_id"])

        first_search_seconds = time_call(partial(study.similar, QUERIES[0], level=level))
        searches = [partial(study.similar, text, level=level) for text in QUERIES]
        searches += [partial(study.similar, doc=doc_id, level=level) for doc_id in query_documents["doc_id"]]
        hit_counts = [
            (search()["similarity"] >= threshold - 1e-5).sum()
            for search, threshold in zip(searches, thresholds, strict=True)
        ]
        recalls = np.array(hit_counts) / NEIGHBOR_COUNT
        latencies_ms = np.array([time_call(search) for search in searches]) * 1000
        for source, rows in (("text", slice(len(QUERIES))), ("--doc", slice(len(QUERIES), None))):
            print(
                f"{level} from {source}: recall@{NEIGHBOR_COUNT} {recalls[rows].mean():.3f}, "
                f"median {np.median(latencies_ms[rows]):.0f} ms; first search {first_search_seconds:.1f} s",
                flush=True,
            )
    index_bytes = sum(path.stat().st_size for path in store.index_directory.iterdir())
    print(f"index {index_bytes / 1e6:.0f} MB, {index_bytes / study.path.stat().st_size:.1%} of the store")


def benchmark_explanations(study: Study) -> None:
    """Remove the five sentences that raise N most, or five at random, and score the essay again."""
    rng = np.random.default_rng(0)
    texts = study.sql("select text from documents where n_sentences > 20 order by md5(text) limit 20")["text"]
    score_changes = []
    for text in texts:
        sentences = study.explain(text=text, trait="N").query("level == 'sent'")
        top_rows = sentences["contribution"].nlargest(REMOVED_SENTENCE_COUNT).index
        random_rows = rng.choice(sentences.index, REMOVED_SENTENCE_COUNT, replace=False)
        ablated_texts = [" ".join(sentences["text"].drop(rows)) for rows in (top_rows, random_rows)]
        full_score, without_top, without_random = study.predict([text, *ablated_texts], trait="N")["score"]
        score_changes.append((full_score - without_top, abs(full_score - without_random)))
    top_changes, random_changes = np.array(score_changes).T
    print(
        f"removing the top five lowers the score by {top_changes.mean():.3f}; "
        f"five at random move it by {random_changes.mean():.3f}; "
        f"the top move it further in {(top_changes > random_changes).sum()} of {len(top_changes)}"
    )

    new_text_seconds: float = np.median(
        [time_call(partial(study.explain, text=text)) for text in texts[:TIMED_TEXT_COUNT]]
    )
    doc_id = study.sql("select doc_id from documents order by abs(n_words - 670) limit 1").iloc[0, 0]
    stored_seconds = time_call(partial(study.explain, doc_id), 3)
    print(f"explaining five traits: a stored essay {stored_seconds:.2f} s, a new one {new_text_seconds:.2f} s")


def main() -> None:
    """Run the requested benchmark, or both."""
    benchmarks = {"search": benchmark_search, "explanations": benchmark_explanations}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("benchmark", nargs="?", choices=list(benchmarks))
    arguments = parser.parse_args()
    for name, run_benchmark in benchmarks.items():
        if arguments.benchmark in (None, name):
            run_benchmark(Study(arguments.store))


if __name__ == "__main__":
    main()
