from pathlib import Path

import pytest

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.features.items import read_items


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,key\nI am sad.,+\nI am glad.,plus\n", 'line 3: the key is "plus"'),
        ("text,key\n,\n", "no statements|no rows"),
        ("text,key\nI am sad.,+\nI am sad.,-\n", "line 3: the same statement has both keys"),
        ("text,key\n...,+\nI am glad.,-\n", "line 2: the statement has no words"),
        ("text,sign\nI am sad.,+\n", 'no column "key"'),
    ],
)
def test_read_items_error_names_line(content, message):
    Path("items.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_items("items.csv")


def test_read_items_accepts_spreadsheet_keys():
    Path("items.csv").write_text("Key;Text\n'+;Sad\n−;Glad\n;\n1;Low\n-1;Fine\n", encoding="utf-8")
    assert read_items("items.csv").signs.tolist() == [1, -1, 1, -1]


@pytest.mark.parametrize(("key", "sign"), [("+", 1), ("-", -1)])
def test_read_items_one_way_gets_background(key, sign):
    Path("items.csv").write_text(f"text,key\nI am sad.,{key}\nI am low.,{key}\n")
    items = read_items("items.csv")
    assert items.texts[: items.own_count] == ["I am sad.", "I am low."]
    assert items.signs.tolist() == [sign, sign] + [-sign] * 320
