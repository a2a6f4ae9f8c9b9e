"""Each quoting convention is read, and a stray quote loses no rows."""

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import get_column, read_sources


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('id,text\n1,"A \\"fine\\" day, in C:\\new"\n2,"Two\nlines"\n', ['A "fine" day, in C:\\new', "Two\nlines"]),
        ('id\ttext\n1\t"\\"Hi\\" \\\\"\n2\t"ok"\n', ['"Hi" \\', "ok"]),
        ('id,text\n1,"Ends in \\"\n2,ok\n', ["Ends in \\", "ok"]),
        ('id,text\n1,"My list:\n2, eggs\n3, milk"\n2,ok\n', ["My list:\n2, eggs\n3, milk", "ok"]),
        ('id,text\np1,"Dear diary,\nwell,that was odd"\n', ["Dear diary,\nwell,that was odd"]),
    ],
)
def test_parse_rows_reads_escapes_and_multiline_cells(content, texts):
    assert get_column(read_sources(content), "text") == texts


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nOne, two\nThree, four\n", ["One, two", "Three, four"]),
        ('id\ttext\n1\t"Hi," I said\n2\tok\n', ['"Hi," I said', "ok"]),
        ('id\ttext\n1\t"open\n2\tmiddle\n3\tclosed"\n', ['"open', "middle", 'closed"']),
        ('id, text\n1, "a, b"\n', ["a, b"]),
        ("id,text,group\n1,a\n2,b,x\n", ["a", "b"]),
    ],
)
def test_parse_rows_reads_loose_quoting(content, texts):
    assert get_column(read_sources(content), "text") == texts


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,ok\n2,"Never was all\n3,a walk\n4,he said fine"\n5,ok\n',
        'id;text;cNEU\n1;ok;y\n2;"Never was all;n\n3;a walk, then bed;y\n4;he said fine";n\n',
        'text,age\nok,20\n"Never was all,30\na walk,41\nhe said fine",52\n',
        'who,text\nann,ok\nbo,"Never, ever\ncy,a walk, then bed\ndi,he said, fine"\n',
    ],
)
def test_check_unclosed_quote_rejects_merged_rows(content):
    with pytest.raises(InputError, match=r"line 3: .* include the next 2 rows"):
        read_sources(content)
