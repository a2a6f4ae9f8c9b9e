"""The preview that a dry run prints."""

from hyperpersona_dgl.reporting.ingest_preview import format_preview
from hyperpersona_dgl.sync.plan import StoreSnapshot, plan_ingest
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy
from tests.support.column_samples import EMAILS
from tests.support.corpora import SALT, TEXTS, make_rows, read_sources


def get_preview_lines(*sources, **options):
    corpus = read_sources(*sources, **options)
    plan = plan_ingest(corpus, StoreSnapshot(SALT), ConflictPolicy())
    return [" ".join(line.split()) for line in format_preview(corpus.column_roles, plan).splitlines() if line]


def test_format_preview_shows_roles_and_first_document():
    rows = make_rows(id="abcdef", participant=["p1", "p2"], email=EMAILS, Q2=["joy", "fear"], age=[31, 44])
    assert get_preview_lines(rows, label="feeling=Q2")[:12] == [
        "Columns of study0.csv:",
        "text text",
        "id id",
        "participant author",
        "email left out, as it may identify people",
        "Q2 label feeling",
        "age covariate, stored in meta",
        "Document a:",
        "author p1",
        f"text {TEXTS[0]}",
        "labels feeling=joy",
        "meta age=31",
    ]


def test_format_preview_shows_roles_in_label_file():
    lines = get_preview_lines(make_rows(2, id="ab"), labels=[["id", "openness"], ["a", 1.5], ["b", 4]])
    assert lines[3:6] == ["Columns of scores.csv:", "id key of the join", "openness label O"]
    assert "labels O=1.5" in lines


def test_format_preview_shows_pseudonyms_and_no_address():
    preview = "\n".join(get_preview_lines(make_rows(email=EMAILS)))
    assert "author anon-" in preview
    assert "example.org" not in preview
