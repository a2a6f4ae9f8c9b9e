"""Texts that are written as JSON, and columns whose cells are not texts."""

import json
import re

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import TEXTS, get_column, get_label_values, get_metadata, read_sources, write_file
from tests.support.exports import RATINGS, make_event_rows, make_item_rows, make_trial_rows


def make_text_rows(texts):
    return [["id", "text"], *([f"r{index}", text] for index, text in enumerate(texts))]


def get_suggested_query(rows, **options):
    with pytest.raises(InputError, match="query=") as error:
        read_sources(rows, **options)
    return json.loads(re.search(r'query=(".*"), and name', str(error.value))[1])


def test_decode_json_texts_decodes_column_of_strings():
    texts = ["I’d left the café.\nThen it rained.", *TEXTS]
    assert get_column(read_sources(make_text_rows(map(json.dumps, texts))), "text") == texts


def test_decode_json_texts_keeps_quotation_among_texts():
    texts = ['"Not again."', *TEXTS]
    assert get_column(read_sources(make_text_rows(texts)), "text") == texts


def test_decode_json_texts_joins_formatted_spans():
    records = [{"text": TEXTS[0]}, {"text": ["It was ", {"type": "italic", "text": "very"}, " cold."]}]
    assert get_column(read_sources(write_file(records, "chat.jsonl")), "text") == [TEXTS[0], "It was very cold."]


@pytest.mark.parametrize(
    ("cell", "description"),
    [("{}", "bare numbers"), ("2021-03-0{} 10:00", "dates or times"), ('["a", "b{}"]', "records")],
)
def test_validate_text_columns_rejects_many_cells_without_words(cell, description):
    with pytest.raises(InputError, match=f"text holds {description}.*query="):
        read_sources(make_text_rows([*TEXTS, *map(cell.format, range(1, 4))]))


def test_validate_text_columns_accepts_a_few_numbers_and_bracketed_words():
    texts = [*TEXTS, "42", "7", "[laughs] Not at all", "[1] is my answer"]
    assert get_column(read_sources(make_text_rows(texts)), "text") == texts


def test_validate_text_columns_rejects_one_rating_among_many_open_items():
    rows = [["participant", "item", "response"]]
    for person in range(12):
        rows += [[person, f"open_{index}", text] for index, text in enumerate(TEXTS)]
        rows.append([person, "age", 20 + person])
    with pytest.raises(InputError, match="Each row is an item, named in item"):
        read_sources(rows)


def test_suggested_query_reads_records_in_cells():
    query = get_suggested_query(make_trial_rows())
    corpus = read_sources(make_trial_rows(), query=query, label="mood")
    assert sorted(zip(get_column(corpus, "text"), get_label_values(corpus)["mood"], strict=True)) == sorted(
        zip(TEXTS, RATINGS, strict=True)
    )


def test_suggested_query_keeps_rows_that_each_have_a_whole_record():
    rows = [["wave", "response"], *([1, json.dumps({"day": text})] for text in TEXTS)]
    corpus = read_sources(rows, query=get_suggested_query(rows))
    assert get_column(corpus, "text") == TEXTS
    assert get_metadata(corpus)[0] == {"wave": "1"}


def test_suggested_query_reads_one_item_in_each_row():
    options = {"author_column": "Participant Private ID"}
    corpus = read_sources(make_event_rows(), query=get_suggested_query(make_event_rows(), **options), **options)
    assert sorted(get_column(corpus, "text")) == sorted(TEXTS)


def test_suggested_query_omits_names_that_a_shell_would_interpret():
    rows = make_item_rows()
    rows[0][2] = "$(item)"
    with pytest.raises(InputError, match=r"give query= \(the manual"):
        read_sources(rows, text_column="value")


def test_check_time_stamps_rejects_log_unless_read_as_written():
    log = "".join(f"2021-03-01 10:0{index} | {text}\n" for index, text in enumerate(TEXTS))
    path = write_file([{"text": log}], "log.jsonl")
    with pytest.raises(InputError, match=r'time stamps .* speaker="none"'):
        read_sources(path)
    assert get_column(read_sources(path, speaker="none"), "text") == [log]


def test_suggested_query_keeps_occasions_apart():
    query = get_suggested_query(make_item_rows(), text_column="value")
    assert sorted(get_column(read_sources(make_item_rows(), query=query), "text")) == sorted(TEXTS)


def test_validate_text_columns_rejects_one_record_among_key_presses():
    with pytest.raises(InputError, match="text holds records"):
        read_sources(make_text_rows([*"jkjkkjjkjk", json.dumps({"day": TEXTS[0]})]))


def test_validate_text_columns_sees_items_whose_period_matches_the_sample():
    rows = [["response"], *([cell] for index in range(150) for cell in (f"{TEXTS[0]} {index}", index))]
    with pytest.raises(InputError, match="bare numbers"):
        read_sources(rows)


def test_find_text_columns_does_not_take_stimuli_beside_records():
    rows = [["stimulus", "response"], *([text, json.dumps({"Q0": text.upper()})] for text in TEXTS)]
    with pytest.raises(InputError, match="more than one column could be the text"):
        read_sources(rows)
