"""The header is found below title rows."""

import pytest

from tests.support.corpora import TEXTS, get_column, read_sources


@pytest.mark.parametrize(
    "title", [["Notes", "", "autumn", "round 2"], ["Author", "The lab"], ["Exported", "2021-03-01"]]
)
def test_find_header_index_ignores_recognized_word_in_data(title):
    jobs = ["cook", "student", "writer", "nurse"]
    rows = [
        title,
        ["Nr", "Beruf", "Alter", "Ort", "Notiz"],
        *([n, job, 30 + n, "Ulm", TEXTS[n]] for n, job in enumerate(jobs)),
    ]
    assert get_column(read_sources(rows), "text") == TEXTS[:4]
