"""Time `hp correlate` beside DLATK, and `correlate` and `topics` on Essays. Check `measure` against ratings.

DLATK needs old libraries, so give it an environment of its own:

    python -m venv dlatk && dlatk/bin/pip install dlatk==1.3.15
    python benchmarks/language.py DATA --dlatk dlatk

DATA holds essays.csv, depression.csv, worry.csv, blog-posts.csv and blog-authors.csv.
"""

import argparse
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from measure import HP_EXECUTABLE, measure_command

from hyperpersona_dgl import Study

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
COMPARED_WORD_COUNT = 20
DEPRESSION_ANSWERS = ["Depword", "Worword", "Depphrase", "Worphrase", "Deptext", "Wortext"]


def open_study(name: str, data_directory: Path, store_directory: Path | None, work_directory: Path) -> Study:
    """Copy a prepared store from `store_directory`, or else ingest the corpus with the default encoder."""
    study = Study(work_directory / f"{name}.duckdb")
    if store_directory:
        shutil.copy(store_directory / f"default-{name}.duckdb", study.path)
        study.info()  # a store of an older format is migrated before anything is timed
        return study
    ingest_options: dict[str, dict[str, Any]] = {
        "essays": {},
        "depression": {"text_column": DEPRESSION_ANSWERS, "author_column": "participant", "label": "phq=PHQ9tot"},
        "worry": {"text_column": "text_long", "author_column": "participant", "label": "worry=worry"},
        "blogs": {
            "text_column": "message",
            "id_column": "message_id",
            "author_column": "user_id",
            "labels": data_directory / "blog-authors.csv",
            "label": {"age": "age", "gender": "gender"},
        },
    }
    file_name = "blog-posts.csv" if name == "blogs" else f"{name}.csv"
    study.ingest(data_directory / file_name, levels="doc,sent", **ingest_options[name])
    return study


def time_dlatk(data_directory: Path, environment: Path, work_directory: Path) -> float:
    """Load the blogs into SQLite, and return the seconds that DLATK then takes to write dlatk.csv."""
    with closing(sqlite3.connect(work_directory / "blogs.db")) as database:
        pd.read_csv(data_directory / "blog-posts.csv").dropna(subset="message").to_sql("posts", database, index=False)
        pd.read_csv(data_directory / "blog-authors.csv").to_sql("authors", database, index=False)
    command = [environment / "bin/python", environment / "bin/dlatkInterface.py", "-e", "sqlite"]
    command += ["-d", work_directory / "blogs", "-t", "posts", "-c", "user_id", "--group_freq_thresh", "0"]
    steps = [
        "--add_ngrams -n 1",
        "-f feat$1gram$posts$user_id --feat_occ_filter --set_p_occ 0.05",
        "-f feat$1gram$posts$user_id$0_05 --correlate --outcome_table authors --outcomes age --controls gender "
        f"--csv --output_name {work_directory / 'dlatk'}",
    ]
    return sum(measure_command(*command, *step.split(), HOME=str(work_directory)).seconds for step in steps)


def compare_with_dlatk(study: Study, data_directory: Path, environment: Path, work_directory: Path) -> None:
    """Compare time and results. Each tool starts from its own store, and correlates words with age, given gender."""
    dlatk_seconds = time_dlatk(data_directory, environment, work_directory)
    hp_command = [HP_EXECUTABLE, "correlate", "--store", study.path, "--trait", "age", "--control", "gender"]
    hp_seconds = measure_command(*hp_command, repeats=3).seconds
    print(f"Blogs: DLATK {dlatk_seconds:.1f} s, hp {hp_seconds:.2f} s, {dlatk_seconds / hp_seconds:.1f} times as fast")

    dlatk_rows = pd.read_csv(work_directory / "dlatk.csv", skiprows=3, keep_default_na=False).set_index("feature")
    dlatk_rows = dlatk_rows[dlatk_rows["p"] < 0.05].sort_values("age", key=abs, ascending=False)
    hp_rows = study.correlate("age", control="gender", all=True).set_index("feature")
    shared_words = dlatk_rows.join(hp_rows, how="inner", lsuffix="_dlatk")
    same_sign_count = (shared_words["age"] * shared_words["effect"] > 0).sum()
    strongest = shared_words[:COMPARED_WORD_COUNT]
    print(
        f"  DLATK finds {len(dlatk_rows)} and hp {(hp_rows['q'] < 0.05).sum()}. Of DLATK's {len(shared_words)} that "
        f"are words for hp, {same_sign_count} have the same sign. Of its {COMPARED_WORD_COUNT} strongest, "
        f"hp finds {(strongest['q'] < 0.05).sum()}, and not {list(strongest.index[strongest['q'] >= 0.05])}."
    )


def benchmark_essays(study: Study) -> None:
    """Time `topics`, and time `correlate` on the corpus and on ten times as much text."""
    correlate_command = [HP_EXECUTABLE, "correlate", "--store", study.path, "--features"]
    usage_by_kind = {kind: measure_command(*correlate_command, kind) for kind in ("words", "phrases")}
    print(f"Essays: topics {measure_command(HP_EXECUTABLE, 'topics', '--store', study.path)}")
    copy_documents(study.path, 10)
    for kind, usage in usage_by_kind.items():
        tenfold_usage = measure_command(*correlate_command, kind)
        ratio = tenfold_usage.seconds / usage.seconds
        print(f"  {kind} {usage}; ten times the text {tenfold_usage}, {ratio:.1f} times as long")


def copy_documents(path: Path, factor: int) -> None:
    """Add copies by new authors, without encoding them. Each copy's rare words are new, so the vocabulary grows."""
    with duckdb.connect(str(path)) as connection:
        originals = connection.sql("select doc_id, text from _documents").df()
        split_texts = [re.split(r"(\w+)", text) for text in originals["text"]]  # words are at the odd indices
        word_counts = Counter(word for parts in split_texts for word in parts[1::2])
        rare_words = {word for word, count in word_counts.items() if count < 3}
        for copy_index in range(1, factor):
            replacements = {word: f"{word}x{copy_index}" for word in rare_words}
            texts = ["".join(replacements.get(part, part) for part in parts) for parts in split_texts]
            connection.register("copies", originals.assign(text=texts))
            id_columns = ", ".join(
                f"original.{name} || '-{copy_index}' as {name}" for name in ("doc_id", "row_id", "author_id")
            )
            connection.execute(
                f"insert into _documents select original.* replace ({id_columns}, "
                f"doc_key + {copy_index * 10**6} as doc_key, copies.text as text) "
                "from _documents original join copies using (doc_id)"
            )
            connection.execute(
                f"insert into _labels select doc_id || '-{copy_index}', trait, value "
                "from _labels semi join copies using (doc_id)"
            )


def validate_measure(study: Study, items_name: str, trait: str, sql_condition: str = "true") -> None:
    """Print the correlation, over authors, of an example measure with a label."""
    study.measure("m", items=EXAMPLES_DIRECTORY / items_name)
    pairs = study.sql(
        "select avg(features.value) as score, avg(labels.value) as label from features join labels using (doc_id) "
        f"join documents using (doc_id) where name = 'm' and trait = '{trait}' and {sql_condition} group by author_id"
    )
    print(f"{items_name}: r = {pairs['score'].corr(pairs['label']):.3f} with {trait}, n = {len(pairs)}")


def main() -> None:
    """Run every benchmark in a temporary directory."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dlatk", type=Path, help="DLATK's environment; without it, that comparison is skipped")
    parser.add_argument("--stores", type=Path, help="a directory of default-NAME.duckdb to copy, which saves encoding")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        work_directory = Path(directory_name)
        directories = (arguments.data, arguments.stores, work_directory)
        if arguments.dlatk:
            blogs = open_study("blogs", *directories)
            compare_with_dlatk(blogs, arguments.data, arguments.dlatk.absolute(), work_directory)
        benchmark_essays(open_study("essays", *directories))
        validate_measure(open_study("depression", *directories), "low-mood.csv", "phq")
        validate_measure(open_study("worry", *directories), "worry.csv", "worry", "(meta->>'wave') = '1'")


if __name__ == "__main__":
    main()
