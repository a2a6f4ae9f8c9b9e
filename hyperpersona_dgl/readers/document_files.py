"""Read files that each hold one document: plain text, Word and subtitles, alone or in a directory."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.captions import CAPTION_SUFFIXES, read_captions
from hyperpersona_dgl.readers.limits import MAX_BYTES_PER_CHARACTER, MAX_TEXT_LENGTH, check_limit, make_limit_error
from hyperpersona_dgl.readers.read_errors import translate_read_errors
from hyperpersona_dgl.readers.table import Table, build_table_from_columns
from hyperpersona_dgl.readers.text_file import TextFile
from hyperpersona_dgl.readers.word import read_docx
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option

PLAIN_TEXT_SUFFIXES = (".txt", ".text", ".md")
# In order of preference, for files in one directory that differ only in their suffix.
DOCUMENT_SUFFIXES = (*PLAIN_TEXT_SUFFIXES, ".cha", *CAPTION_SUFFIXES, ".docx")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_IGNORED_DIRECTORY_PREFIXES = (".", "__MACOSX")
_IGNORED_FILE_PREFIXES = (".", "~$")  # Word creates a ~$ lock file beside each open document


class _DirectoryListing(NamedTuple):
    """The files below a directory."""

    document_paths: list[Path]
    skipped_names: list[str]  # of files in other formats, and of symbolic links to directories


class _DocumentText(NamedTuple):
    """The content of one file."""

    text: str
    detected_encoding: str = ""  # as in `TextFile`


def read_document_file(path: Path, encoding: str | None) -> Table:
    """Read one file as a table with one row."""
    return _read_documents(str(path), [path], path.parent, encoding)


def read_directory(directory: Path, encoding: str | None) -> Table:
    """Read every document below `directory`, as a table with one row per file."""
    paths, skipped_names = _list_directory(directory)
    if not paths:
        hint = f" It holds {format_list(skipped_names)}; give a table by its own path." if skipped_names else ""
        if list_table_files(directory):
            hint += f" If each table holds the turns of a conversation, give {format_option('speaker')}."
        raise InputError(f"{directory} has no .txt, .md, .docx, .vtt, .srt or .cha files.{hint}")
    duplicates = _find_format_duplicates(paths)
    table = _read_documents(str(directory), [path for path in paths if path not in duplicates], directory, encoding)
    if duplicates:
        table.add_note(f"skipped {format_list(sorted(path.name for path in duplicates))}, read in another format.")
    if skipped_names:
        file_count = pluralize_count(len(skipped_names), "file")
        table.add_note(f"skipped {file_count} of other kinds ({format_list(skipped_names)}).")
    return table


def list_table_files(directory: Path) -> list[Path]:
    """Return the tables below `directory`, unless it has more documents than tables."""
    table_paths = _list_directory(directory, _TABLE_SUFFIXES).document_paths
    document_count = len(_list_directory(directory).document_paths)
    return table_paths if len(table_paths) > document_count else []


def _list_directory(directory: Path, suffixes: tuple[str, ...] = DOCUMENT_SUFFIXES) -> _DirectoryListing:
    """List the files below `directory` in sorted order, ignoring hidden ones. Those with `suffixes` are documents."""

    def raise_error(error: OSError) -> None:
        raise error

    listing = _DirectoryListing([], [])
    for parent, subdirectories, file_names in os.walk(directory, onerror=raise_error):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith(_IGNORED_DIRECTORY_PREFIXES))
        listing.skipped_names.extend(name for name in subdirectories if Path(parent, name).is_symlink())
        for name in sorted(file_names):
            if name.startswith(_IGNORED_FILE_PREFIXES):
                continue
            path = Path(parent, name)
            if path.suffix.lower() in suffixes and path.is_file():
                listing.document_paths.append(path)
            else:
                listing.skipped_names.append(name)
    return listing


def _find_format_duplicates(paths: list[Path]) -> set[Path]:
    """Return the subtitle and Word files that also exist in a preferred format.

    A recording's transcript often comes in two formats, and reading both would double its words.
    """
    # A later entry overwrites an earlier one, so the preferred format is sorted last.
    ranked_paths = sorted(paths, key=lambda path: DOCUMENT_SUFFIXES.index(path.suffix.lower()), reverse=True)
    preferred_paths = {path.with_suffix(""): path for path in ranked_paths}
    return {
        path
        for path in paths
        if path.suffix.lower() not in PLAIN_TEXT_SUFFIXES and preferred_paths[path.with_suffix("")] != path
    }


def _read_documents(source_name: str, paths: list[Path], root: Path, encoding: str | None) -> Table:
    """Read `paths`, which are below `root`, as a table with one row per file."""
    file_sizes = {path: path.stat().st_size for path in paths}
    _check_file_sizes(file_sizes, source_name)
    texts = []
    total_length = 0
    file_names_by_encoding = defaultdict(list)
    for path in paths:
        document = _read_document(path, encoding) if file_sizes[path] else _DocumentText("")
        texts.append(document.text)
        total_length += len(document.text)
        check_limit(total_length, "bytes when unpacked", source_name)
        if document.detected_encoding:
            file_names_by_encoding[document.detected_encoding].append(path.name)

    table = _build_document_table(source_name, [path.relative_to(root) for path in paths], texts)
    for code_page, file_names in file_names_by_encoding.items():
        table.add_note(
            f"read {format_list(file_names)} as {code_page}; {format_option('encoding')} names another encoding."
        )
    return table


def _check_file_sizes(file_sizes: dict[Path, int], source_name: str) -> None:
    """Raise a `LimitError` if one file, or all of them together, are too large to read."""
    max_size = MAX_BYTES_PER_CHARACTER * (MAX_TEXT_LENGTH + 1)  # one more character for a byte order mark
    for path, size in file_sizes.items():
        if size > max_size and path.suffix.lower() != ".docx":  # a Word file may hold images
            raise make_limit_error("characters in a text", str(path))
    check_limit(sum(file_sizes.values()), "bytes", source_name)


def _read_document(path: Path, encoding: str | None) -> _DocumentText:
    """Read the text of one nonempty file."""
    suffix = path.suffix.lower()
    with translate_read_errors(path):
        if suffix == ".docx":
            return _DocumentText(read_docx(path))
        file = TextFile(path, encoding)
        text = read_captions(file) if suffix in CAPTION_SUFFIXES else "".join(file)
        return _DocumentText(text, file.detected_encoding)


def _build_document_table(source_name: str, relative_paths: list[Path], texts: list[str]) -> Table:
    """Build a table with the columns doc_id and text, plus folder if any file is in a subdirectory.

    A document's id is its relative path, without the suffix unless that would make two ids equal.
    """
    positions = [path.as_posix() for path in relative_paths]
    doc_ids = [path.with_suffix("").as_posix() for path in relative_paths]
    if len(set(doc_ids)) < len(doc_ids):
        doc_ids = positions
    columns = {"doc_id": doc_ids, "text": texts}
    if any(len(path.parts) > 1 for path in relative_paths):
        columns["folder"] = ["/".join(path.parts[:-1]) for path in relative_paths]
    return build_table_from_columns(source_name, list(columns), list(columns.values()), positions, "file")
