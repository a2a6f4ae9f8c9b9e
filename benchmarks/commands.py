"""Time every command, and its Study method, on a small input and two large ones, with a small encoder.

python benchmarks/commands.py DIRECTORY [--inputs sample,posts,book]
"""

import argparse
import contextlib
import io
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from measure import HP_EXECUTABLE, SAMPLE_PATH, TINY_ENCODER, make_synthetic_corpus, measure_command

from hyperpersona_dgl import Study

ITEMS_PATH = Path(__file__).parents[1] / "examples/worry.csv"
QUERY = "select count(distinct lower(text)) from words"
MAX_PREDICTED_ROWS = 20_000  # `predict --file` encodes these again, so the cap bounds the benchmark's duration
CORPUS_FACTORIES: dict[str, Callable[[], pd.DataFrame]] = {
    "sample": lambda: pd.read_csv(SAMPLE_PATH),
    "posts": lambda: make_synthetic_corpus(50_000, 1, author_count=2_000),
    # One text of 200,000 words, and enough short ones to train on.
    "book": lambda: pd.concat([make_synthetic_corpus(1, 15_400, seed=1), make_synthetic_corpus(100, 5)]),
}

type Method = Callable[[], object]


def prepare_steps(name: str, corpus: pd.DataFrame, study: Study, directory: Path) -> list[tuple[list[object], Method]]:
    """Write the input files, and return each command's arguments with the equivalent method call."""
    corpus_path = directory / f"{name}.csv"
    corpus.to_csv(corpus_path, index=False)
    subset_path = directory / "subset.csv"
    corpus[:MAX_PREDICTED_ROWS].to_csv(subset_path, index=False)
    # Respelling makes the test texts differ from the training texts, which are drawn from the same sentences.
    test_corpus = make_synthetic_corpus(200, 5, seed=9)
    test_corpus["text"] = test_corpus["text"].str.replace("e", "ee")
    test_path = directory / "test.csv"
    test_corpus.to_csv(test_path, index=False)
    dictionary_path = directory / "terms.csv"
    dictionary_path.write_text("term,category\nworr*,fear\nfriend*,social\ncould not,negation\n")
    doc_id = corpus["id"].iloc[0]
    output_stem = directory / "output"
    return [
        (["ingest", corpus_path, "--encoder", TINY_ENCODER], lambda: study.ingest(corpus_path)),
        (["train"], study.train),
        (["evaluate", "--test", test_path], lambda: study.evaluate(test=test_path)),
        (["evaluate", "--folds", 3, "--repeats", 1], lambda: study.evaluate(folds=3, repeats=1)),
        (["predict", "--file", subset_path], lambda: study.predict(file=subset_path)),
        (["predict", "--stored"], lambda: study.predict(stored=True)),
        (["predict", "--stored", "--by-author"], lambda: study.predict(stored=True, by_author=True)),
        (["explain", doc_id, "--trait", "N"], lambda: study.explain(doc_id, "N")),
        (["explain", "--trait", "N"], lambda: study.explain(trait="N")),
        (["similar", "worry", "--level", "word"], lambda: study.similar("worry", level="word")),
        (["compare", "--by", "condition"], lambda: study.compare("condition")),
        (["correlate", "--trait", "N"], lambda: study.correlate(trait="N")),
        (["count", "--dictionary", dictionary_path], lambda: study.count(dictionary=dictionary_path)),
        (["topics"], study.topics),
        (["measure", "worry", "--items", ITEMS_PATH], lambda: study.measure("worry", items=ITEMS_PATH)),
        (
            ["draw", doc_id, "-o", f"{output_stem}.svg", "--force"],
            lambda: study.draw(doc_id, f"{output_stem}.svg", force=True),
        ),
        (["report", "-o", f"{output_stem}.html", "--force"], lambda: study.report(f"{output_stem}.html", force=True)),
        (
            ["export", "-o", f"{output_stem}.csv", "--force"],
            lambda: study.export("predictions", f"{output_stem}.csv", force=True),
        ),
        (
            ["export", "vectors", "-o", f"{output_stem}.parquet", "--force"],
            lambda: study.export("vectors", f"{output_stem}.parquet", force=True),
        ),
        (
            ["reencode", "--layers", "1-1", "-o", directory / f"{name}-1.duckdb"],
            lambda: study.reencode(directory / f"{name}-2.duckdb", layers="1-1"),
        ),
        (["sql", QUERY], lambda: study.sql(QUERY)),
        (["info"], study.info),
    ]


def benchmark_corpus(name: str, directory: Path) -> None:
    """Print a line for each command: its time and memory in a new process, and its method's time in this one."""
    corpus = CORPUS_FACTORIES[name]()
    study = Study(directory / f"{name}.duckdb")
    for arguments, method in prepare_steps(name, corpus, study, directory):
        usage = measure_command(HP_EXECUTABLE, *arguments, "--store", study.path)
        description = " ".join(str(argument).rpartition("/")[2] for argument in arguments)
        # The method runs second, so it finds whatever the command stored.
        print(f"{name} | {description[:40]} | {usage} | {time_method(method):.2f} s", flush=True)

    first_doc_id, second_doc_id = corpus["id"][:2]
    python_only_methods: dict[str, Method] = {
        "graph": lambda: study.graph(first_doc_id),
        "hypergraph": lambda: study.hypergraph(first_doc_id),
        "dataset": lambda: sum(1 for _ in study.dataset()),
    }
    for description, method in python_only_methods.items():
        print(f"{name} | {description} | | {time_method(method):.2f} s", flush=True)

    usage = measure_command(HP_EXECUTABLE, "delete", first_doc_id, "--yes", "--store", study.path)
    seconds = time_method(lambda: study.delete(second_doc_id))
    print(f"{name} | delete | {usage} | {seconds:.2f} s", flush=True)


def time_method(method: Method) -> float:
    """Return the seconds that `method` takes, and discard its notes."""
    start_time = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        method()
    return time.perf_counter() - start_time


def main() -> None:
    """Benchmark each selected corpus."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--inputs", default=",".join(CORPUS_FACTORIES))
    arguments = parser.parse_args()
    arguments.directory.mkdir(exist_ok=True)
    for name in arguments.inputs.split(","):
        benchmark_corpus(name, arguments.directory)


if __name__ == "__main__":
    main()
