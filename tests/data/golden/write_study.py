"""Write the golden study store, `study.duckdb.gz`, and its expected values, `study.json`.

The committed files were written by commit 261cf79 (store format 0002), whose public API is all that this script uses.
Never rewrite them with later code: they stand for what users already have. All texts and labels are model-written.
"""

import gzip
import json
import re
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from hyperpersona_dgl import Study

OUTPUT_DIRECTORY = Path(__file__).parent
ENCODER = "google/bert_uncased_L-2_H-128_A-2"
PARTICIPANT_COUNT = 30
QUESTIONS = ["Q1", "Q2"]
MIN_LONG_TEXT_WORDS = 12  # safely above the eight words from which a text is recognized wherever it stands
STORED_EMAIL = "participant.07@example.org"
WITHDRAWN_EMAIL = "participant.04@example.org"
LABEL_OPTIONS = {"label": {"N": "neuroticism", "sleep": "sleep", "diet": "diet"}, "scale": "sleep=0-20"}

SAMPLE_TEXTS = pd.read_csv(str(files("hyperpersona_dgl") / "data/sample.csv"))["text"].tolist()
SENTENCES = [sentence for text in SAMPLE_TEXTS for sentence in re.split(r"(?<=[.!?]) ", text)]
LONG_TEXTS = [sentence for sentence in SENTENCES if len(sentence.split()) >= MIN_LONG_TEXT_WORDS]
MOODS = ["calm", "tired", "hopeful", "restless", "cheerful", "gloomy", "bored", "grateful", "tense", "content"]
SHORT_TEXTS = [
    f"{degree} {mood} lately"
    for degree in ("Rather", "Very", "Somewhat", "Oddly", "Quietly", "Mostly", "Barely")
    for mood in MOODS
]
NEW_TEXTS = SAMPLE_TEXTS[-3:]

MEASURE_ITEMS = """text,key
I worry about things all the time.,+
I lie awake fearing that something will go wrong.,+
I feel relaxed most days.,-
I stay calm under pressure.,-
"""
DICTIONARY = """term,category,weight
i,self,1
my,self,0.5
work*,duty,2
have to,duty,1
friend*,social,1
everybody,social,1.5
"""
USER_TABLES = """
create table consent (author_id varchar primary key, site varchar);
insert into consent select distinct author_id, 'north' from documents;
create table codes (doc_id varchar, author_id varchar references consent (author_id), code integer);
insert into codes select doc_id, author_id, n_words % 3 from documents where doc_id like 'p0%'
"""


def make_wave(wave: int, row_count: int, offset: int) -> pd.DataFrame:
    """Return one wave of a survey, with a long and a short answer, in which two ids are email addresses."""
    participants = [f"p{index:02}" for index in range(row_count)]
    participants[4] = WITHDRAWN_EMAIL
    participants[7] = STORED_EMAIL
    return pd.DataFrame(
        {
            "participant": participants,
            "wave": wave,
            "age": [20 + index for index in range(row_count)],
            "Q1": LONG_TEXTS[offset : offset + row_count],
            "Q2": SHORT_TEXTS[offset : offset + row_count],
            "neuroticism": [["y", "n"][index % 2] for index in range(row_count)],
            "sleep": [(7 * index + 3 * wave) % 21 for index in range(row_count)],
            "diet": [["vegan", "vegetarian", "omnivore"][index % 3] for index in range(row_count)],
        }
    )


FIRST_WAVE = make_wave(1, PARTICIPANT_COUNT, offset=0)
SECOND_WAVE = make_wave(2, 10, offset=30)
# Rows with neither an id nor an author. The first has short answers only.
ANONYMOUS = pd.DataFrame({"Q1": [SHORT_TEXTS[60], *LONG_TEXTS[41:48]], "Q2": SHORT_TEXTS[40:48]})


def build_store(directory: Path) -> Study:
    """Ingest, train, evaluate, define features, and then withdraw participants and texts in every way."""
    study = Study(directory / "study.duckdb")
    study.ingest(FIRST_WAVE, text_column=QUESTIONS, encoder=ENCODER, precision="fp32", **LABEL_OPTIONS)
    study.ingest(SECOND_WAVE, text_column=QUESTIONS, keep_both=True, precision="fp32", **LABEL_OPTIONS)
    study.ingest(ANONYMOUS, text_column=QUESTIONS, precision="fp32")
    study.train(model="linear")
    study.evaluate(model=["linear", "majority"], folds=3, repeats=1)

    (directory / "worry.csv").write_text(MEASURE_ITEMS)
    (directory / "themes.csv").write_text(DICTIONARY)
    study.measure("worry", items=directory / "worry.csv")
    study.count(dictionary=directory / "themes.csv")
    study.topics(k=3)
    with duckdb.connect(study.path) as connection:
        connection.execute(USER_TABLES)

    doc_ids = study.sql("select text, doc_id from documents").set_index("text")["doc_id"]
    deleted_texts = [FIRST_WAVE["Q1"][15], FIRST_WAVE["Q2"][16], *ANONYMOUS.loc[0], *ANONYMOUS.loc[1]]
    deleted_texts.append(ANONYMOUS["Q1"][2])
    study.delete(doc_ids[deleted_texts].tolist(), author=["p03", WITHDRAWN_EMAIL])
    return study


def list_return_routes() -> dict[str, tuple[pd.DataFrame, dict[str, Any], list[str]]]:
    """Return, for each way in which deleted data can return, the table, the ingest options and the barred texts."""
    all_questions = {"text_column": QUESTIONS}
    withdrawn_texts = FIRST_WAVE.loc[[3, 4], QUESTIONS].to_numpy().ravel().tolist()
    long_text = FIRST_WAVE["Q1"][15]
    short_text = FIRST_WAVE["Q2"][16]
    wave_texts = [*withdrawn_texts, long_text, short_text]
    anonymous_texts = [*ANONYMOUS.loc[0], *ANONYMOUS.loc[1], ANONYMOUS["Q1"][2]]
    answers = FIRST_WAVE[["participant", "wave", "age", *QUESTIONS]]
    new_text = LONG_TEXTS[60]

    def make_route(text: str, **columns: str) -> tuple[pd.DataFrame, dict[str, Any], list[str]]:
        return pd.DataFrame([columns | {"text": text}]), {}, [text]

    return {
        "same_file": (answers, all_questions, wave_texts),
        "second_wave": (
            SECOND_WAVE[answers.columns],
            all_questions | {"keep_both": True},
            SECOND_WAVE.loc[[3, 4], QUESTIONS].to_numpy().ravel().tolist(),
        ),
        "file_without_ids": (answers.drop(columns="participant"), all_questions, wave_texts),
        "short_answer_in_other_column": (answers, {"text_column": "Q1"}, wave_texts),
        "long_answer_in_other_column": (answers, {"text_column": "Q2"}, wave_texts),
        "anonymous_file": (ANONYMOUS[::-1], all_questions, anonymous_texts),
        "author_in_upper_case": make_route(new_text, id="later-1", participant="P03"),
        "author_by_email": make_route(new_text, id="later-2", participant=WITHDRAWN_EMAIL),
        "document_id_of_withdrawn_author": make_route(new_text, id="p03:Q1"),
        "text_of_withdrawn_author": make_route(FIRST_WAVE["Q1"][3].upper()),
        "text_of_anonymous_row": make_route(ANONYMOUS["Q1"][1], id="later-3"),
        "deleted_text_without_id": make_route(long_text),
        "deleted_text_by_its_author": make_route(long_text, id="later-4", participant="p15"),
        "deleted_text_by_its_id": make_route(long_text, id="p15:Q1", participant="p99"),
        "deleted_anonymous_text": make_route(ANONYMOUS["Q1"][2], id="later-5"),
    }


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` as JSON objects."""
    return json.loads(table.to_json(orient="records", double_precision=8))


def copy_study(study: Study, name: str) -> Study:
    """Return a copy of `study`, which may be changed."""
    return Study(shutil.copy(study.path, study.path.with_name(f"{name}.duckdb")))


def record_routes(study: Study) -> dict[str, Any]:
    """Ingest each route's table into a copy of `study`, and record how many texts were left out."""
    routes = {}
    for name, (table, options, barred_texts) in list_return_routes().items():
        counts = copy_study(study, name).ingest(table, **options).iloc[0]
        routes[name] = {
            "table": to_records(table),
            "options": options,
            "barred_texts": barred_texts,
            "counts": {count_name: int(counts[count_name]) for count_name in ("new", "left_out")},
        }
    return routes


def record_predictions(study: Study) -> dict[str, Any]:
    """Record scores of new texts, and of texts that only the training record ties to a fold."""
    trained_texts = FIRST_WAVE["Q1"][:6].tolist()
    tables = {
        "new_texts": pd.DataFrame({"text": NEW_TEXTS}),
        "training_texts": pd.DataFrame({"text": [text.upper() for text in trained_texts]}),
        "training_passages": pd.DataFrame({"text": [f"Well then. {text}" for text in trained_texts]}),
        "training_authors": pd.DataFrame({"participant": ["p00", "P01", "p03", STORED_EMAIL], "text": NEW_TEXTS[0]}),
    }
    return {
        name: {"table": to_records(table), "rows": to_records(study.predict(table)[["trait", "score", "label"]])}
        for name, table in tables.items()
    }


def record_new_documents(study: Study) -> dict[str, Any]:
    """Add documents to a copy of `study`, and record their authors and feature values."""
    table = pd.DataFrame({"id": ["new-1", "new-2", "new-3"], "participant": [STORED_EMAIL, "p00", "p50"]})
    table["text"] = NEW_TEXTS
    study = copy_study(study, "new_documents")
    study.ingest(table, precision="fp32")
    return {
        "table": to_records(table),
        "authors": to_records(
            study.sql("select doc_id, author_id from documents where doc_id like 'new-%' order by 1")
        ),
        "features": to_records(study.sql("from features where doc_id like 'new-%' order by doc_id, source, name")),
    }


def main() -> None:
    """Write both files beside this script."""
    with tempfile.TemporaryDirectory() as directory:
        study = build_store(Path(directory))
        (OUTPUT_DIRECTORY / "study.duckdb.gz").write_bytes(gzip.compress(study.path.read_bytes(), mtime=0))
        author_scores = copy_study(study, "stored").predict(stored=True, by_author=True)
        expected = {
            "predictions": record_predictions(study),
            "author_scores": to_records(author_scores[["author_id", "trait", "score"]]),
            "measure": {"texts": NEW_TEXTS, "scores": study.measure("worry", NEW_TEXTS)["score"].round(8).tolist()},
            "new_documents": record_new_documents(study),
            "routes": record_routes(study),
        }
    (OUTPUT_DIRECTORY / "study.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
