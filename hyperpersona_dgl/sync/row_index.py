"""Index the existing rows by id, author, position and text, so that matching takes linear time."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence

from hyperpersona_dgl.core.digests import normalize_id, normalize_text
from hyperpersona_dgl.corpus.document_ids import find_unused_id, hash_normalized_text, parse_generated_origin
from hyperpersona_dgl.corpus.types import to_json
from hyperpersona_dgl.sync.responses import TEXT_PREFIX_LENGTH, Answer, ResponseRow

type TextReader = Callable[[Sequence[str]], Mapping[str, str]]  # from stored doc_ids to their full texts

_PREFIX_KEY_LENGTH = 40  # letters, or about eight words; a text that was edited further on still has the same key


def make_fingerprint(answer: Answer) -> Hashable:
    """Return a key that is equal for two answers with the same text, other columns and labels."""
    labels = frozenset((trait, value) for trait, value in answer.labels.items() if not math.isnan(value))
    return answer.normalized_text_hash, answer.meta_json, labels


def _make_prefix_key(answer: Answer) -> str:
    return normalize_text(answer.text[:TEXT_PREFIX_LENGTH])[:_PREFIX_KEY_LENGTH]


class RowIndex:
    """The existing rows: those in the store, and those from earlier sources of the same command.

    Reconciling changes the rows in place, and index entries are never removed. A lookup may therefore return a row
    under a former key, or more than once, so compare each result before relying on it.

    Attributes
    ----------
    rows : list of ResponseRow
        Every existing row.
    row_ids : set of str
        The row ids in use.
    documents : dict
        The row and the answer for each doc_id in use.
    questions : set of str
        The questions of all rows.
    joint_questions : set of str
        The questions of rows that have several answers.
    later_wave_origins : set of str
        The origins of rows that were stored as another wave under an id in use.
    rows_by_origin : dict
        An ordered set of rows for each origin.
    rows_by_text : dict
        Lists of rows, by normalized text hash and then by origin.
    rows_by_id, rows_by_position, rows_by_person, rows_by_person_and_text, rows_by_fingerprint : dict
        Lists of rows, by normalized base id, position, person key, (person key, normalized text hash) and fingerprint.
    """

    def __init__(
        self, rows: list[ResponseRow], read_texts: TextReader, case_sensitive_keys: Collection[str] = ()
    ) -> None:
        self._case_sensitive_keys = case_sensitive_keys
        self.rows = rows
        self.row_ids = {row.row_id for row in rows}
        self.documents = {answer.doc_id: (row, answer) for row in rows for answer in row.answers}
        self.questions: set[str] = set()
        self.joint_questions: set[str] = set()
        self.later_wave_origins: set[str] = set()
        self.rows_by_origin: dict[str, dict[ResponseRow, None]] = defaultdict(dict)
        self.rows_by_text: dict[str, dict[str, list[ResponseRow]]] = defaultdict(dict)
        self.rows_by_id: dict[str, list[ResponseRow]] = defaultdict(list)
        self.rows_by_position: dict[int, list[ResponseRow]] = defaultdict(list)
        self.rows_by_person: dict[str | None, list[ResponseRow]] = defaultdict(list)
        self.rows_by_person_and_text: dict[tuple[str | None, str], list[ResponseRow]] = defaultdict(list)
        self.rows_by_fingerprint: dict[Hashable, list[ResponseRow]] = defaultdict(list)
        self._canonical_author_ids: dict[str, str] = {}
        self._pending_rows = list(rows)
        self._indexed_meta_columns: set[str] = set()
        self._rows_by_prefix: dict[str, list[ResponseRow]] = defaultdict(list)
        self._rows_pending_prefix: list[ResponseRow] = []
        self._read_texts = read_texts
        self._full_texts: dict[str, str] = {}

    def mark_changed(self, row: ResponseRow) -> None:
        """Queue a new or changed row for `refresh`, which is called only if another source follows."""
        self._pending_rows.append(row)

    def refresh(self, incoming_questions: Iterable[str]) -> None:
        """Index the queued rows, in preparation for a source that has `incoming_questions`."""
        for row in self._pending_rows:
            self._index_row(row)
        self._index_meta_columns(self._pending_rows, self._indexed_meta_columns)
        self._rows_pending_prefix += self._pending_rows
        self._pending_rows = []
        new_columns = set(incoming_questions) - self._indexed_meta_columns
        self._index_meta_columns(self.rows, new_columns)
        self._indexed_meta_columns |= new_columns

    def _index_row(self, row: ResponseRow) -> None:
        self._canonical_author_ids.setdefault(normalize_id(row.author_id), row.author_id)
        self.rows_by_origin[row.origin][row] = None
        if row.is_later_wave:
            self.later_wave_origins.add(row.origin)
        self.rows_by_id[normalize_id(row.base_id)].append(row)
        self.rows_by_position[row.position].append(row)
        self.rows_by_person[row.person_key].append(row)
        questions = {answer.question for answer in row.answers if answer.question}
        self.questions |= questions
        if len(row.answers) > 1:
            self.joint_questions |= questions
        for answer in row.answers:
            self._index_text(row, answer.normalized_text_hash)
            self.rows_by_fingerprint[make_fingerprint(answer)].append(row)

    def _index_text(self, row: ResponseRow, normalized_text_hash: str) -> None:
        self.rows_by_text[normalized_text_hash].setdefault(row.origin, []).append(row)
        self.rows_by_person_and_text[row.person_key, normalized_text_hash].append(row)

    def _index_meta_columns(self, rows: Sequence[ResponseRow], columns: Collection[str]) -> None:
        """Index the cells of `columns` as texts: a question that was not ingested with its row is in its `meta`."""
        for column in columns:
            json_key = to_json(column)
            for row in rows:
                answer = row.answers[0]
                if json_key in answer.meta_json and answer.meta.get(column):  # the first test avoids parsing
                    self._index_text(row, hash_normalized_text(answer.meta[column]))

    def find_by_text_prefix(self, answer: Answer) -> list[ResponseRow]:
        """Return the rows with an answer that starts with the same words. This index is built on demand."""
        for row in self._rows_pending_prefix:
            for existing_answer in row.answers:
                self._rows_by_prefix[_make_prefix_key(existing_answer)].append(row)
        self._rows_pending_prefix = []
        return self._rows_by_prefix.get(_make_prefix_key(answer), [])

    def fetch_full_texts(self, rows: Iterable[ResponseRow]) -> None:
        """Read the full texts of `rows` from the store in one query, for `get_full_text`."""
        truncated_answers = [answer for row in rows for answer in row.answers if len(answer.text) == TEXT_PREFIX_LENGTH]
        stored_doc_ids = [answer.stored_doc_id for answer in truncated_answers if answer.stored_doc_id]
        missing_doc_ids = [doc_id for doc_id in stored_doc_ids if doc_id not in self._full_texts]
        if missing_doc_ids:
            self._full_texts |= self._read_texts(missing_doc_ids)

    def get_full_text(self, answer: Answer) -> str:
        """Return the full text of `answer`, or its prefix if `fetch_full_texts` has not read it."""
        if answer.has_full_text or answer.stored_doc_id is None:
            return answer.text
        return self._full_texts.get(answer.stored_doc_id, answer.text)

    def register_author(self, author_id: str) -> str:
        """Return the first spelling of `author_id`, which is this one if the author is new."""
        if parse_generated_origin(author_id) or normalize_id(author_id) in self._case_sensitive_keys:
            return author_id
        return self._canonical_author_ids.setdefault(normalize_id(author_id), author_id)

    def assign_row_id(self, row: ResponseRow, base_id: str, text_hash: str, *, force_suffix: bool = False) -> None:
        """Set the row's id to `base_id`, with a suffix from `text_hash` if that id is in use."""
        row.row_id = find_unused_id(base_id, text_hash, self.row_ids, force_suffix=force_suffix)
        self.row_ids.add(row.row_id)

    def assign_doc_id(self, row: ResponseRow, answer: Answer, base_id: str) -> None:
        """Set the answer's id to `base_id`, with a suffix if that id is in use or `row` is a later wave."""
        force_suffix = row.is_later_wave and base_id != row.row_id
        answer.doc_id = find_unused_id(base_id, answer.text_hash, self.documents, force_suffix=force_suffix)
        self.documents[answer.doc_id] = (row, answer)

    def release_ids(self, row: ResponseRow) -> None:
        """Make the ids of `row` and of its answers available again."""
        self.row_ids.discard(row.row_id)
        for answer in row.answers:
            del self.documents[answer.doc_id]
