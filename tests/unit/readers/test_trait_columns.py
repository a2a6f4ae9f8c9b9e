"""Big Five columns are recognized despite affixes and typos."""

import pytest

from tests.support.corpora import get_label_values, make_rows, read_sources


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("self_openess self_conscientousness self_stability", {"O": [1], "C": [2], "N": [-3]}),
        ("T1Extraversion T1Agreeableness", {"E": [1], "A": [2]}),
        ("b5.ext b5.agr b5.neu", {"E": [1], "A": [2], "N": [3]}),
        ("p_O p_C p_E p_A p_N", {"O": [1], "C": [2], "E": [3], "A": [4], "N": [5]}),
        ("extraversion_t1 emotional_stability_t1", {"E": [1], "N": [-2]}),
        ("selfopenness selfneuroticism", {"O": [1], "N": [2]}),
        ("neurotisism", {"N": [1]}),
        ("neuroticism z_neuroticism z_openness", {"N": [1], "O": [3]}),
        ("self_openness self_neuroticism peer_openness peer_neuroticism", {}),
        ("E1 A1 C1 N1 O1 E2 A2 C2 N2 O2", {}),
        ("consciousness emotional_instability job_stability introversion", {}),
    ],
)
def test_find_trait_column_groups_with_affix_or_typo(names, expected):
    columns = {name: [value] for value, name in enumerate(names.split(), 1)}
    assert get_label_values(read_sources(make_rows(1, **columns))) == expected
