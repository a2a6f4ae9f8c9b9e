"""The coding loop: sample, ingest the sheet, train, and estimate prevalences."""

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.docs import read_commands
from tests.support.factories import TINY_ENCODER
from tests.support.paths import SAMPLE_PATH

CODES = ["Colleagues", "Commute", "Management", "Pay", "Workload"]
TRUE_CODES = pd.read_csv(SAMPLE_PATH.with_name("example-work-codes.csv"), index_col="doc_id")["codes"]


def fill_sheet(sheet, codes=TRUE_CODES):
    return sheet.assign(codes=sheet["doc_id"].map(codes))


def test_coding_tutorial_gives_prevalences_and_codes(hp):
    for arguments in read_commands("docs/tutorial-coding.md"):
        if arguments[:2] == ["example", "work-sheet"]:
            filled_sheet = pd.read_csv(SAMPLE_PATH.with_name("example-work-sheet.csv"))
            pd.testing.assert_frame_equal(fill_sheet(pd.read_csv("to-code.csv")), filled_sheet)
        extra_arguments = {
            "ingest work.csv": ["--encoder", TINY_ENCODER, "--layers", "1-2"],
            "train --items": ["--epochs", "1"],
        }
        result = hp(*arguments, *extra_arguments.get(" ".join(arguments[:2]), []))
        if arguments[0] == "train":
            assert {"auc", "kappa", "recall"} <= set(result.stdout.split())

    prevalences = hp.read_rows("validate").query("metric == 'prevalence'")
    true_shares = TRUE_CODES.str.get_dummies(";")[CODES].mean().to_numpy()
    assert prevalences["trait"].tolist() == [f"codes_{code}" for code in CODES]
    assert prevalences["n"].tolist() == [100] * 5
    assert prevalences["value"].to_numpy() == pytest.approx(true_shares, abs=0.08)

    exported = pd.read_excel("coded.xlsx")
    predicted_shares = exported["codes"].str.get_dummies(";")[CODES].mean().to_numpy()
    assert predicted_shares == pytest.approx(exported.filter(like="_observed").mean().to_numpy(), abs=0.1)
    stored = hp.read_rows("predict", "--stored", "--trait", "codes")
    hp("export", "model", "-o", "codes.safetensors")
    new_text = ["predict", "My salary is far too low and the boss never listens to me.", "--trait", "codes"]
    from_file = hp.read_rows(*new_text, "--model-file", "codes.safetensors")
    assert from_file["label"].tolist() == hp.read_rows(*new_text)["label"].tolist()
    assert stored.query("label == 'high'")["score"].min() < 0.5
    assert len(hp.read_rows("explain", "w001", "--trait", "codes_Pay")) > 0


@pytest.fixture
def diary_study():
    """Return a store of 160 of the example's answers, two for each author."""
    answers = pd.read_csv(SAMPLE_PATH.with_name("example-work.csv"), nrows=160)
    study = Study()
    study.ingest(answers.assign(author=np.arange(160) // 2), author_column="author", encoder=TINY_ENCODER)
    return study


def test_uncertain_texts_are_trained_on_but_never_measured(diary_study, capsys):
    study = diary_study
    random_sheet = fill_sheet(study.sample(50, "random.xlsx"))
    random_sheet.loc[0, "codes"] = "Noise"
    study.ingest(labels=random_sheet, multi_label="codes")
    study.train(model="linear")
    assert "codes_Noise: a yes/no label needs at least 3" in capsys.readouterr().err

    uncertain_sheet = study.sample(30, "uncertain.csv", uncertain=True)
    assert not uncertain_sheet["doc_id"].isin(random_sheet["doc_id"]).any()
    study.ingest(labels=uncertain_sheet.assign(codes="Pay"), multi_label="codes")  # an extremely biased selection
    trained = study.train("codes_Pay", model="linear")
    evaluated = study.evaluate("codes_Pay", model="linear", folds=3, repeats=1)
    validated = study.validate(trait="codes_Pay").set_index("metric")
    assert study.sql("select max(config->>'units') as units from runs")["units"].item() == "80"
    assert {*trained["n"], *evaluated["n"], *validated["n"]} == {50}
    random_share = random_sheet["codes"].str.contains("Pay").mean()
    assert validated["value"]["prevalence"] == pytest.approx(random_share, abs=0.1)
    assert validated["value"]["kappa"] == pytest.approx(trained.query("metric == 'kappa'")["value"].iloc[0])
    report = study.report("report.html").read_text("utf-8")
    assert "decision thresholds were chosen within the training folds" in report
    assert "prediction-powered inference" in report


def test_sample_rejects_uncertain_without_model(hp, ingested):
    assert "needs a trained model" in hp.capture_error("sample", "-n", 5, "--uncertain", "-o", "sheet.csv")
    assert "No text is left" in hp.capture_error("sample", "-n", 5, "--trait", "N", "-o", "sheet.csv")


def test_train_keeps_class_with_one_author(ingested, capsys):
    sheet = ingested.sample(30, "sheet.csv", trait="theme")
    ingested.ingest(labels=sheet.assign(theme=["rare", *["work"] * 20, *["home"] * 9]), label="theme")
    metrics = ingested.train("theme", epochs=1)
    assert '1 authors labeled "rare"' in capsys.readouterr().err
    assert metrics["value"].notna().all()
    prevalences = ingested.validate(trait="theme").query("metric == 'prevalence'")
    assert sorted(prevalences["group"]) == ["home", "rare", "work"]
