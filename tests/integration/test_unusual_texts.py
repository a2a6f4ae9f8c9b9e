"""Scores of texts that differ from the training texts in length, style or language."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from hyperpersona_dgl.model.cross_fitted import NOTE_NO_WORDS, NOTE_OUT_OF_DOMAIN
from tests.support.factories import SIGNAL_SENTENCE, create_study

POSITIVE_WORDS = ["calm", "happy", "rested", "content", "fine"]
NEGATIVE_WORDS = ["sad", "tired", "empty", "numb", "hopeless"]
ENGLISH_FRAGMENTS = ["I", "me my", "hopeless " * 40, "happy", SIGNAL_SENTENCE]
text_fragments = st.one_of(st.text(max_size=12), st.sampled_from([*ENGLISH_FRAGMENTS, "."]))


def make_word_list(rng, negative_count):
    words = [rng.choice(NEGATIVE_WORDS if index < negative_count else POSITIVE_WORDS) for index in range(5)]
    return " ".join(rng.permutation(words))


@pytest.fixture(scope="module")
def word_list_study(tmp_path_factory):
    """Five-word texts with three runs. `phq` has a declared scale, and `free` has the same labels without one."""
    rng = np.random.default_rng(0)
    negative_counts = rng.integers(0, 6, 60)
    texts = [make_word_list(rng, count) for count in negative_counts]
    table = pd.DataFrame({"text": texts, "phq": 4 * negative_counts + 3, "free": 4.0 * negative_counts + 3})
    path = tmp_path_factory.mktemp("word_lists") / "store.duckdb"
    study = create_study(table, path, text_column="text", label={"phq": "phq", "free": "free"}, scale={"phq": "0-27"})
    for name in ("hyperpersona", "linear", "tfidf"):
        study.train(model=name, epochs=1)
    return study


@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(text_fragments, max_size=12))
@example(["hopeless " * 40])
@example(["happy"])
def test_predict_keeps_scores_within_scale(word_list_study, fragments):
    is_english = bool(fragments) and set(fragments) <= set(ENGLISH_FRAGMENTS)
    for run_id in (1, 2, 3):
        predictions = word_list_study.predict(" ".join(fragments), run=run_id).set_index("trait")
        scores = predictions["score"]
        if scores.isna().all():
            assert not is_english
            assert predictions["note"].isin([NOTE_NO_WORDS, NOTE_OUT_OF_DOMAIN]).all()
        else:
            assert 0 <= scores["phq"] <= 27
            assert 3 <= scores["free"] <= 23


def test_predict_ignores_low_variance_features(word_list_study):
    texts = [
        "calm happy rested content fine",
        "I am calm, my life is happy, I rested, I am content and fine",
        "sad tired empty numb hopeless",
    ]
    positive, first_person_positive, negative = word_list_study.predict(texts, trait="phq", run=1)["score"]
    assert positive < 8
    assert first_person_positive < 13
    assert negative > 18


@pytest.mark.parametrize("study_fixture", ["word_list_study", "trained"])
def test_predict_withholds_only_other_languages_and_numbers(request, study_fixture):
    english_texts = [
        "weary drained low listless",
        "omg look https://t.co/Xk29dLq0Zp @jd_92 #tbt www.example.com/a?b=1",
        "idk tbh im sooo tired rn",
        "On 12 May 2020 I paid 350 for 2 tickets.",
    ]
    other_texts = [
        "La situation est difficile et les informations sont importantes.",
        "今天我很累，不想工作，只想在家里休息。",
        "12.5 13.1 99 1024 7 3.14",
    ]
    predictions = request.getfixturevalue(study_fixture).predict(english_texts + other_texts)
    has_score = predictions.groupby("doc_id")["score"].count().astype(bool)
    assert has_score.tolist() == [True] * 4 + [False] * 3


def test_predict_withholds_english_for_german_model():
    training_texts = [
        "Heute war ich im Garten und habe die Rosen geschnitten.",
        "Der Zug hatte schon wieder eine halbe Stunde Verspätung.",
        "In der Schule haben wir über das Wetter gesprochen.",
        "Meine Schwester hat mich gestern Abend zweimal angerufen.",
        "Wir mussten sehr lange auf den Arzt warten.",
        "Am Sonntag lese ich gern ein dickes Buch.",
        "Seit dem Frühstück habe ich nichts mehr gegessen.",
        "Unser Nachbar streicht gerade seinen Zaun grün an.",
        "Das Konzert war viel lauter, als ich dachte.",
        "Leider ist mein Fahrrad vor dem Bahnhof gestohlen worden.",
        "Im Winter gehen die Kinder oft Schlittschuh laufen.",
        "Nach der Arbeit bin ich sofort eingeschlafen.",
    ]
    study = create_study(pd.DataFrame({"text": training_texts, "neuroticism": np.arange(12) % 2}), language="de")
    study.train(model="linear")
    texts = [
        "Morgen fahren wir mit den Kindern ans Meer, wenn es nicht regnet.",
        "Tomorrow we are going to the seaside with the children if it does not rain.",
    ]
    assert study.predict(texts)["score"].notna().tolist() == [True, False]
