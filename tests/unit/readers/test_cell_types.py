"""Cell types decide which column can hold the texts."""

import pytest

from hyperpersona_dgl.exceptions import HyperPersonaError
from tests.support.corpora import get_column, read_sources

NON_TEXT_CELLS = [[0, 0.83], ["2021-03-01", "2021-03-02"], ['{"a": "b c d e"}', '{"a": "f g h i"}']]


@pytest.mark.parametrize("cells", NON_TEXT_CELLS)
def test_classify_cell_excludes_column_without_words_from_detection(cells):
    with pytest.raises(HyperPersonaError, match=r"no column holds text|body holds records"):
        read_sources([["id", "body"], *enumerate(cells)])


@pytest.mark.parametrize("cells", NON_TEXT_CELLS)
def test_classify_cell_rejects_requested_column_without_words(cells):
    with pytest.raises(HyperPersonaError, match=r"body holds (bare numbers|dates or times|records), such as"):
        read_sources([["id", "body"], *enumerate(cells)], text_column="body")


def test_count_words_detects_text_without_spaces():
    texts = ["我今天修好了院子的门。", "火车晚点了，所以我看书。"]
    assert get_column(read_sources([["nr", "Q2"], *enumerate(texts)]), "text") == texts
