"""Random sequences of ingests, redactions, deletions, copies and training runs, checked against a reference model.

A long run: HP_HISTORIES=200 HP_STEPS=25 pytest tests/integration/test_study_states.py --hypothesis-show-statistics
"""

import os
import random
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, event, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hyperpersona_dgl import HyperPersonaError, Study
from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from hyperpersona_dgl.storage.store import Store
from tests.support.near_duplicates import insert_word, make_random_texts

# The columns that distinguish rows in each layout. "wave files" has one file for each wave, and the others one in all.
ID_COLUMNS_BY_LAYOUT = {
    "ids": ["id", "participant"],
    "long": ["participant"],
    "wave files": ["participant"],
    "anonymous": [],
}
INTEGERS = st.integers(0, 10_000)
MARKER_PATTERN = re.compile(r"zq[0-9a-f]{12}")  # each text has its own marker, which is searched for in the files
STORED_ROWS_QUERY = """
select list(distinct author_id), list(distinct meta->>'age'), list(distinct meta->>'wave'), list(distinct value),
    list_sort(list([question, text]))
from answers join documents using (doc_id, author_id) left join labels using (doc_id)
group by row_id
"""
# Orphaned rows, duplicate ids, two spellings of one author, and pooled scores of texts that have since changed.
INCONSISTENT_IDS_QUERY = """
select doc_id
from (select doc_id from labels union all select doc_id from sentences union all select doc_id from all_predictions)
anti join documents using (doc_id)
union all
select doc_id from documents group by 1 having count(*) > 1
union all
select author_id from documents group by lower(author_id), author_id
qualify count(*) over (partition by lower(author_id)) > 1
union all
select author_id from author_predictions
anti join (select author_id, sum(n_words) as n_words from documents group by 1) using (author_id, n_words)
union all
select row_id from row_predictions
anti join (select row_id, sum(n_words) as n_words from answers join documents using (doc_id) group by 1)
using (row_id, n_words)
"""


@dataclass(eq=False)
class Response:
    """A row of the source file, and what the store is expected to hold of it."""

    index: int
    person: str
    wave: int
    age: int
    texts: dict  # by question
    label: int | None
    stored_texts: dict = field(default_factory=dict)
    stored_label: int | None = None
    deleted_answers: set = field(default_factory=set)  # of (question, text)
    near_duplicate: Response | None = None


class StoredRow(NamedTuple):
    author: str | None
    age: str
    wave: str
    label: float | None
    answers: list

    def get_sort_key(self):
        return self.answers, str((self.author, self.age, self.wave))


class StudyStateMachine(RuleBasedStateMachine):
    def __init__(self, empty_store_path):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp(dir="."))
        self.study = Study(shutil.copy(empty_store_path, self.directory))
        self.responses = []
        self.withdrawn_people = set()
        self.questions = ["Q3"]
        self.seen_traces = set()  # the markers and email addresses that have ever been stored
        self.training_answers = None  # the labeled answers of the latest run
        self.is_run_outdated = False

    def teardown(self):
        shutil.rmtree(self.directory)

    def generate_marker(self):
        return f"zq{self.rng.getrandbits(48):012x}"

    def generate_text(self):
        if self.has_short_answers:
            return self.generate_marker()
        return f"{make_random_texts(1, 24, self.rng.getrandbits(32))[0]} {self.generate_marker()}"

    def redact_text(self, text):
        return MARKER_PATTERN.sub(self.generate_marker(), text)

    def add_response(self, person=None, wave=1):
        index = len(self.responses)
        texts = {"Q3": self.generate_text(), "Q4": self.rng.choice(["none", "fine", "no idea"])}
        age = next((response.age for response in self.responses if response.person == person), self.rng.randint(20, 24))
        person = person or (f"p{index:03}@example.org" if self.has_emails else f"p{index}")
        self.responses.append(Response(index, person, wave, age, texts, self.rng.randint(1, 5)))

    def build_table(self, responses):
        """Return `responses` in random order. After the first ingest, the participants' letter case is random too."""
        convert_case = self.rng.choice([str.lower, str.upper]) if self.responses[0].stored_texts else str.lower
        records = [
            {
                "id": f"r{response.index}",
                "participant": convert_case(response.person),
                "wave": response.wave,
                "age": response.age,
                "mood": response.label,
                **response.texts,
            }
            for response in self.rng.sample(responses, len(responses))
        ]
        return pd.DataFrame(records)[[*ID_COLUMNS_BY_LAYOUT[self.layout], "wave", "age", "Q3", "Q4", "mood"]]

    def ingest_file(self, wave=1, questions=None, **options):
        """Ingest the whole file that holds `wave`, update the reference model, and check the counts."""
        responses = [response for response in self.responses if response.wave == wave or self.layout != "wave files"]
        questions = questions or self.questions
        if self.has_emails and self.rng.random() < 0.5:  # new people are then stored without a pseudonym
            options["keep_column"] = "participant"
        counts = self.study.ingest(self.build_table(responses), text_column=questions, label="mood", **options).iloc[0]
        expected_new_count = 0
        for response in responses:
            answers = [(question, response.texts[question]) for question in questions]
            accepted_texts = dict(answer for answer in answers if answer not in response.deleted_answers)
            if accepted_texts and response.person not in self.withdrawn_people:
                expected_new_count += len(accepted_texts.items() - response.stored_texts.items())
                response.stored_texts |= accepted_texts
                response.stored_label = response.label
        assert counts["new"] == expected_new_count
        assert counts["new"] + counts["already_stored"] + counts["left_out"] == len(responses) * len(questions)

    def list_stored_responses(self):
        return [response for response in self.responses if "Q3" in response.stored_texts]

    def select_response(self, index):
        responses = self.list_stored_responses()
        return responses[index % len(responses)]

    def find_doc_id(self, response, question):
        return self.study.sql(
            f"select doc_id from answers where question = '{question}' and row_id = (select row_id from answers "
            f"join documents using (doc_id) where text = '{response.stored_texts['Q3']}')"
        )["doc_id"].item()

    def collect_labeled_answers(self):
        return {
            (response.index, question, text, response.stored_label)
            for response in self.responses
            if response.stored_label is not None
            for question, text in response.stored_texts.items()
        }

    def normalize_author(self, author_id):
        if self.layout == "anonymous":
            return None
        return make_pseudonym(author_id, self.salt) if "@" in author_id else author_id.lower()

    def has_deletions(self):
        return bool(self.withdrawn_people) or any(response.deleted_answers for response in self.responses)

    @initialize(
        layout=st.sampled_from(list(ID_COLUMNS_BY_LAYOUT)),
        has_short_answers=st.booleans(),
        has_emails=st.booleans(),
        rng_seed=INTEGERS,
    )
    def start_study(self, layout, has_short_answers, has_emails, rng_seed):
        event(f"{layout}, {'short' if has_short_answers else 'long'} answers")
        self.has_emails = has_emails and layout != "anonymous"
        self.salt = Store(self.study.path).read_settings().salt
        self.layout = layout
        self.has_short_answers = has_short_answers
        self.rng = random.Random(rng_seed)
        for _ in range(30):
            self.add_response()
        self.ingest_file()

    @rule(count=st.integers(0, 3))
    def add_participants(self, count):
        for _ in range(count):
            self.add_response()
        self.ingest_file()

    @precondition(lambda self: self.layout != "anonymous")
    @rule(count=st.integers(1, 8), wave=st.integers(2, 3))
    def add_wave_responses(self, count, wave):
        people_in_wave = {response.person for response in self.responses if response.wave == wave}
        if len(people_in_wave) < 20:
            other_people = sorted({response.person for response in self.responses} - people_in_wave)
            for person in self.rng.sample(other_people, count):
                self.add_response(person, wave)
        self.ingest_file(wave, keep_both=self.layout == "wave files")

    @precondition(lambda self: self.layout != "anonymous" and not self.has_short_answers)
    @rule(index=INTEGERS)
    def add_near_duplicate(self, index):
        original = self.select_response(index)
        if original.near_duplicate:
            return
        event("near-duplicate")
        self.add_response()
        duplicate = self.responses[-1]
        duplicate.texts["Q3"] = insert_word(self.redact_text(original.stored_texts["Q3"]))
        original.near_duplicate, duplicate.near_duplicate = duplicate, original
        self.ingest_file()

    @rule()
    def reencode_study(self):
        event("reencode")
        source_directory = self.directory
        self.directory = Path(tempfile.mkdtemp(dir="."))
        self.study.reencode(self.directory / "copy.duckdb", layers=1)
        self.study = Study(self.directory / "copy.duckdb")
        shutil.rmtree(source_directory)
        self.training_answers = None
        self.is_run_outdated = False

    @rule(questions=st.sampled_from([["Q4"], ["Q3", "Q4"]]))
    def ingest_second_question(self, questions):
        self.questions = ["Q3", "Q4"]
        waves = sorted({response.wave for response in self.responses}) if self.layout == "wave files" else [1]
        for wave in waves:
            self.ingest_file(wave, questions)

    @rule(index=INTEGERS, edit=st.sampled_from(["redact", "extend", "rewrite"]), is_last_question=st.booleans())
    def replace_text(self, index, edit, is_last_question):
        event(edit)
        response = self.select_response(index)
        question = list(response.stored_texts)[-1 if is_last_question else 0]
        text = response.texts[question]
        if edit == "redact" and MARKER_PATTERN.search(text):
            response.texts[question] = self.redact_text(text)
        else:
            response.texts[question] = f"{text} indeed" if edit == "extend" else self.generate_text()
        with pytest.raises(HyperPersonaError, match="replace=True"):
            self.ingest_file(response.wave)
        self.check_store_equals_model()
        self.ingest_file(response.wave, replace=True)

    @rule(index=INTEGERS, label=st.none() | st.integers(1, 5), uses_label_file=st.booleans())
    def set_label(self, index, label, uses_label_file):
        response = self.select_response(index)
        response.label = label
        if uses_label_file and not (self.layout == "wave files" and response.wave == 1):
            doc_ids = [self.find_doc_id(response, question) for question in response.stored_texts]
            self.study.ingest(labels=pd.DataFrame({"doc_id": doc_ids, "mood": label}), label="mood")
            response.stored_label = label
        else:
            self.ingest_file(response.wave, ["Q3"])

    @precondition(lambda self: self.layout == "ids")
    @rule(index=INTEGERS, other_index=INTEGERS)
    def move_to_another_author(self, index, other_index):
        response = self.select_response(index)
        if not response.deleted_answers:
            response.person = self.select_response(other_index).person
            self.ingest_file()

    @precondition(lambda self: len(self.list_stored_responses()) > 24)
    @rule(index=INTEGERS, is_withdrawal=st.booleans())
    def delete_response(self, index, is_withdrawal):
        response = self.select_response(index)
        if is_withdrawal:
            self.withdraw_author(response)
        elif not response.near_duplicate:  # the rest of its row would count as withdrawn with its near-duplicate
            self.delete_last_answer(response)

    def withdraw_author(self, response):
        authors = self.study.sql(f"select author_id from documents where text = '{response.stored_texts['Q3']}'")
        event("withdrawal")
        self.study.delete(author=response.person if self.has_emails else authors["author_id"].item())
        if not self.has_short_answers:
            newcomer = pd.DataFrame({"participant": ["newcomer"], "Q3": [insert_word(response.stored_texts["Q3"])]})
            assert self.study.ingest(newcomer, text_column="Q3", dry_run=True)["left_out"].item() == 1
        self.withdrawn_people.add(response.person)
        for other_response in self.responses:
            if other_response.person == response.person:
                other_response.stored_texts = {}

    def delete_last_answer(self, response):
        question = list(response.stored_texts)[-1]
        self.study.delete(self.find_doc_id(response, question))
        response.deleted_answers.add((question, response.stored_texts.pop(question)))
        if self.layout == "anonymous" and not response.stored_texts:
            self.withdrawn_people.add(response.person)

    @precondition(lambda self: self.layout != "wave files" and self.has_deletions())
    @rule()
    def readmit_all(self):
        self.withdrawn_people.clear()
        for response in self.responses:
            response.deleted_answers -= {(question, response.texts[question]) for question in self.questions}
        self.ingest_file(readmit="all")

    @precondition(lambda self: self.training_answers is None or self.is_run_outdated)
    @rule()
    def train_model(self):
        self.run_id = self.study.train(model="linear").attrs["run_id"]
        self.training_answers = self.collect_labeled_answers()
        self.is_run_outdated = False
        folds = self.study.sql(
            f"select text, fold from folds join documents using (doc_id) where run_id = {self.run_id}"
        )
        folds_by_opening = folds[folds["text"].str.len() > 100].groupby(folds["text"].str[:40])["fold"]
        assert (folds_by_opening.nunique() == 1).all()

    @invariant()
    def check_files_hold_no_removed_data(self):
        stored_responses = [response for response in self.responses if response.stored_texts]
        stored_texts = " ".join(text for response in stored_responses for text in response.stored_texts.values())
        stored_traces = set(MARKER_PATTERN.findall(stored_texts))
        if self.has_emails:
            stored_traces.update(response.person for response in stored_responses)
        self.seen_traces |= stored_traces
        file_bytes = b"".join(path.read_bytes() for path in self.directory.rglob("*") if path.is_file()).lower()
        assert [trace for trace in self.seen_traces - stored_traces if trace.encode() in file_bytes] == []
        assert any(trace.encode() in file_bytes for trace in stored_traces)  # the search can succeed

    @invariant()
    def check_store_equals_model(self):
        with self.study.rows(STORED_ROWS_QUERY) as (_, rows):
            actual = [
                StoredRow(self.normalize_author(author_id), age, wave, label, answers)
                for (author_id,), (age,), (wave,), (label,), answers in rows
            ]
        expected = [
            StoredRow(
                self.normalize_author(response.person),
                str(response.age),
                str(response.wave),
                response.stored_label,
                sorted(map(list, response.stored_texts.items())),
            )
            for response in self.responses
            if response.stored_texts
        ]
        assert sorted(actual, key=StoredRow.get_sort_key) == sorted(expected, key=StoredRow.get_sort_key)

    @invariant()
    def check_no_orphaned_or_stale_rows(self):
        with self.study.rows(INCONSISTENT_IDS_QUERY) as (_, rows):
            assert list(rows) == []

    @invariant()
    def check_outdated_run_is_marked(self):
        if self.training_answers is not None and not self.training_answers <= self.collect_labeled_answers():
            self.is_run_outdated = True
        if self.is_run_outdated:
            assert "OUT OF DATE" in dict(self.study.summary())[f"run {self.run_id}"]


def test_store_equals_reference_model_after_random_commands(empty_store_path):
    run_settings = settings(
        max_examples=int(os.environ.get("HP_HISTORIES", "4")),
        stateful_step_count=int(os.environ.get("HP_STEPS", "8")),
        phases=[Phase.generate],  # shrinking would replay hundreds of sequences
        suppress_health_check=list(HealthCheck),
        deadline=None,
        database=None,
    )

    @seed(int(os.environ.get("HP_SEED", "0")))
    def create_state_machine():
        return StudyStateMachine(empty_store_path)

    run_state_machine_as_test(create_state_machine, settings=run_settings)
