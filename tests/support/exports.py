"""Small files in the layouts that experiment platforms export. Every text and person is fictional."""

import json

from tests.support.corpora import TEXTS

PEOPLE = [f"s{number}" for number in range(len(TEXTS))]
RATINGS = [3, 1, 5, 2, 4, 6]


def make_trial_rows():
    """Return one row for each trial, with the responses as JSON, as jsPsych writes them."""
    rows = [["rt", "stimulus", "response", "trial_type", "subject_id"]]
    for person, text, rating in zip(PEOPLE, TEXTS, RATINGS, strict=True):
        rows.append([800, "<p>Press a key when you are ready.</p>", "f", "html-keyboard-response", person])
        rows.append([9000, "", json.dumps({"day": text}), "survey-text", person])
        rows.append([2000, "", json.dumps({"mood": rating}), "survey-likert", person])
    return rows


def make_event_rows():
    """Return one row for each event of a questionnaire and a closing line, as Gorilla writes them."""
    rows = [["Event Index", "Participant Private ID", "Question Key", "Response"]]
    for number, (text, rating) in enumerate(zip(TEXTS, RATINGS, strict=True), start=4100):
        events = {"BEGIN QUESTIONNAIRE": "", "day": text, "calm": rating, "END QUESTIONNAIRE": 30_000 + number}
        rows += [[index, number, *event] for index, event in enumerate(events.items(), start=1)]
    return [*rows, ["END OF FILE"]]


def make_item_rows():
    """Return one row for each participant, wave and item."""
    rows = [["participant", "wave", "item", "value"]]
    for index, (text, rating) in enumerate(zip(TEXTS, RATINGS, strict=True)):
        person, wave = divmod(index, 2)
        rows += [[PEOPLE[person], wave + 1, "day", text], [PEOPLE[person], wave + 1, "stress", rating]]
    return rows
