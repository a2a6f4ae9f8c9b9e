"""Convert the rows of one table into documents, each with its id, author and covariates."""

from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from typing import NamedTuple

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.authors import AuthorAssigner, RowAuthors
from hyperpersona_dgl.corpus.columns.author_candidates import describe_author_candidates, find_author_candidates
from hyperpersona_dgl.corpus.columns.author_checks import describe_dominant_author
from hyperpersona_dgl.corpus.columns.covariates import iter_covariate_rows, select_covariates, serialize_covariate_rows
from hyperpersona_dgl.corpus.columns.pseudonyms import AuthorIdResolver
from hyperpersona_dgl.corpus.columns.row_id import find_id_column
from hyperpersona_dgl.corpus.columns.text import find_text_columns
from hyperpersona_dgl.corpus.columns.text_cells import check_time_stamps, decode_json_texts, validate_text_columns
from hyperpersona_dgl.corpus.document_ids import (
    QUESTION_META_KEY,
    SPEAKER_META_KEY,
    STAND_IN_AUTHOR_PREFIX,
    generate_row_ids,
)
from hyperpersona_dgl.corpus.missing_values import clear_missing_values
from hyperpersona_dgl.corpus.transcripts.speakers import (
    SpeakerFilter,
    find_speaker_column,
    is_splitting_disabled,
    split_transcripts,
)
from hyperpersona_dgl.corpus.types import Document, to_json
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import is_contact
from hyperpersona_dgl.readers.column_names import DOCUMENT_ID_NAMES, normalize_name
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count

_NO_SPEAKER = ""  # the speaker of a text that is not a transcript


class ReadContext(NamedTuple):
    """What the tables of one command share.

    With `for_scoring`, rows without text are kept, and a column that could name authors is a note, not an error.
    """

    options: ReadOptions
    author_resolver: AuthorIdResolver
    tables: Sequence[Table]
    for_scoring: bool


class _RowIds(NamedTuple):
    """The column that a table's row ids come from, or None if they are generated, and the ids."""

    column: str | None
    row_ids: list[str]


class _RowIdentity(NamedTuple):
    """The id and the author that the documents of one row share."""

    row_id: str
    author_id: str
    has_named_author: bool


class DocumentExtractor:
    """Converts `table` into documents. It drops rows from the table, empties missing values, and adds notes to it."""

    def __init__(self, table: Table, label_columns: Sequence[str], context: ReadContext) -> None:
        self._table = table
        self._context = context
        self._options = context.options
        self._label_columns = label_columns
        self._text_columns = find_text_columns(table, context.options, label_columns)
        self._used_columns = {*label_columns, *self._text_columns}
        self._author_assigner = AuthorAssigner(table, context.tables, context.options, context.author_resolver)
        # Both are set if cells hold transcripts. By text column and row, `_transcripts` has each speaker's text.
        self._speaker_filter: SpeakerFilter | None = None
        self._transcripts: dict[str, list[dict[str, str]]] = {}

    def extract_documents(self, source_index: int) -> Sequence[Sequence[Document]]:
        """Return the documents of each row that remains in the table."""
        table = self._table
        decode_json_texts(table, self._text_columns)
        clear_missing_values(table, [*self._text_columns, *self._label_columns], self._options.missing)
        validate_text_columns(table, self._text_columns, self._options)
        speaker_column = find_speaker_column(table, self._options, self._used_columns)
        if not speaker_column:
            self._transcripts, self._speaker_filter = split_transcripts(table, self._text_columns, self._options)
        if not self._context.for_scoring:
            self._drop_rows_without_text()
        self._check_time_stamps()

        if speaker_column:
            authors = self._author_assigner.assign_turn_authors(speaker_column, self._used_columns)
        else:
            authors = self._author_assigner.assign_row_authors(self._used_columns)
        id_column = find_id_column(table, self._options, {*self._used_columns, *authors.columns})
        if not speaker_column:
            self._check_authors(authors, id_column)
        ids = self._assign_row_ids(id_column, authors)
        self._add_summary_notes(ids, authors)
        table.add_role(self._text_columns, "text")
        table.add_role([speaker_column], "speaker")
        table.add_role(authors.columns, "author")
        table.add_role([ids.column], "id")
        self._context.author_resolver.add_id_columns(ids.column, authors.columns)

        identity_columns = {*authors.columns, ids.column} - {speaker_column}  # the speaker stays a covariate
        covariates = select_covariates(table, self._used_columns | identity_columns, self._options, authors.author_ids)
        if not self._transcripts:
            return self._build_answers(ids, authors, covariates, source_index)
        identities = map(
            _RowIdentity,
            ids.row_ids,
            _fill_author_ids(ids.row_ids, authors.author_ids),
            map(bool, authors.author_ids),
            strict=True,
        )
        covariate_rows = iter_covariate_rows(covariates, len(table.positions))
        documents_by_row = []
        for row_index, (identity, meta) in enumerate(zip(identities, covariate_rows, strict=True)):
            documents = self._build_documents(row_index, identity, meta, source_index, has_source_id=bool(ids.column))
            documents_by_row.append(documents)
        return documents_by_row

    def _drop_rows_without_text(self) -> None:
        table = self._table
        columns = [self._transcripts.get(column) or table.get_stripped_cells(column) for column in self._text_columns]
        keep_mask = list(map(any, zip(*columns, strict=True)))
        is_speaker_selected = self._options.speaker and self._transcripts
        table.filter_rows(keep_mask, "with no text by that speaker" if is_speaker_selected else "with no text")
        self._transcripts = {column: list(compress(rows, keep_mask)) for column, rows in self._transcripts.items()}
        if not table.positions:
            raise InputError(f"{table.name} has no text in {format_list(self._text_columns)}.")

    def _check_time_stamps(self) -> None:
        """Reject texts that still have time stamps, unless the `speaker` option says to read them as written."""
        if is_splitting_disabled(self._options):
            return
        for column in self._text_columns:
            transcripts = self._transcripts.get(column)
            texts = (
                [text for texts in transcripts for text in texts.values()]
                if transcripts
                else self._table.columns[column]
            )
            check_time_stamps(self._table, texts)

    def _check_authors(self, authors: RowAuthors, id_column: str | None) -> None:
        """Ask about detected authors if another column could name them, or if one of them has many of the rows."""
        table = self._table
        if self._options.no_author_column or self._options.author_column or table.position_unit == "file":
            return
        message = None
        if len(set(authors.author_ids)) == 1 and not self._is_one_file_per_author(authors):
            excluded_columns = {*self._used_columns, *authors.columns, id_column}
            candidates = find_author_candidates(table, excluded_columns, self._label_columns)
            message = describe_author_candidates(table, candidates) if candidates else None
        if authors.columns and not message and not self._is_one_file_per_author(authors):
            message = describe_dominant_author(authors.columns[0], authors.author_ids)
        if not message:
            return
        if not self._context.for_scoring:
            raise InputError(f"{table.name}: {message}")
        table.add_note(message)

    def _is_one_file_per_author(self, authors: RowAuthors) -> bool:
        """Return whether this table has one author, and another of the command's tables has a different one."""
        if not authors.columns:
            return False
        column = authors.columns[0]
        first_cells = {table.columns[column][0] for table in self._context.tables if column in table.columns}
        return len(first_cells) > 1 and len(set(authors.author_ids)) == 1

    def _assign_row_ids(self, id_column: str | None, authors: RowAuthors) -> _RowIds:
        """Return the ids in `id_column`, or else the author ids if they are unique, or else generated ids."""
        author_ids = authors.author_ids
        if id_column in authors.columns and all(author_ids):
            return _RowIds(id_column, author_ids)
        if id_column:
            return _RowIds(id_column, self._read_row_ids(id_column, has_author_column=bool(authors.columns)))
        if authors.columns and all(author_ids) and len(set(author_ids)) == len(author_ids):
            return _RowIds(authors.columns[0], author_ids)
        text_cells = [self._table.columns[column] for column in self._text_columns]
        return _RowIds(None, generate_row_ids([author_ids, *text_cells], len(author_ids)))

    def _read_row_ids(self, column: str, *, has_author_column: bool) -> list[str]:
        """Return the ids in `column`, with pseudonyms in place of those that identify a person."""
        cells = self._table.get_stripped_cells(column)
        if self._author_assigner.is_stored_verbatim(column):
            return cells
        if not has_author_column and normalize_name(column) not in DOCUMENT_ID_NAMES:  # the ids stand for people
            author_ids = self._author_assigner.read_author_ids([column])
            return [author_id or cell for author_id, cell in zip(author_ids, cells, strict=True)]
        return [self._context.author_resolver.pseudonymize(cell) if is_contact(cell) else cell for cell in cells]

    def _add_summary_notes(self, ids: _RowIds, authors: RowAuthors) -> None:
        """Note which columns supplied the texts, ids and authors, and which rows name no author."""
        table = self._table
        id_summary = f"id from {ids.column}" if ids.column else "ids generated"
        if authors.columns:
            author_count = len(set(authors.author_ids) - {""})
            author_summary = f"author from {format_list(authors.columns)} ({author_count:,} named)"
        elif self._speaker_filter:
            author_summary = "each speaker that is kept is an author"
        else:
            author_summary = "no author column"
        table.add_note(
            f"{pluralize_count(len(ids.row_ids), 'row')}; text from {table.format_columns(self._text_columns)}; "
            f"{id_summary}; {author_summary}."
        )
        if authors.columns and not all(authors.author_ids):
            positions = list(compress(table.positions, (not author_id for author_id in authors.author_ids)))
            table.add_note(
                f"{authors.columns[0]} names no one in {table.position_unit} {format_list(positions)}; each counts as "
                "an author of its own."
            )

    def _build_answers(
        self, ids: _RowIds, authors: RowAuthors, covariates: dict[str, Cells], source_index: int
    ) -> Sequence[Sequence[Document]]:
        """Return each row's documents, for a table without transcripts. Building them by column is twice as fast."""
        row_count = len(ids.row_ids)
        author_ids = _fill_author_ids(ids.row_ids, authors.author_ids)
        has_several_questions = len(self._text_columns) > 1
        documents_by_question = []
        for question in self._text_columns:
            meta_columns = (
                covariates | {QUESTION_META_KEY: [question] * row_count} if has_several_questions else covariates
            )
            fields: dict[str, Iterable[object]] = {
                "doc_id": [f"{row_id}:{question}" for row_id in ids.row_ids] if has_several_questions else ids.row_ids,
                "author_id": author_ids,
                "text": ["" if cell.isspace() else str(cell) for cell in self._table.columns[question]],
                "meta": serialize_covariate_rows(meta_columns, row_count),
                "row_id": ids.row_ids,
                "author_given": map(bool, authors.author_ids),
                "id_given": repeat(bool(ids.column), row_count),
                "source": repeat(source_index, row_count),
                "question": repeat(question, row_count),
            }
            documents_by_question.append(
                map(Document._make, zip(*map(fields.__getitem__, Document._fields), strict=True))
            )
        rows = zip(*documents_by_question, strict=True)
        if self._context.for_scoring or not has_several_questions:
            return list(rows)
        return [[document for document in row if document.text] for row in rows]

    def _build_documents(
        self,
        row_index: int,
        row_identity: _RowIdentity,
        row_meta: dict[str, str],
        source_index: int,
        *,
        has_source_id: bool,
    ) -> list[Document]:
        """Return a row's documents: one for each text column, and for each selected speaker in that column."""
        documents = []
        for question in self._text_columns:
            texts_by_speaker = self._get_texts_by_speaker(row_index, question)
            for speaker, text in texts_by_speaker.items():
                identity = row_identity
                meta = row_meta
                if speaker and self._speaker_filter:
                    is_only_speaker = len(texts_by_speaker) == 1
                    identity = self._identify_speaker(self._speaker_filter, speaker, identity, is_only_speaker)
                    meta = dict(meta)
                    meta.setdefault(
                        SPEAKER_META_KEY, self._author_assigner.resolve_speaker_name(self._speaker_filter, speaker)
                    )
                doc_id = identity.row_id
                if len(self._text_columns) > 1:
                    doc_id = f"{doc_id}:{question}"
                    meta = meta | {QUESTION_META_KEY: question}
                document = Document(
                    doc_id=doc_id,
                    author_id=identity.author_id,
                    text=str(text),  # a cell may be a subclass of `str`
                    meta=to_json(meta) if meta else "{}",
                    row_id=identity.row_id,
                    author_given=identity.has_named_author,
                    id_given=has_source_id,
                    source=source_index,
                    question=question,
                )
                documents.append(document)
        return documents

    def _get_texts_by_speaker(self, row_index: int, column: str) -> dict[str, str]:
        """Return the texts in one cell. An empty cell has none, or one empty text when scoring."""
        if self._transcripts.get(column):
            texts = self._transcripts[column][row_index]
        else:
            cell = self._table.columns[column][row_index]
            texts = {_NO_SPEAKER: cell} if cell.strip() else {}
        if not texts and self._context.for_scoring:
            return {_NO_SPEAKER: ""}
        return texts

    def _identify_speaker(
        self, speaker_filter: SpeakerFilter, speaker: str, interview: _RowIdentity, is_only_speaker: bool
    ) -> _RowIdentity:
        """Return the identity of one speaker in an interview. If several are selected, each is a separate row."""
        author_id = self._author_assigner.resolve_speaker_author(
            speaker_filter,
            speaker,
            interview.author_id,
            is_group_a_person=interview.has_named_author,
            is_only_speaker=is_only_speaker,
        )
        row_id = interview.row_id
        if not is_only_speaker:
            # An author who is stored under the tag itself, by an earlier release, keeps their document's id too.
            is_stored_by_tag = author_id.endswith(f":{speaker}")
            stored_name = (
                speaker if is_stored_by_tag else self._author_assigner.resolve_speaker_name(speaker_filter, speaker)
            )
            row_id = f"{row_id}:{stored_name}"
        has_named_author = interview.has_named_author or author_id not in (interview.author_id, row_id)
        return _RowIdentity(row_id, author_id, has_named_author)


def _fill_author_ids(row_ids: Sequence[str], author_ids: Sequence[str]) -> Sequence[str]:
    """Return each row's author id. A row without one uses its own id, with a prefix if another author has that id."""
    if all(author_ids):
        return author_ids
    if not any(author_ids):
        return row_ids
    author_keys = set(map(normalize_id, set(author_ids) - {""}))
    return [
        author_id or (STAND_IN_AUTHOR_PREFIX + row_id if normalize_id(row_id) in author_keys else row_id)
        for row_id, author_id in zip(row_ids, author_ids, strict=True)
    ]
