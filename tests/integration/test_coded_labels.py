"""Codes, composites, word norms and exported predictions, through a store."""

import pandas as pd
import pytest

from hyperpersona_dgl.exceptions import HyperPersonaError


def read_labels(study, condition="true"):
    table = study.sql(f"select doc_id, trait, value from labels where {condition}")
    return table.pivot(index="doc_id", columns="trait", values="value").sort_index()


def test_ingest_completes_codes_across_batches(ingested):
    doc_ids = sorted(ingested.sql("select doc_id from documents")["doc_id"])[:4]
    for codes in (["Work", "none", "", ""], ["", "", "home;work", "Home"]):
        sheet = pd.DataFrame({"doc_id": doc_ids, "codes": codes})
        ingested.ingest(labels=sheet, multi_label="codes", empty_codes="uncoded")
    labels = read_labels(ingested, "trait in (select trait from traits where label_group = 'codes')")
    assert labels.rename(columns=str.lower).to_dict("list") == {"codes_work": [1, 0, 1, 0], "codes_home": [0, 0, 1, 1]}


def test_ingest_keeps_alpha_of_larger_batch(ingested):
    doc_ids = sorted(ingested.sql("select doc_id from documents")["doc_id"])[:7]
    items = pd.DataFrame({"doc_id": doc_ids, "q1": [1, 2, 4, 5, 1, 2, 3], "q2": [5, 4, 2, 1, 3, 1, 1]})
    for batch in (items[:4], items[4:]):
        ingested.ingest(labels=batch, composite="calm=q1,-q2", item_scale="1-5")
    trait = ingested.sql("from traits where trait = 'calm'").iloc[0]
    assert list(trait["composite_items"]) == ["q1", "-q2"]
    assert trait["alpha"] == pytest.approx(1)
    with pytest.raises(HyperPersonaError, match="would mix the stored sums of q1, -q2"):
        ingested.ingest(labels=items[4:], composite="calm=q1,q2", item_scale="1-5")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_ingest_reads_only_added_columns_of_export(trained, suffix):
    expected = read_labels(trained)
    path = trained.export("predictions", output=f"scores.{suffix}")
    with pytest.raises(HyperPersonaError, match="N holds a model's predictions"):
        trained.ingest(labels=path, label="N=N")
    table = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}[suffix](path)
    trained.ingest(labels=table.assign(site="north"))
    assert read_labels(trained).equals(expected)
    assert set(trained.sql("select meta->>'site' as site from documents")["site"]) == {"north"}
    with pytest.raises(HyperPersonaError, match="equal a model's stored predictions"):
        trained.ingest(labels=table[["doc_id", *"OCEAN"]].round(5))


def test_correlate_uses_mean_of_matched_words(ingested):
    norms = pd.DataFrame({"word": ["i", "the", "and", "my"], "valence": [1, 5, 9, 3]})
    with pytest.raises(HyperPersonaError, match="aggregate="):
        ingested.correlate("N", dictionary=norms)
    scores = ingested.count(norms, aggregate="mean").set_index("doc_id")["valence"]
    expected = scores.fillna(scores.mean()).corr(read_labels(ingested)["N"])
    for options in ({"features": "dictionary"}, {"dictionary": norms, "aggregate": "mean"}):
        assert ingested.correlate("N", all=True, **options)["effect"].item() == pytest.approx(expected, abs=1e-5)
    assert sorted(ingested.count(norms, aggregate="mean", by_author=True)["valence"].dropna()) == sorted(
        scores.dropna()
    )
