"""The `correlate` command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

from tests.support.factories import create_study, make_synthetic_corpus
from tests.support.regression import compute_reference_correlation
from tests.support.svg import read_svg_labels


@pytest.fixture(scope="module")
def survey():
    """Return a table in which "gloomy" follows the label, "pension" follows age, and one outlier repeats "zebra"."""
    rng = np.random.default_rng(0)
    table = make_synthetic_corpus(160, sentence_count=8).drop(columns="neuroticism")
    age = rng.integers(18, 80, 160)
    mood = (age / 15 + rng.normal(size=160)).round(2)
    mood[0] = 8
    counts_by_word = {
        "Gloomy": rng.poisson(np.exp((mood - age / 15).clip(-2, 2))),
        "Pension": rng.binomial(3, (age - 18) / 62),
        "Zebra": [40, *[1] * 9, *[0] * 150],
    }
    for word, counts in counts_by_word.items():
        table["text"] += [f" {word} day." * count for count in counts]
    return table.assign(mood=mood, age=age, arm=np.where(counts_by_word["Gloomy"] > 0, "Treated", "control"))


@pytest.fixture(scope="module")
def study(survey, tmp_path_factory):
    return create_study(
        survey, tmp_path_factory.mktemp("survey") / "store.duckdb", label="mood=mood", levels="doc,sent"
    )


@pytest.fixture(scope="module")
def age_controlled(study):
    return study.correlate("mood", control="age", all=True).set_index("feature")


@pytest.fixture(scope="module")
def wave_study(tmp_path_factory):
    table = make_synthetic_corpus(120, sentence_count=2, with_signal=True)
    table = table.assign(author=np.arange(120) // 3, wave=np.arange(120) % 3)
    return create_study(table, tmp_path_factory.mktemp("waves") / "store.duckdb", levels="doc,sent")


def test_correlate_dictionary_matches_statsmodels(hp, study, survey):
    Path("mine.dic").write_text("%\n1\tdark\n2\tmoney\n%\ngloom*\t1\npension\t2\n")
    percentages = study.count("mine.dic")
    rows = hp.read_rows("correlate", "--store", study.path, "--features", "dictionary", "--control", "arm", "--all")
    assert list(rows.columns) == [
        "trait",
        "feature",
        "effect",
        "low",
        "high",
        "p",
        "q",
        "n_authors",
        "n",
        "level",
        "controls",
    ]
    controls = sm.add_constant(1.0 * (survey["arm"] == "Treated").to_numpy())
    for row in rows.itertuples():
        expected = compute_reference_correlation(percentages[row.feature], survey["mood"], controls)
        np.testing.assert_allclose([row.effect, row.p], expected, atol=1e-9)
        assert row.n_authors == (percentages[row.feature] > 0).sum()
        assert (row.n, row.level, row.controls) == (160, "between", "arm (2 groups)")
    np.testing.assert_allclose(rows["q"], multipletests(rows["p"], method="fdr_bh")[1])


def test_correlate_finds_planted_word(age_controlled):
    assert age_controlled["q"]["gloomy"] < 0.001
    assert age_controlled["low"]["gloomy"] > 0


def test_correlate_control_removes_confounded_word(study, age_controlled):
    assert "pension" in set(study.correlate()["feature"])
    assert age_controlled["q"]["pension"] > 0.05


def test_correlate_ignores_single_outlier(age_controlled):
    assert age_controlled["q"]["zebra"] > 0.2
    assert age_controlled["n_authors"]["zebra"] == 10


def test_correlate_min_authors_excludes_rare_word(study):
    assert "zebra" not in set(study.correlate(min_authors=11, all=True)["feature"])


def test_correlate_phrases_by_group(study):
    strongest = study.correlate(by="ARM", features="phrases").iloc[0]
    assert strongest["trait"] == "arm=Treated"
    assert strongest["feature"] == "gloomy day"
    assert strongest["effect"] > 0


def test_correlate_sentences_returns_matches_with_outcome(hp, study, survey):
    rows = hp.read_rows("correlate", "--store", study.path, "--trait", "mood", "--sentences", "Gloomy", "--all")
    assert set(rows["text"]) == {"Gloomy day."}
    assert len(rows) == survey["text"].str.count("Gloomy").sum()
    assert rows["mood"].tolist() == survey.set_index("id")["mood"][rows["doc_id"]].tolist()


def test_correlate_sentences_lists_distinct_authors_first(study):
    assert study.correlate(sentences="zebra")["author_id"][:10].is_unique


def test_correlate_clusters_rows_by_author(wave_study, capsys):
    rows = wave_study.correlate().set_index("feature")
    assert rows["n"]["panic"] == 120
    assert rows["n_authors"]["panic"] <= 40
    assert "120 rows by 40 authors, with errors clustered" in capsys.readouterr().err


@pytest.mark.parametrize(("level", "observation_count"), [("within", 120), ("between", 40), ("pooled", 120)])
def test_correlate_level_selects_observations(hp, wave_study, level, observation_count):
    rows = hp.read_rows("correlate", "--store", wave_study.path, "--level", level).set_index("feature")
    assert rows.loc["panic", ["level", "n"]].tolist() == [level, observation_count]


def test_correlate_by_wave_defaults_to_within(wave_study):
    assert set(wave_study.correlate(by="wave", all=True)["level"]) == {"within"}


def test_correlate_groups_tests_each_code(wave_study):
    rows = wave_study.correlate(by="wave", groups=True, control="N", all=True)
    assert set(rows["trait"]) == {"wave=0", "wave=1", "wave=2"}


def test_correlate_question_accepts_prefix():
    table = pd.DataFrame({"id": ["a", "b"], "morning": ["Tea first.", "No tea."], "evening": ["Tea again.", "Bed."]})
    study = create_study(table, text_column=["morning", "evening"], levels="doc,sent")
    assert study.correlate(sentences="tea", question="EVE")["text"].tolist() == ["Tea again."]


@pytest.mark.parametrize("kind", ["cloud", "ranked"])
def test_correlate_plot_writes_each_format(hp, study, kind):
    for name in ("a.svg", "a.pdf", "a.png"):
        hp("correlate", "--store", study.path, "--control", "age", "--plot", name, "--plot-kind", kind)
    assert "gloomy" in read_svg_labels("a.svg")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_correlate_plot_requires_force_to_overwrite(hp, study):
    Path("a.svg").write_text("<svg/>")
    assert "--force" in hp.capture_error("correlate", "--store", study.path, "--plot", "a.svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by height", 'no column "height"'),
        ("--trait mood --by age", "not both"),
        ("--trait mood --control mood", "both the outcome and a control"),
        ("--features topics", "hp topics"),
        ("--features measures", "hp measure"),
        ("--min-words 5000", "needs 10"),
        ("--level within", "varies within 0 authors"),
        ("--plot a.jpg", "must end in"),
        ("--dictionary none.dic", "no dictionary file"),
    ],
)
def test_correlate_rejects_invalid_options(hp, study, options, message):
    assert message in hp.capture_error("correlate", "--store", study.path, *options.split())
