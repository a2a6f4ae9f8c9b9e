"""Select the reader for a source by its type and file suffix."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.column_names import normalize_name
from hyperpersona_dgl.readers.compression import COMPRESSION_SUFFIXES
from hyperpersona_dgl.readers.dataframe import read_dataframe, read_text_list
from hyperpersona_dgl.readers.delimited import read_delimited
from hyperpersona_dgl.readers.dialect import detect_dialect
from hyperpersona_dgl.readers.document_files import (
    DOCUMENT_SUFFIXES,
    PLAIN_TEXT_SUFFIXES,
    read_directory,
    read_document_file,
)
from hyperpersona_dgl.readers.excel import WORKBOOK_READERS
from hyperpersona_dgl.readers.extra_headers import drop_extra_headers
from hyperpersona_dgl.readers.header import HeaderHint
from hyperpersona_dgl.readers.json_records import JSON_SUFFIXES, read_json
from hyperpersona_dgl.readers.limits import check_limit
from hyperpersona_dgl.readers.parquet import PARQUET_SUFFIXES, read_parquet
from hyperpersona_dgl.readers.r_data import R_SUFFIXES, R_WORKSPACE_SUFFIXES, read_r_data
from hyperpersona_dgl.readers.read_errors import translate_read_errors
from hyperpersona_dgl.readers.stat_packages import PYREADSTAT_FUNCTIONS, read_stat_package_file
from hyperpersona_dgl.readers.survey_rows import drop_survey_previews
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.readers.text_file import TextFile
from hyperpersona_dgl.utils.messages import format_option

# Formats that have no reader. A file with any other unlisted suffix is read as delimited text.
_UNSUPPORTED_SUFFIXES = (".ods", ".numbers", ".doc", ".odt", ".rtf", ".pdf", ".zip", ".pkl", ".html", ".xml")
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")


def load_source(source: Source, options: ReadOptions, expected_names: Iterable[str], allow_plain_text: bool) -> Table:
    """Read a source into a table, without extra header rows and survey previews.

    Parameters
    ----------
    source : path, DataFrame or sequence of str
        A file, a directory of documents, a table in memory or a list of texts.
    options : ReadOptions
        Supplies the encoding, the sheet, the text columns and the missing-value codes.
    expected_names : iterable of str
        Column names from the caller's options. They help to identify the header row.
    allow_plain_text : bool
        Whether a .txt or .md file may be one document. If False, it is always read as delimited text.

    Raises
    ------
    InputError
        If the source is unreadable or malformed, or exceeds a limit.
    """
    if isinstance(source, pd.DataFrame):
        table = read_dataframe(source, "the DataFrame")
    elif isinstance(source, str | os.PathLike):
        header_hint = HeaderHint({normalize_name(name) for name in expected_names} - {""}, options.no_header)
        table = _read_path(Path(source), options, header_hint, allow_plain_text and not options.no_header)
    else:
        table = read_text_list(source)
    if options.no_header and not all(map(str.isdigit, table.columns)):
        raise OptionError(f"{table.name} names its own columns, so {format_option('no_header', True)} does not apply.")
    if table.position_unit != "file" and not options.no_header:
        drop_extra_headers(table, options.missing)
        drop_survey_previews(table)
    return table


def read_table(
    source: Source,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    columns: Iterable[str] = (),
    no_header: bool = False,
) -> pd.DataFrame:
    """Read an auxiliary table, such as a dictionary or a file of folds, into a DataFrame.

    Parameters
    ----------
    source : path or DataFrame
        The table, in any supported format.
    encoding, sheet : str, optional
        The file's encoding, and the sheet of a workbook.
    columns : iterable of str
        Required columns. They match in any letter case, and the result spells them as given here.
    no_header : bool, default=False
        Whether the first row is data.

    Returns
    -------
    DataFrame
        Every column, as stripped strings, indexed by line or row number.
    """
    required_names = list(columns)
    options = ReadOptions(encoding=encoding, sheet=sheet, no_header=no_header)
    table = load_source(source, options, required_names, allow_plain_text=False)
    output_names = {table.find_column(name): name for name in required_names}
    if None in output_names:
        raise InputError(
            f'{table.name} has no column "{output_names[None]}" (it needs {", ".join(required_names)}). '
            f"Its columns: {table.format_columns(table.columns)}."
        )
    cells = {output_names.get(column, column): table.get_stripped_cells(column) for column in table.columns}
    return pd.DataFrame(cells, index=pd.Index(table.positions, name=table.position_unit), dtype=object)


def has_sheets(source: Source) -> bool:
    """Return whether `source` is a file that can hold several tables: a workbook or an R workspace."""
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).suffix.lower() in (*WORKBOOK_READERS, *R_WORKSPACE_SUFFIXES)


def _read_path(path: Path, options: ReadOptions, header_hint: HeaderHint, allow_plain_text: bool) -> Table:
    """Read a directory or a regular file."""
    with translate_read_errors(path):
        path = path.expanduser()
        if path.is_dir():
            return read_directory(path, options.encoding)
        check_limit(path.stat().st_size, "bytes", str(path))
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save its contents to a file first.")
        if path.suffix.lower() in COMPRESSION_SUFFIXES:
            return _read_compressed_file(path, options, header_hint)
        return _read_file(path, options, header_hint, allow_plain_text)


def _read_file(path: Path, options: ReadOptions, header_hint: HeaderHint, allow_plain_text: bool) -> Table:
    """Read a file with the reader for its suffix."""
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"{path}: {suffix} files are not read. Give CSV, TSV, Excel, JSON, Parquet, SPSS, Stata, SAS or R data, "
            "or .txt, .docx, .vtt or .srt files, or a directory of those."
        )
    if suffix in WORKBOOK_READERS:
        return WORKBOOK_READERS[suffix](path, options.sheet, header_hint)
    if suffix in PARQUET_SUFFIXES:
        return read_parquet(path)
    if suffix in PYREADSTAT_FUNCTIONS:
        return read_stat_package_file(path, options.encoding)
    if suffix in R_SUFFIXES:
        return read_r_data(path, options.encoding, options.sheet)
    if suffix in DOCUMENT_SUFFIXES and suffix not in PLAIN_TEXT_SUFFIXES:
        return read_document_file(path, options.encoding)
    return _read_text_file(path, options, header_hint, allow_plain_text)


def _read_compressed_file(path: Path, options: ReadOptions, header_hint: HeaderHint) -> Table:
    """Read compressed JSON or delimited text, such as posts.csv.gz."""
    if _get_format_suffix(path) not in ("", *_DELIMITED_SUFFIXES, *JSON_SUFFIXES):
        raise InputError(f"{path}: only CSV, TSV and JSON are read compressed. Unpack it first.")
    return _read_text_file(path, options, header_hint, allow_plain_text=False)


def _get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, or the one before it if that denotes compression."""
    is_compressed = path.suffix.lower() in COMPRESSION_SUFFIXES
    return (path.with_suffix("") if is_compressed else path).suffix.lower()


def _read_text_file(path: Path, options: ReadOptions, header_hint: HeaderHint, allow_plain_text: bool) -> Table:
    """Read JSON, delimited text, or a plain-text file that is one document."""
    suffix = _get_format_suffix(path)
    file = TextFile(path, options.encoding)
    if suffix in JSON_SUFFIXES:
        table = read_json(file, set(map(normalize_name, options.text_column)))
    else:
        candidate = detect_dialect(file, header_hint)
        if allow_plain_text and suffix in PLAIN_TEXT_SUFFIXES and not candidate.is_clearly_tabular:
            return read_document_file(path, options.encoding)
        table = read_delimited(file, candidate, header_hint)
    if file.detected_encoding:
        table.add_note(f"read as {file.detected_encoding}; {format_option('encoding')} names another encoding.")
    return table
