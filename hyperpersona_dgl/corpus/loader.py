"""Read a command's sources into a corpus."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.corpus.builder import CorpusBuilder
from hyperpersona_dgl.corpus.columns.covariates import iter_covariate_rows, select_covariates
from hyperpersona_dgl.corpus.columns.pseudonyms import AuthorIdResolver
from hyperpersona_dgl.corpus.documents import DocumentExtractor, ReadContext
from hyperpersona_dgl.corpus.labels.columns import (
    find_label_columns,
    match_label_columns,
    read_labels,
)
from hyperpersona_dgl.corpus.labels.join import join_labels
from hyperpersona_dgl.corpus.labels.option_parsing import list_requested_names, validate_label_names
from hyperpersona_dgl.corpus.labels.parsing import LabelColumn
from hyperpersona_dgl.corpus.labels.predictions import describe_predictions, find_export_columns
from hyperpersona_dgl.corpus.missing_values import parse_missing_code
from hyperpersona_dgl.corpus.types import Corpus, build_document_frame
from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.dispatch import has_sheets, load_source
from hyperpersona_dgl.readers.document_files import list_table_files
from hyperpersona_dgl.readers.header_check import check_header
from hyperpersona_dgl.readers.query import apply_query
from hyperpersona_dgl.readers.read_errors import translate_read_errors
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, quote_value
from hyperpersona_dgl.utils.messages import format_option


def read_corpus(
    sources: Sequence[Source],
    options: ReadOptions,
    *,
    stored_documents: pd.DataFrame | None = None,
    stored_traits: pd.DataFrame | None = None,
    for_scoring: bool = False,
    salt: str = "",
    author_resolver: AuthorIdResolver | None = None,
) -> Corpus:
    """Read and validate `sources` and the label file in `options`. Nothing is written.

    Parameters
    ----------
    sources : sequence
        Paths of files or directories, DataFrames, or lists of texts.
    options : ReadOptions
        How to read them.
    stored_documents : DataFrame, optional
        The store's doc_id and author_id, and optionally row_id and meta. If `sources` is empty, `options.labels` is
        joined to these documents.
    stored_traits : DataFrame, optional
        The store's traits, with the columns trait and label_group.
    for_scoring : bool, default=False
        Read no labels, and keep rows that have no text.
    salt : str, default=""
        The store's salt, for the pseudonyms of authors who are named by an email address or the like.
    author_resolver : AuthorIdResolver, optional
        A resolver to use in place of `salt`, from which the caller can then read the ids that pseudonyms replaced.

    Returns
    -------
    Corpus
        The documents, their labels, and notes on how they were read.

    Raises
    ------
    OptionError
        If options conflict, or name a column that no source has.
    InputError
        If a source is unreadable, malformed or ambiguous.

    Examples
    --------
    >>> read_corpus([["I slept well."]], ReadOptions()).documents["text"].tolist()
    ['I slept well.']
    """
    if for_scoring:
        options = replace(
            options, label=(), labels=None, categorical=(), scale=(), multi_label=(), composite=(), item_scale=()
        )
    _validate_options(sources, options)
    sources = _expand_turn_directories(sources, options)
    tables = _load_tables(sources, options)
    label_columns = [{} if for_scoring else find_label_columns(table, options) for table in tables]
    label_names = [(trait, label.column) for columns in label_columns for trait, label in columns.items()]
    validate_label_names(options, label_names)

    text_tables = tables[: len(sources)]
    stored_author_ids = () if stored_documents is None else stored_documents["author_id"].unique()
    author_resolver = author_resolver or AuthorIdResolver(salt, stored_author_ids)
    context = ReadContext(options, author_resolver, text_tables, for_scoring)
    builder = CorpusBuilder(drop_duplicates=for_scoring)
    for source_index, table in enumerate(text_tables):
        column_names = [column for label in label_columns[source_index].values() for column in label.source_columns]
        documents_by_row = DocumentExtractor(table, column_names, context).extract_documents(source_index)
        builder.add_table(table, documents_by_row, read_labels(table, label_columns[source_index]))
    if options.labels is not None:
        documents = build_document_frame(builder.documents.values()) if sources else stored_documents
        _join_label_file(builder, tables[-1], label_columns[-1], documents, context)

    stored_groups = {} if stored_traits is None else stored_traits.set_index("trait")["label_group"].dropna().to_dict()
    builder.expand_label_groups(stored_groups)
    corpus = builder.build(notes=[note for table in tables for note in table.notes])
    corpus.column_roles = {
        table.name: _describe_roles(table, labels) for table, labels in zip(tables, label_columns, strict=True)
    }
    if not corpus.traits and not for_scoring:
        example = format_option("label", "N=COLUMN")
        corpus.notes.append(f"No labels were found. To train on a column, name it, as in {example}.")
    return corpus


def _describe_roles(table: Table, label_columns: dict[str, LabelColumn]) -> dict[str, str]:
    """Return what each column of `table` is used for, once its documents or labels have been extracted."""
    for trait, label in label_columns.items():
        table.add_role(label.source_columns, f"label {trait}" if len(label.source_columns) == 1 else f"item of {trait}")
    return {column: ", ".join(table.column_roles.get(column, ["left out"])) for column in table.columns}


def _validate_options(sources: Sequence[Source], options: ReadOptions) -> None:
    if not sources and options.labels is None:
        raise OptionError(
            f"Give a file or a directory of texts, or {format_option('labels', 'FILE')} for stored texts."
        )
    if options.author_column and options.no_author_column:
        raise OptionError(
            f"Give {format_option('author_column')} or {format_option('no_author_column', True)}, not both."
        )


def _expand_turn_directories(sources: Sequence[Source], options: ReadOptions) -> Sequence[Source]:
    """If speakers are selected, replace each directory of tables with those tables, except for the label file."""
    if not options.speaker:
        return sources
    label_path = Path(options.labels).expanduser().resolve() if isinstance(options.labels, str | os.PathLike) else None
    expanded_sources: list[Source] = []
    for source in sources:
        table_paths = []
        if isinstance(source, str | os.PathLike):
            with translate_read_errors(Path(source)):
                directory = Path(source).expanduser()
                table_paths = list_table_files(directory) if directory.is_dir() else []
        expanded_sources += [path for path in table_paths if path.resolve() != label_path] or [source]
    return expanded_sources


def _load_tables(sources: Sequence[Source], options: ReadOptions) -> list[Table]:
    """Return a table for each source, followed by the label file's table if there is one."""
    column_names = [*options.text_column, *list_requested_names(options)]
    column_names += filter(None, (options.id_column, options.author_column))
    tables = [_load_table(source, options, column_names, has_texts=True) for source in sources]
    if options.labels is not None:
        # `sheet` applies to the label file only if no source of texts has sheets.
        label_options = replace(options, sheet=None) if any(map(has_sheets, sources)) else options
        if sources:  # these two describe the texts' files, if there are any
            label_options = replace(label_options, query=None, no_header=False)
        tables.append(_load_table(options.labels, label_options, column_names, has_texts=False))
    _resolve_option_columns(tables, options)
    return tables


def _load_table(source: Source, options: ReadOptions, column_names: Sequence[str], *, has_texts: bool) -> Table:
    """Read one source, check its header, and apply the `query` option. `column_names` are those in the options."""
    table = load_source(source, options, column_names, allow_plain_text=has_texts)
    if has_texts and not options.no_header:
        quoted_names = [column for column in table.columns if f'"{column}"' in (options.query or "")]
        check_header(table, [*column_names, *quoted_names])
    if not table.positions:
        raise InputError(f"{table.name} has no rows of data.")
    return apply_query(table, options.query) if options.query else table


def _resolve_option_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Check that some table has each column that an option names. A prefix counts only if none has the full name."""
    options_by_column = list_requested_names(options)
    options_by_column |= dict.fromkeys(options.keep_column, "keep_column")
    missing_codes = map(parse_missing_code, options.missing)
    options_by_column |= {code.column: "missing" for code in missing_codes if code.column}
    for name, option in options_by_column.items():
        if any(match_label_columns(table, name) for table in tables):
            continue
        resolved_columns = [table.resolve_column(name) for table in tables]  # each table records the prefix as an alias
        if not any(resolved_columns):
            table_names = format_list([table.name for table in tables])
            column_lists = dict.fromkeys(table.format_columns(table.columns) for table in tables)
            raise OptionError(
                f"No column {quote_value(name)} ({format_option(option)}) in {table_names}. "
                f"The columns: {format_list(column_lists, 3, max_length=None)}."
            )


def _join_label_file(
    builder: CorpusBuilder,
    table: Table,
    label_columns: dict[str, LabelColumn],
    documents: pd.DataFrame | None,
    context: ReadContext,
) -> None:
    """Join the label file `table` to `documents`, and add its labels and covariates to `builder`."""
    if documents is None or documents.empty:
        raise InputError(f"There are no stored texts to label. Give the texts together with {format_option('labels')}.")
    join = join_labels(table, label_columns, documents, context.options, context.author_resolver.salt)
    label_sources = {column for label in label_columns.values() for column in label.source_columns}
    table.add_role(set(join.used_columns) - label_sources, "key of the join")
    export_columns = find_export_columns(table)
    # A sheet for coding repeats each text, which is no covariate.
    unread_columns = {*join.used_columns, *export_columns, table.find_column("text")}
    covariates = select_covariates(table, unread_columns, context.options)
    builder.add_label_file(table, join, iter_covariate_rows(covariates, len(table.positions)))
    if not label_columns and not builder.has_joined_covariates:
        if export_columns:
            raise InputError(f"{table.name} has nothing to add; {describe_predictions(table)}")
        raise InputError(
            f"{table.name} has no column named like a trait, and no other column to add. Name one, as in "
            f"{format_option('label', 'N=COLUMN')}. Its columns: {table.format_columns(table.columns)}."
        )
