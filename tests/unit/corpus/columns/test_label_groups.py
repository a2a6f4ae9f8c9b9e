"""A label that is constant within a repeating column, as evidence that the column names the authors."""

import random

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import make_rows, read_sources

ROW_COUNT = 150


def draw_numbers(high, seed=0):
    rng = random.Random(seed)
    return [rng.randint(1, high) for _ in range(ROW_COUNT)]


@pytest.mark.parametrize("column", ["ppt", "sub", "child", "blog", "session"])
@pytest.mark.parametrize("scale", [["y", "n"], [1, 2, 3, 4, 5], [number / 7 for number in range(500)]], ids=len)
def test_has_constant_label_finds_writers_under_any_name(column, scale):
    writers = draw_numbers(30)
    labels = [random.Random(writer).choice(scale) for writer in writers]
    with pytest.raises(InputError, match=f'author_column="{column}"'):
        read_sources(make_rows(ROW_COUNT, **{column: writers}, openness=labels))


def test_has_constant_label_tolerates_missing_and_mistyped_labels():
    writers = draw_numbers(30)
    labels = ["", "NA", 9, *(random.Random(writer).randint(1, 7) for writer in writers[3:])]
    with pytest.raises(InputError, match='author_column="ppt"'):
        read_sources(make_rows(ROW_COUNT, ppt=writers, openness=labels))


def test_has_constant_label_finds_patients_numbered_before_controls():
    writers = sorted(draw_numbers(30))
    with pytest.raises(InputError, match='author_column="ppt"'):
        read_sources(make_rows(ROW_COUNT, ppt=writers, openness=[int(writer > 15) for writer in writers]))


@pytest.mark.parametrize(
    "derive_label",
    [lambda total: int(total >= 10), lambda total: total // 5, lambda total: (28 - total) / 9],
    ids=["cutoff", "bands", "rescaled"],
)
def test_has_constant_label_ignores_score_that_the_label_derives_from(derive_label):
    totals = draw_numbers(27)
    corpus = read_sources(make_rows(ROW_COUNT, phq=totals, openness=list(map(derive_label, totals))))
    assert corpus.documents["author_id"].is_unique


def test_has_constant_label_ignores_unrelated_covariate_beside_rare_label():
    labels = [1] + [0] * (ROW_COUNT - 1)
    assert read_sources(make_rows(ROW_COUNT, years=draw_numbers(40), openness=labels)).documents["author_id"].is_unique
