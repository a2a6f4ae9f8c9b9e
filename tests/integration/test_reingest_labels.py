"""Ingesting labels and covariates for texts that are already stored."""

import pytest

from hyperpersona_dgl import Study
from tests.support.surveys import assert_ingest_rejected, ingest_tables, make_survey, read_stored_answers, replace_cells

pytestmark = pytest.mark.usefixtures("empty_store")


def test_ingest_removes_label_for_missing_code_or_empty_cell_but_not_omitted_column(hp):
    table = make_survey()
    ingest_tables(table)
    assert ingest_tables(table, missing=5) == {"already_stored": 12, "relabelled": 2}
    assert read_stored_answers()["value"].count() == 10

    replace_cells(table, 0, neuroticism=None).to_csv("survey.csv", index=False)
    assert hp.read_rows("ingest", "survey.csv", "--dry-run")["relabelled"].item() == 3
    assert "Stored labels of N: 2 added, 1 withdrawn." in hp("ingest", "survey.csv").stderr

    ingest_tables(table.drop(columns="neuroticism"))
    assert read_stored_answers()["value"].isna().tolist() == [True] + [False] * 11


def test_ingest_joins_covariate_file_and_keeps_its_columns():
    ingest_tables(make_survey())
    assert ingest_tables(labels=make_survey(site="north")[["participant", "site"]][:5]) == {"updated": 5}
    ingest_tables(make_survey().drop(columns="age"))
    assert read_stored_answers()["meta"]["p00"] == {"age": "20", "site": "north"}


@pytest.mark.parametrize(
    ("stored_labels", "new_labels", "options"),
    [
        ({"neuroticism": ["y", "n"] * 2}, {"neuroticism": [1, 2, 4, 5]}, {}),
        ({"neuroticism": [1, 2, 4, 5]}, {"neuroticism": ["y", "n"] * 2}, {}),
        ({"neuroticism": [1, 2, 4, 5]}, {"neuroticism": [12, 48, 75, 100]}, {}),
        ({"neuroticism": [12, 48, 75, 100]}, {"neuroticism": [1, 2, 4, 5]}, {}),
        ({"neuroticism": [1, 2, 4, 5]}, {"neuroticism": ["calm", "tense", "mixed", "calm"]}, {"categorical": "N"}),
        ({"emotional_stability": [1, 2, 4, 5]}, {"emotional_stability": [2, 3, 6, 7]}, {"scale": "1-7"}),
    ],
)
def test_ingest_changes_kind_or_scale_only_if_all_labels_are_replaced(stored_labels, new_labels, options):
    texts = make_survey()[["participant", "text"]]
    ingest_tables(texts[:4].assign(**stored_labels))
    assert "would mix" in assert_ingest_rejected(texts[4:8].assign(**new_labels), **options)
    assert ingest_tables(texts[:4].assign(**new_labels), **options)["relabelled"] > 0


def test_ingest_extends_negated_trait_only_with_negated_labels():
    table = make_survey().rename(columns={"neuroticism": "emotional_stability"})
    ingest_tables(table[:6])
    assert "would mix" in assert_ingest_rejected(table[6:], scale="1-7")
    assert ingest_tables(table[6:]) == {"new": 6}


def test_ingest_keeps_class_codes():
    texts = make_survey()[["participant", "text"]]
    ingest_tables(texts[:6].assign(mood=["no", "yes", "unsure"] * 2), label="mood")
    ingest_tables(texts[6:8].assign(mood=["Yes", "No"]), label={"MOOD": "mood"})
    ingest_tables(texts[8:].assign(mood=["maybe", "Unsure"] * 2), label="mood")
    assert read_stored_answers("mood")["value"].tolist() == [0, 2, 1, 0, 2, 1, 2, 0, 3, 1, 3, 1]
    assert dict(Study().summary())["label mood"] == "n = 12; 3 no, 4 unsure, 3 yes, 2 maybe"
