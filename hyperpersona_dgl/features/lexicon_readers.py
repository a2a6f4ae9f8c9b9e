"""Read a dictionary file with the parser for its format."""

import os
from pathlib import Path

from hyperpersona_dgl.exceptions import InputError, LimitError
from hyperpersona_dgl.features.lexicon import Dictionary
from hyperpersona_dgl.features.lexicon_builder import AggregateChoice, Entries, build_dictionary, make_unweighted_error
from hyperpersona_dgl.features.lexicon_dic import DicParser
from hyperpersona_dgl.features.lexicon_lines import has_term_header, name_columns, split_lines
from hyperpersona_dgl.features.lexicon_tables import find_term_column, parse_table
from hyperpersona_dgl.features.lexicon_trees import parse_wordstat, parse_yaml
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.readers.dispatch import read_table
from hyperpersona_dgl.readers.text_file import TextFile

_MAX_TEXT_BYTES = 50_000_000  # of a file that is not a table with a header; published ones are under 5 MB
_LINE_SUFFIXES = (".txt", ".csv", ".tsv", ".tab", ".lst", ".lex", "")
_SPREADSHEET_SUFFIXES = (".xlsx", ".xls")


def read_dictionary(source: Source, *, encoding: str | None = None, aggregate: AggregateChoice = "rate") -> Dictionary:
    """Read a LIWC, WordStat or YAML dictionary, a list of words, or a table with or without a header.

    Parameters
    ----------
    source : path or DataFrame
        The dictionary.
    encoding : str, optional
        The file's encoding. The default is to detect it.
    aggregate : {"rate", "mean", "auto"}, default="rate"
        Whether the sum of the weights is divided by all words or by the matches. "auto" lets the weights decide.

    Raises
    ------
    InputError
        If the file is missing, malformed or too large. The message names the line.
    OptionError
        If `aggregate` does not suit the weights, or is "auto" and they do not decide.
    """
    if not isinstance(source, str | os.PathLike):
        return build_dictionary("The dictionary", parse_table(read_table(source), "The dictionary", "score"), aggregate)
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no dictionary file {source}.")
    if path.suffix.lower() != ".dic":
        return build_dictionary(str(source), _read_entries(path, str(source), encoding), aggregate)
    if aggregate == "mean":
        raise make_unweighted_error(str(source))
    return DicParser(str(source)).parse(_open_text(path, encoding))


def _read_entries(path: Path, source_name: str, encoding: str | None) -> Entries:
    """Read a file in any format but .dic. A category that the file does not name is named after the file."""
    suffix = path.suffix.lower()
    if suffix in (".yml", ".yaml"):
        return parse_yaml("".join(_open_text(path, encoding)), source_name, path.stem)
    if suffix == ".cat":
        return parse_wordstat(_open_text(path, encoding), source_name)
    if suffix in _LINE_SUFFIXES and not has_term_header(TextFile(path, encoding)):
        table = name_columns(split_lines(_open_text(path, encoding), source_name), source_name)
        return parse_table(table, source_name, path.stem)
    table = read_table(path, encoding=encoding)
    if suffix in _SPREADSHEET_SUFFIXES and find_term_column(table.columns) is None:
        table = name_columns(read_table(path, no_header=True), source_name)
    return parse_table(table, source_name, path.stem, is_dicx=suffix == ".dicx")


def _open_text(path: Path, encoding: str | None) -> TextFile:
    byte_count = path.stat().st_size
    if byte_count > _MAX_TEXT_BYTES:
        raise LimitError(f"{path} has {byte_count:,} bytes, and the limit is {_MAX_TEXT_BYTES:,}.")
    return TextFile(path, encoding)
