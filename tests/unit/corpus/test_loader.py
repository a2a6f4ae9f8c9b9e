"""Reading whole files with `read_corpus`: labels, label files and survey exports."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from hyperpersona_dgl.exceptions import HyperPersonaError
from hyperpersona_dgl.utils.messages import use_flag_style
from tests.support.column_samples import ORDINARY_COLUMNS, PII_COLUMNS
from tests.support.corpora import SALT, get_column, get_label_values, get_metadata, has_note, make_rows, read_sources

POSTS = "id,user,text\n1,2,a\n2,2,b\n3,1,c\n"


def make_labeled_csv(label_column, *cells):
    return f"text;{label_column}\n" + "".join(f"words;{cell}\n" for cell in cells)


def get_labels_by_document(corpus):
    return corpus.labels.set_index("doc_id")["value"].dropna().to_dict()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("text,O,C,E,A,N\na,1,2,3,4,5\n", {}, {"O": [1], "C": [2], "E": [3], "A": [4], "N": [5]}),
        ("text,N,con,agree\na,30,1,yes\n", {}, {}),
        ("text,Extr,Agr,Emot\na,2,3,4\n", {}, {"E": [2], "A": [3], "N": [-4]}),
        (make_labeled_csv("BFI_Neuroticism_mean", "3,5", "4,125"), {}, {"N": [3.5, 4.125]}),
        (make_labeled_csv("Emotional Stability", 2.2, 7), {"scale": "1-7"}, {"N": [5.8, 1]}),
        (make_labeled_csv("emotional_stability", "y", "n"), {}, {"N": [0, 1]}),
        (make_labeled_csv("Emot", 2, 5), {"label": ("N=emot",)}, {"N": [-2, -5]}),
        (make_labeled_csv("q9", 2, 5), {"label": ("stability=q9",)}, {"N": [-2, -5]}),
        (make_labeled_csv("swls", 20, 31), {"label": ("wellbeing=SWLS",)}, {"wellbeing": [20, 31]}),
        ("text,sNEU,cNEU\na,3.5,y\n", {"label": ("n=sNEU",)}, {"N": [3.5]}),
        (make_labeled_csv("cNEU", 3, "-99.0", 4, "skip"), {"missing": ("-99", "Skip")}, {"N": [3, 4]}),
        (make_labeled_csv("cNEU", 40, 99, 70, 9), {}, {"N": [40, 99, 70, 9]}),
        (make_labeled_csv("cNEU", -1, 0.3, 1.5), {}, {"N": [-1, 0.3, 1.5]}),
        (make_labeled_csv("cNEU", 10, 99, 20), {"scale": "0-100"}, {"N": [10, 99, 20]}),
    ],
)
def test_read_corpus_parses_labels(content, options, expected):
    assert get_label_values(read_sources(content, **options)) == expected


@pytest.mark.parametrize(
    ("cells", "expected_note"),
    [
        (("y", "n", "", "y"), "N from cNEU: binary, 2 high and 1 low, n = 3"),
        ((1, 2), "continuous, 1 to 2, n = 2. If 1 and 2 stand for no and yes"),
    ],
)
def test_read_corpus_describes_labels(cells, expected_note):
    assert has_note(read_sources(make_labeled_csv("cNEU", *cells)), expected_note)


@pytest.mark.parametrize(
    ("content", "options", "expected_message"),
    [
        ('text,cNEU\n"a\nb",y\nc,maybe\n', {}, 'study0.csv, line 4: cNEU is "maybe"'),
        (make_labeled_csv("cNEU", 3, -99, 4), {}, "line 3.*--missing -99"),
        (make_labeled_csv("cNEU", 3, 999, 4), {}, "--missing 999"),
        (make_labeled_csv("cNEU", 0, 1, 9), {}, "--missing 9"),
        (make_labeled_csv("cNEU", "y", 3), {}, "line 3.*not both"),
        (make_labeled_csv("cNEU", "inf"), {}, "Labels are"),
        ('text,cNEU\na,"1,234"\nb,870\n', {}, "thousands or a fraction"),
        (make_labeled_csv("emotional stability", 2, 6), {"scale": "1-5"}, "outside --scale"),
        ("text\na\n", {"scale": "7-1"}, "from low to high"),
        ("text,sNEU,cNEU\na,3.5,y\n", {}, "--label N=cNEU"),
        ("text\na\n", {"label": ("N=nerves",)}, 'No column "nerves"'),
        ("essay,answer\na,b\n", {}, "essay, answer. Name it with --text-column"),
        ("id,age\na,3\n", {}, "--text-column"),
        ("id,text\n1,a\n1,b\n", {"id_column": "id"}, "line 2 and 3.*--author-column"),
    ],
)
def test_read_corpus_rejects_invalid_input(content, options, expected_message):
    with use_flag_style(), pytest.raises(HyperPersonaError, match=expected_message):
        read_sources(content, **options)


@pytest.fixture(params=['"{""ImportId"":""status""}",{},{},{},{},{},{}\n', ""], ids=["import ids", "no import ids"])
def qualtrics_csv(request):
    return (
        "Status,IPAddress,ResponseId,RecipientEmail,Q1,Q2,neuroticism\n"
        "Response Type,IP Address,Response ID,Recipient Email,Your day?,Your night?,Score\n"
        f"{request.param}"
        "Survey Preview,,R_0,,test,test,-99\n"
        "IP Address,192.0.2.1,R_1,a@example.org,Long,Short,3\n"
        "IP Address,192.0.2.2,R_2,b@example.org,,Quiet,4\n"
    )


def test_read_corpus_qualtrics_gives_a_labeled_document_per_answer(qualtrics_csv):
    corpus = read_sources(qualtrics_csv, text_column=("Q1", "q2"))
    assert corpus.documents[["doc_id", "author_id", "text"]].to_numpy().tolist() == [
        ["R_1:Q1", "R_1", "Long"],
        ["R_1:Q2", "R_1", "Short"],
        ["R_2:Q2", "R_2", "Quiet"],
    ]
    assert get_label_values(corpus) == {"N": [3, 3, 4]}
    assert has_note(corpus, "1 row of survey previews")


def test_read_corpus_qualtrics_drops_pii_columns(qualtrics_csv):
    corpus = read_sources(qualtrics_csv, text_column=("Q1", "q2"))
    assert get_metadata(corpus)[2] == {"Status": "IP Address", "question": "Q2"}
    assert has_note(corpus, "left out IPAddress, RecipientEmail")


def test_read_corpus_qualtrics_retains_pii_column_on_request(qualtrics_csv):
    corpus = read_sources(qualtrics_csv, text_column=("Q1",), keep_column=("ipaddress",))
    assert get_metadata(corpus)[0]["IPAddress"] == "192.0.2.1"


@pytest.mark.parametrize(
    ("label_file", "expected"),
    [
        ("doc_id,cNEU\n1,3\n2,4\n", {"1": 3, "2": 4}),
        ("participant cNEU\n1 3\n2 4\n", {"1": 4, "2": 4, "3": 3}),
        ("file,cNEU\n1.txt,3\n3.txt,\n", {"1": 3}),
        ("id,cNEU\n1,3\n2,4\n3,5\n", {"1": 3, "2": 4, "3": 5}),
    ],
)
class TestLabelFile:
    def test_read_corpus_joins_it_to_incoming_texts(self, label_file, expected):
        assert get_labels_by_document(read_sources(POSTS, labels=label_file)) == expected

    def test_read_corpus_joins_it_to_stored_texts(self, label_file, expected):
        corpus = read_sources(labels=label_file, stored=read_sources(POSTS).documents)
        assert corpus.documents.empty
        assert get_labels_by_document(corpus) == expected


def test_read_corpus_label_file_labels_every_answer_of_a_row():
    texts = "id,user,a,b\nr1,u,x,y\nr2,u,z,\n"
    corpus = read_sources(texts, labels="id,cNEU\nr1,3\nr2,4\nr3,5\n", text_column=("a", "b"))
    assert get_label_values(corpus) == {"N": [3, 3, 4]}
    assert has_note(corpus, "1 row (r3)")


@pytest.mark.parametrize(
    ("label_file", "expected_message"),
    [
        ("doc_id,cNEU\n001,3\n", '"001" and "1" differ in leading zeros'),
        ("doc_id,cNEU\n1,3\n1,4\n", "line 3.*another cNEU in line 2"),
        ("id,cNEU\n1,3\n2,4\n", "could be a document or an author"),
    ],
)
def test_read_corpus_rejects_ambiguous_label_file(label_file, expected_message):
    with pytest.raises(HyperPersonaError, match=expected_message):
        read_sources(POSTS, labels=label_file)


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(data=st.data(), person_count=st.integers(2, 12), wave_count=st.integers(1, 3), as_dataframe=st.booleans())
def test_read_corpus_random_export_gives_authors_and_no_pii(data, person_count, wave_count, as_dataframe):
    def draw_columns(columns, max_size):
        return data.draw(st.lists(st.sampled_from(sorted(columns)), unique=True, max_size=max_size))

    row_count = person_count * wave_count
    author_column = data.draw(st.sampled_from(["participant", "user_id", "study_id", "Respondent ID", "email"]))
    is_email = author_column == "email"
    ordinary_columns = draw_columns(ORDINARY_COLUMNS, max_size=5)
    pii_columns = draw_columns(PII_COLUMNS.keys() - {"Q2"}, max_size=0 if is_email else 3)
    if author_column == "study_id" and wave_count == 1:
        pii_columns = []  # a repeated contact would correctly merge its rows
    domain = "@example.org" if is_email else ""
    authors = [f"p{row_index // wave_count}{domain}" for row_index in range(row_count)]
    column_names = data.draw(st.permutations(ordinary_columns + pii_columns))
    columns = {name: (ORDINARY_COLUMNS | PII_COLUMNS)[name] for name in column_names}
    header, *rows = make_rows(
        row_count, **{author_column: authors}, **columns, started=["2021-03-01 10:00"], progress=[100]
    )
    empty_indices = data.draw(st.sets(st.integers(1, row_count - 1), max_size=row_count // 3))
    for row_index in empty_indices:
        rows[row_index][0] = data.draw(st.sampled_from(["", "[removed]", "#NAME?", "-99"]))
    question_row = [f"Frage zu Punkt {index}" for index in range(len(header))]
    extra_headers = [question_row, ['{"ImportId":"QID"}'] * len(header)]
    body = [*extra_headers[: data.draw(st.integers(0, 2))], *rows]

    corpus = read_sources(pd.DataFrame(body, columns=header) if as_dataframe else [header, *body], missing="-99")

    expected_indices = [index for index in range(row_count) if index not in empty_indices]
    author_ids = [make_pseudonym(author, SALT) for author in authors] if is_email else authors
    assert get_column(corpus, "text") == [rows[index][0] for index in expected_indices]
    assert get_column(corpus, "author_id") == [author_ids[index] for index in expected_indices]
    assert get_metadata(corpus)[0].keys() == {*ordinary_columns, "started", "progress"}
