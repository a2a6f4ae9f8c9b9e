"""Every format gives the same corpus, and a malformed file gives an error that locates the fault."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.cell_types import classify_cell
from hyperpersona_dgl.readers.dispatch import read_table
from tests.support.corpora import get_column, read_sources, write_file
from tests.support.reference_table import (
    STRING_FRAME,
    TYPED_FRAME,
    assert_matches_reference,
    encode_rows,
    get_labels_by_id,
)

DATA_DIRECTORY = Path(__file__).parents[4] / "shared" / "data"
FOLDS_FILE = "Folds\nDoc_ID;Fold\n007; 1\n"
WRITERS = {
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, startrow=2),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
}
TEXT_FRAGMENTS = [*",;|\"'\n\r\t \x01é’😀", "\r\n", "NA", "text", "id", "y", "007", "I worry a lot"]
TEXT_STRATEGY = st.lists(st.sampled_from(TEXT_FRAGMENTS) | st.text(max_size=4), min_size=1, max_size=8).map("".join)


@pytest.mark.parametrize("suffix", WRITERS)
def test_load_source_format_matches_reference(suffix):
    path = Path(f"study.{suffix}")
    WRITERS[suffix](TYPED_FRAME, path)
    assert_matches_reference(read_sources(path))


@pytest.mark.parametrize("suffix", WRITERS)
def test_load_source_format_does_not_affect_generated_ids(suffix):
    path = Path(f"study.{suffix}")
    WRITERS[suffix](TYPED_FRAME.drop(columns="id"), path)
    assert read_sources(path).documents.equals(read_sources(STRING_FRAME.drop(columns="id")).documents)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n1,ok\n2,one, two\n3,ok\n", "line 3: 3 cells where the header has 2"),
        ("a.csv", "id,text\n1,one, two\n2,three, four\n", "line 2: 3 cells"),
        ("a.csv", "id,text,cNEU\n1,broken\nline,y\n", "line 2: 2 cells"),
        ("a.csv", 'id,text\n1,"never closed\n2,ok\n', "line 2: a quoted cell"),
        ("a.csv", "p1,I went home early today,y\np2,I stayed out all night,n\n", "no header"),
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n", "no rows"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "a\\ud83d"}\n', "line 1, text: character 2 is U\\+D83D"),
        ("a.xlsx", "id,text\n1,a\n", "Cannot read .* as a .xlsx file"),
        ("a.parquet", "id,text\n1,a\n", "Cannot read"),
        ("a.sav", "id,text\n1,a\n", "Cannot read"),
        ("a.ods", "", "not read"),
    ],
)
def test_load_source_rejects_malformed_file(name, content, message):
    with pytest.raises(InputError, match=message):
        read_sources(write_file(content, name))


@pytest.mark.parametrize("suffix", ["docx", "dta", "sas7bdat", "xpt", "xls", "rds", "rda", "vtt", "srt"])
def test_load_source_names_damaged_file(suffix):
    with pytest.raises(InputError, match=f"study.{suffix}"):
        read_sources(write_file("id,text\n1,words\n", f"study.{suffix}"))


def test_load_source_rejects_absent_file():
    with pytest.raises(InputError, match="No such file"):
        read_sources(Path("absent.csv"))


def test_read_table_renames_required_columns():
    frame = read_table(write_file(FOLDS_FILE), columns=["doc_id", "fold"])
    assert frame.to_dict("index") == {3: {"doc_id": "007", "fold": "1"}}


def test_read_table_rejects_absent_column():
    with pytest.raises(InputError, match='no column "split"'):
        read_table(write_file(FOLDS_FILE), columns=["split"])


@pytest.mark.slow
@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(TEXT_STRATEGY.filter(str.strip), st.integers(10, 70) | st.none()), min_size=1, max_size=6),
    order=st.permutations(["id", "text", "openness"]),
    file_format=st.sampled_from([",", ";", "\t", "|", "jsonl", "parquet"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from([[], [["My study"], []]]),
)
def test_load_source_round_trips_random_table(tmp_path_factory, rows, order, file_format, encoding, title):
    # A text column of only numbers, dates or JSON is rejected, which test_cell_types.py checks.
    cell_types = {classify_cell(text) for text, _ in rows} - {""}
    assume(not cell_types or not cell_types <= {"number", "date", "json"})
    records = [
        {"id": f"{index:03}", "text": text, "openness": None if score is None else score / 10}
        for index, (text, score) in enumerate(rows)
    ]
    path = tmp_path_factory.getbasetemp() / f"round_trip.{file_format if file_format in WRITERS else 'csv'}"
    if file_format in WRITERS:
        WRITERS[file_format](pd.DataFrame(records)[order], path)
    else:
        cells = [[record[name] for name in order] for record in records]
        path.write_bytes(encode_rows([*title, order, *cells], encoding, delimiter=file_format))
    corpus = read_sources(path, encoding="utf-8" if encoding == "utf-8" else None)
    assert get_column(corpus, "doc_id") == [record["id"] for record in records]
    assert get_column(corpus, "text") == [record["text"] for record in records]
    expected_labels = {(record["id"], "O"): record["openness"] for record in records if record["openness"]}
    assert get_labels_by_id(corpus) == expected_labels


@pytest.mark.slow
@pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="needs the Essays data")
def test_load_source_reads_essays_corpus():
    corpus = read_sources(DATA_DIRECTORY / "essays.csv")
    assert len(corpus.documents) == 2467
    assert corpus.documents.doc_id.equals(corpus.documents.author_id)
    high_counts = dict(corpus.labels.groupby("trait").value.sum())
    assert high_counts == {"O": 1271, "C": 1253, "E": 1276, "A": 1310, "N": 1233}


@pytest.mark.slow
@pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="needs the YouTube data")
def test_load_source_reads_youtube_corpus():
    directory = DATA_DIRECTORY / "youtube"
    labels = get_labels_by_id(read_sources(directory / "transcripts", labels=directory / "scores.csv", scale="1-7"))
    assert len(labels) == 202 * 5
    assert [labels["VLOG1", trait] for trait in "OCEAN"] == [5.5, 3.6, 4.9, 3.7, 4.8]
