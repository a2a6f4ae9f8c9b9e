"""`hp reencode`."""

import shutil
from itertools import islice
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from transformers import AutoTokenizer, BertConfig, BertModel

from hyperpersona_dgl import Study
from hyperpersona_dgl.encoder import pipeline
from tests.support.cli import InProcessCli
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.paths import DEFAULT_STORE_NAME
from tests.support.results import hash_store_views

USER_TABLES_SQL = """
create sequence visit_numbers;
create table consent (author_id varchar primary key, given date, doubled varchar as (author_id || author_id));
create table visits (id integer default nextval('visit_numbers'), author_id varchar references consent (author_id));
insert into consent values ('p1', '2024-05-01'), ('p2', null);
insert into visits (author_id) values ('p1'), ('p1');
create view widths as select len(vector) as width, vector from documents limit 1;
"""
READ_OPTIONS = {"text_column": ["Q1", "Q2"], "author_column": "person", "label": {"N": "neuroticism", "mood": "mood"}}
CALM_ITEMS = pd.DataFrame({"text": ["I am calm.", "I am upset."], "key": ["+", "-"]})
RESUME_ARGUMENTS = ("reencode", "--layers", 1, "--precision", "int8", "-o")


class InterruptionError(Exception):
    pass


def make_survey():
    return (
        make_synthetic_corpus(12)
        .rename(columns={"text": "Q1"})
        .assign(
            Q2=make_synthetic_corpus(12, 1)["text"],
            person=[f"p{index // 2}" for index in range(12)],
            age=range(12),
            mood=["sad", "calm", "glad"] * 4,
        )
    )


@pytest.fixture(scope="module")
def narrow_encoder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("narrow_encoder")
    config = BertConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=1, intermediate_size=32)
    BertModel(config).save_pretrained(directory)
    AutoTokenizer.from_pretrained(TINY_ENCODER).save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def survey_study(tmp_path_factory):
    """Return a store with a withdrawn author, a measure, and tables of the user's."""
    study = create_study(make_survey(), tmp_path_factory.mktemp("survey") / "source.duckdb", **READ_OPTIONS)
    study.delete(author="p5")
    study.measure("calm", items=CALM_ITEMS)
    with duckdb.connect(str(study.path)) as connection:
        connection.execute(USER_TABLES_SQL)
    return study


@pytest.fixture(scope="module")
def survey_copy(survey_study, narrow_encoder):
    path = survey_study.path.with_name("copy.duckdb")
    source_views = hash_store_views(survey_study.path)
    counts = InProcessCli().read_rows(
        "reencode", "--store", survey_study.path, "--encoder", narrow_encoder, "--precision", "fp32", "-o", path
    )
    assert counts.to_dict("records") == [{"documents": 20, "labels": 40}]
    assert hash_store_views(survey_study.path) == source_views
    return Study(path)


@pytest.mark.parametrize(
    "view",
    ["answers", "labels", "traits", "categories", "consent", "visits", "(select * exclude vector from documents)"],
)
def test_reencode_copies_table(survey_study, survey_copy, view):
    query = f"from {view} order by all"
    pd.testing.assert_frame_equal(survey_copy.sql(query), survey_study.sql(query))


def test_reencode_changes_vector_width(survey_copy):
    assert survey_copy.sql("select width from widths")["width"].tolist() == [32]
    assert len(survey_copy.sql("select vector from words limit 1")["vector"][0]) == 32


def test_reencode_matches_new_ingest(survey_copy, narrow_encoder):
    expected = Study()
    expected.ingest(make_survey()[:10], encoder=narrow_encoder, precision="fp32", **READ_OPTIONS)
    expected.measure("calm", items=CALM_ITEMS)
    for query in ("select doc_id, vector[1] from documents order by 1", "from features order by doc_id"):
        pd.testing.assert_frame_equal(survey_copy.sql(query), expected.sql(query), atol=1e-4)


def test_reencode_keeps_withdrawals_and_row_ids(survey_copy):
    study = Study(shutil.copy(survey_copy.path, DEFAULT_STORE_NAME))
    study.ingest(make_survey(), precision="fp32", **READ_OPTIONS)
    assert len(study.sql("from documents")) == 20


def test_reencode_omits_runs(trained):
    trained.reencode("copy.duckdb", context="sentence", levels="doc,sent")
    copy = Study("copy.duckdb")
    for view in ("runs", "folds", "all_predictions", "metrics", "words"):
        assert len(copy.sql(f"from {view}")) == 0
    summary = dict(copy.summary())
    assert summary["encoder"] == TINY_ENCODER
    assert summary["context"] == "sentence"


def test_reencode_resumes_only_unchanged_copy(hp, monkeypatch):
    study = create_study(make_synthetic_corpus(60, sentence_count=20))
    hp(*RESUME_ARGUMENTS, "expected.duckdb")
    encode_batches = pipeline.EncodingPipeline.encode_batches

    def fail_after_two_batches(*arguments):
        yield from islice(encode_batches(*arguments), 2)
        raise InterruptionError

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_MAX_BATCH_TOKENS", 1)
        patch.setattr(pipeline.EncodingPipeline, "encode_batches", fail_after_two_batches)
        with pytest.raises(InterruptionError):
            study.reencode("copy.duckdb", layers=1, precision="int8")
    with duckdb.connect("copy.duckdb", read_only=True) as connection:
        assert 0 < len(connection.sql("from labels")) == len(connection.sql("from documents")) < 60
    for arguments in (["info"], ["train"], ["report", "-o", "report.html"], ["sql", "from labels"], ["delete", "d0-0"]):
        assert "unfinished copy" in hp.capture_error(*arguments, "--store", "copy.duckdb")
    shutil.copy("copy.duckdb", "partial.duckdb")

    assert "other options" in hp.capture_error("reencode", "--layers", 2, "-o", "copy.duckdb")
    hp(*RESUME_ARGUMENTS, "copy.duckdb")
    assert hash_store_views("copy.duckdb") == hash_store_views("expected.duckdb")

    study.delete("d0-0")
    assert "has changed since" in hp.capture_error(*RESUME_ARGUMENTS, "partial.duckdb")


def test_reencode_never_overwrites(hp, ingested):
    Path("notes.txt").write_text("original")
    shutil.copy(ingested.path, "other.duckdb")
    for name in ("notes.txt", "other.duckdb", DEFAULT_STORE_NAME, "."):
        assert "never overwritten" in hp.capture_error("reencode", "--layers", 1, "-o", name)
    assert Path("notes.txt").read_text() == "original"
    assert not list(Path().glob("notes.txt.*"))


@pytest.mark.parametrize(("arguments", "message"), [((), "what is to change"), (("--layers", 3), "past the 2 layers")])
def test_reencode_rejects_invalid_options(hp, ingested, arguments, message):
    assert message in hp.capture_error("reencode", *arguments, "-o", "copy.duckdb")
    assert not Path("copy.duckdb").exists()
