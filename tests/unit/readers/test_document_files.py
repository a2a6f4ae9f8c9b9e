"""Each text file is one document."""

from tests.support.corpora import has_note, read_sources, write_file
from tests.support.reference_table import get_documents


def test_read_directory_reads_nested_files_and_notes_skipped_ones(tmp_path):
    write_file("Déjà vu, it’s “here”…\r\n".encode("cp1252"), "007.txt")
    write_file("Hello 😀".encode("utf-16"), "ann/a.TXT")
    for name in ("empty.txt", ".hidden.txt", "notes.pdf"):
        write_file(b"", name)
    corpus = read_sources(tmp_path, author_column="folder")
    assert get_documents(corpus) == [
        ["007", "007", "Déjà vu, it’s “here”…\r\n", "{}"],
        ["ann/a", "ann", "Hello 😀", "{}"],
    ]
    for fragment in ("007.txt as Windows-1252", "notes.pdf", "1 row with no text (file empty.txt)"):
        assert has_note(corpus, fragment)


def test_read_document_file_keeps_prose_with_commas_whole():
    text = "Well, I woke up late.\nThen, as always, I ran.\n"
    assert get_documents(read_sources(write_file(text, "diary.txt"))) == [["diary", "diary", text, "{}"]]
