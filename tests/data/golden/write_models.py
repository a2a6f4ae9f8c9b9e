"""Write the golden store that holds one run of each built-in kind of model, and its expected values.

The committed files were written by commit 261cf79 (store format 0002, model format 2). Never regenerate them with
later code: they stand for what users have stored. The script uses only that commit's documented API.

The texts are the bundled, model-written sample. `hp export model` writes a run's weights unchanged, which this script
asserts, so each model file is recorded by its SHA-256 digest and not stored a second time.
"""

import hashlib
import json
import lzma
import tempfile
from importlib.resources import files
from pathlib import Path

import duckdb
import pandas as pd

from hyperpersona_dgl import Study

OUTPUT_DIRECTORY = Path(__file__).parent
ENCODER = "google/bert_uncased_L-2_H-128_A-2"
AUTHOR_COUNT = 18  # gives each of three classes an author in every fold
ALL_TRAITS = ["N", "worry", "mood"]  # yes/no with the bundled prior, continuous with ITEMS, and categorical
ITEMS = pd.DataFrame(
    {
        "text": ["I am scared and anxious.", "I panic and worry.", "I am calm and relaxed.", "I feel safe and happy."],
        "key": ["+", "+", "-", "-"],
    }
)
DICTIONARY = pd.DataFrame(
    {"term": ["worr*", "i", "my", "friend*", "people"], "category": ["fear", "self", "self", "social", "social"]}
)
# Keyword arguments of `Study.train`. The size of `paper` and `bagged-svm` grows with each trait, so they have one.
TRAINING_OPTIONS = {
    "hyperpersona": {"trait": ALL_TRAITS, "epochs": 2, "items": {"worry": ITEMS}},
    "paper": {"trait": "N", "recipe": "paper", "epochs": 1},
    "tfidf": {"trait": ALL_TRAITS, "model": "tfidf"},
    "linear": {"trait": ALL_TRAITS, "model": "linear", "question": "opening"},
    "bagged-svm": {"trait": "worry", "model": "bagged-svm"},
    "dictionary": {"trait": ALL_TRAITS, "model": "dictionary", "dictionary": DICTIONARY},
    "cnn": {"trait": ALL_TRAITS, "model": "cnn", "epochs": 1},
    "gcn": {"trait": ALL_TRAITS, "model": "gcn", "epochs": 1},
    "ensemble": {"trait": ALL_TRAITS, "model": "ensemble", "epochs": 1, "dictionary": DICTIONARY},
    "fine-tuned": {"trait": ALL_TRAITS, "model": "fine-tuned", "epochs": 1},
    "majority": {"trait": ALL_TRAITS, "model": "majority"},
}
NEW_TEXTS = [
    "I worry about everything, and my friends say that I should calm down. Last night I could not sleep at all.",
    "We walked to the harbour after lunch. People were selling fish, and the weather stayed fine until evening.",
    "I am calm.",
    "La situation est difficile et les informations sont importantes.",
]


def make_corpus():
    """Return one row for each author, with two answers and three labels."""
    sample = pd.read_csv(str(files("hyperpersona_dgl") / "data/sample.csv"))[:AUTHOR_COUNT]
    sentences = sample["text"].str.split(r"(?<=[.!?]) ")
    is_neurotic = sample["N"] == "y"
    return pd.DataFrame(
        {
            "author_id": sample["id"],
            "opening": sentences.str[:2].str.join(" "),
            "closing": sentences.str[-1],
            "neuroticism": sample["N"],
            "worry": 5 + 10 * is_neurotic + sample.index % 7,
            "mood": ["calm", "tense", "bored"] * (AUTHOR_COUNT // 3),
        }
    )


def hash_view(connection, name, columns):
    """Return the SHA-256 digest of a view's sorted rows, with each value of `columns` cast to text."""
    select_list = ", ".join(f'"{column}"::varchar' for column in columns)
    rows = connection.sql(f"select {select_list} from {name} order by all").fetchall()
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def describe_views(path):
    """Return each public view's column types and a digest of its sorted rows."""
    views = {}
    with duckdb.connect(str(path), read_only=True) as connection:
        for (name,) in connection.sql("show tables").fetchall():
            if name.startswith("_"):
                continue
            columns = {row[0]: row[1] for row in connection.sql(f"describe {name}").fetchall()}
            views[name] = {"columns": columns, "sha256": hash_view(connection, name, columns)}
    return views


def read_weights(path, run_id):
    """Return the bytes of a run's model."""
    with duckdb.connect(str(path), read_only=True) as connection:
        return connection.sql("select weights from _runs where run_id = ?", params=[run_id]).fetchall()[0][0]


def tabulate_predictions(predictions):
    """Return the traits, scores and labels of `Study.predict` as JSON values."""
    return json.loads(predictions[["trait", "score", "label"]].to_json(orient="values"))


def train_kind(study, kind, directory):
    """Train one kind, and return its expected values."""
    run_id = study.train(**TRAINING_OPTIONS[kind]).attrs["run_id"]
    model_path = study.export("model", directory / f"{kind}.safetensors", run=run_id)
    model_bytes = model_path.read_bytes()
    assert model_bytes == read_weights(study.path, run_id)
    return {
        "run_id": run_id,
        "model_sha256": hashlib.sha256(model_bytes).hexdigest(),
        "run_predictions": tabulate_predictions(study.predict(NEW_TEXTS, run=run_id)),
        "file_predictions": tabulate_predictions(Study(directory / "none").predict(NEW_TEXTS, model_file=model_path)),
        "answer_predictions": tabulate_predictions(
            study.predict(make_new_answers(), run=run_id, text_column=["opening", "closing"], by_author=True)
        ),
    }


def make_new_answers():
    """Return both answers of one author who is in the store, and of one who is not."""
    new_author = pd.DataFrame({"author_id": ["new"], "opening": NEW_TEXTS[:1], "closing": NEW_TEXTS[1:2]})
    return pd.concat([make_corpus()[:1][new_author.columns], new_author], ignore_index=True)


def main():
    """Write models.duckdb.xz and models.json."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        study = Study(directory / "store.duckdb")
        study.ingest(
            make_corpus(),
            text_column=["opening", "closing"],
            label={"worry": "worry", "mood": "mood"},
            scale={"worry": "0-27"},
            encoder=ENCODER,
            layers="1-2",
            precision="fp32",
        )
        kinds = {kind: train_kind(study, kind, directory) for kind in TRAINING_OPTIONS}
        expected = {
            "texts": NEW_TEXTS,
            "answers": make_new_answers().to_dict("list"),
            "views": describe_views(study.path),
            "kinds": kinds,
        }
        (OUTPUT_DIRECTORY / "models.json").write_text(json.dumps(expected) + "\n")
        (OUTPUT_DIRECTORY / "models.duckdb.xz").write_bytes(lzma.compress(study.path.read_bytes()))


if __name__ == "__main__":
    main()
