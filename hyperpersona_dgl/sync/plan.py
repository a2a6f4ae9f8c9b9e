"""Compute what an ingest must change, given a corpus and what the store already holds.

The stored rows are changed in memory, source by source, and the plan is their difference from the store. Ids depend
only on the sources, so a repeated ingest, even after an interruption, ends in the same store.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from hyperpersona_dgl.corpus.types import Corpus
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.sync.label_file import apply_label_file
from hyperpersona_dgl.sync.label_groups import complete_label_groups
from hyperpersona_dgl.sync.label_merge import TRAIT_COLUMNS, encode_labels, resolve_trait_schemas
from hyperpersona_dgl.sync.reconciler import Reconciler
from hyperpersona_dgl.sync.responses import Answer, ResponseRow, build_stored_rows, iter_incoming_tables
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy
from hyperpersona_dgl.sync.row_index import RowIndex, TextReader
from hyperpersona_dgl.sync.tombstones import TombstoneSet
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option

# Part of the store format: these are column names, and `_DOCUMENT_COLUMNS` follows the fields of `_DocumentRecord`.
_DOCUMENT_COLUMNS = ["doc_id", "author_id", "row_id", "question", "origin", "meta"]
_LABEL_COLUMNS = ["doc_id", "trait", "value"]
# The columns that `ingest` returns, which `docs/updating.md` defines.
_COUNT_NAMES = ("new", "already_stored", "labels", "mended", "relabelled", "moved", "updated", "left_out")


@dataclass(frozen=True)
class StoreSnapshot:
    """What a store holds, as `storage.documents` reads it. The defaults describe a store that does not exist yet."""

    salt: str
    documents: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_DOCUMENT_COLUMNS))
    labels: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_LABEL_COLUMNS))
    traits: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TRAIT_COLUMNS))
    tombstones: Sequence[int] = ()
    read_texts: TextReader = lambda doc_ids: {}

    @cached_property
    def case_sensitive_keys(self) -> set[str]:
        """The normalized ids whose spellings are separate authors, which only format 0001 could store."""
        return TombstoneSet(self.tombstones, self.salt).find_case_sensitive_keys(self.documents["author_id"].unique())


@dataclass(frozen=True)
class IngestPlan:
    """The changes that an ingest makes. Every doc_id is the one that the document has afterwards.

    Attributes
    ----------
    new_documents : DataFrame
        The documents to encode: doc_id, author_id, row_id, question, origin, meta, text and text_hash.
    replaced_doc_ids : set of str
        Those of `new_documents` that replace a stored text.
    updated_documents : DataFrame
        The stored documents whose id, author or `meta` changes: stored_as (the current doc_id), doc_id, author_id,
        row_id, question, origin and meta.
    labels : DataFrame
        The labels that change: doc_id, trait and value. NaN removes a label.
    traits : DataFrame
        The `TRAIT_COLUMNS` of each trait that the sources give.
    removed_tombstones : set of int
        The tombstones of readmitted authors and texts.
    added_tombstones : set of int
        New tombstones for deleted texts whose rows have taken another id or author.
    counts : dict of str to int
        The counts that `ingest` returns.
    notes : list of str
        Descriptions of the changes, for the user.
    """

    new_documents: pd.DataFrame
    replaced_doc_ids: set[str]
    updated_documents: pd.DataFrame
    labels: pd.DataFrame
    traits: pd.DataFrame
    removed_tombstones: set[int]
    added_tombstones: set[int]
    counts: dict[str, int]
    notes: list[str]


def plan_ingest(
    corpus: Corpus, snapshot: StoreSnapshot, policy: ConflictPolicy, raw_ids: Mapping[str, str] | None = None
) -> IngestPlan:
    """Return the changes that bring the store up to date with `corpus`, whose pseudonyms replaced `raw_ids`.

    Raises
    ------
    OptionError
        If `policy` has both `keep_both` and `replace`, or readmits an id that no row has.
    ConflictError
        If a row or a label contradicts the store, and `policy` does not resolve it.
    """
    if policy.keep_both and policy.replace:
        raise OptionError(f"Give {format_option('keep_both', True)} or {format_option('replace', True)}, not both.")
    encoded_labels = encode_labels(corpus, snapshot.traits)
    index = RowIndex(
        build_stored_rows(snapshot.documents, snapshot.labels), snapshot.read_texts, snapshot.case_sensitive_keys
    )
    stored_states = {answer: _capture_state(row, answer) for row in index.rows for answer in row.answers}

    reconciler = Reconciler(index, TombstoneSet(snapshot.tombstones, snapshot.salt, raw_ids), policy)
    for rows in iter_incoming_tables(corpus.documents, encoded_labels.labels):
        reconciler.merge_source(rows)
    if corpus.documents.empty:
        apply_label_file(reconciler, encoded_labels.labels, corpus.covariates)
    if unmatched_ids := sorted(reconciler.deletion_filter.unmatched_readmit_ids):
        raise OptionError(f"{format_option('readmit', format_list(unmatched_ids))}: no row given has that id.")

    group_notes = complete_label_groups(reconciler, encoded_labels.schemas)
    supplied_labels = _tabulate_labels(reconciler.supplied_labels)
    # The stored labels are needed only for comparison with supplied ones.
    labels_by_answer = {answer: state.labels for answer, state in stored_states.items() if len(supplied_labels)}
    traits = resolve_trait_schemas(
        encoded_labels._replace(labels=supplied_labels), _tabulate_labels(labels_by_answer), snapshot.traits
    )
    diff = _compute_diff(reconciler, stored_states)
    diff.counts["labels"] = int(supplied_labels["value"].count())
    return IngestPlan(
        new_documents=pd.DataFrame(diff.new_documents, columns=[*_DOCUMENT_COLUMNS, "text", "text_hash"], dtype=object),
        replaced_doc_ids=diff.replaced_doc_ids,
        updated_documents=pd.DataFrame(diff.updated_documents, columns=["stored_as", *_DOCUMENT_COLUMNS], dtype=object),
        labels=_tabulate_labels(diff.labels),
        traits=traits,
        removed_tombstones=reconciler.tombstones.readmitted_digests,
        added_tombstones=reconciler.tombstones.added_digests,
        counts={name: diff.counts[name] for name in _COUNT_NAMES},
        notes=[*group_notes, *_iter_notes(reconciler, diff)],
    )


class _DocumentRecord(NamedTuple):
    """The columns of a document that can change without encoding it again."""

    doc_id: str
    author_id: str
    row_id: str
    question: str | None
    origin: str
    meta_json: str


class _DocumentState(NamedTuple):
    """A copy of everything that an ingest can change about a document."""

    record: _DocumentRecord
    text_hash: str
    labels: dict[str, float]


def _capture_state(row: ResponseRow, answer: Answer) -> _DocumentState:
    record = _DocumentRecord(answer.doc_id, row.author_id, row.row_id, answer.question, row.origin, answer.meta_json)
    return _DocumentState(record, answer.text_hash, dict(answer.labels))


def _tabulate_labels(labels_by_answer: Mapping[Answer, Mapping[str, float]]) -> pd.DataFrame:
    """Return a table of `_LABEL_COLUMNS`, with each answer's current doc_id."""
    records = [
        (answer.doc_id, trait, value) for answer, labels in labels_by_answer.items() for trait, value in labels.items()
    ]
    return pd.DataFrame(records, columns=_LABEL_COLUMNS, dtype=object).astype({"value": float})


class _StoreDiff:
    """Accumulates the differences between reconciled documents and their stored states."""

    def __init__(self) -> None:
        self.new_documents: list[tuple[str | None, ...]] = []
        self.replaced_doc_ids: set[str] = set()
        self.updated_documents: list[tuple[str | None, ...]] = []
        self.renamed_doc_ids: dict[str, str] = {}
        self.labels: dict[Answer, dict[str, float]] = defaultdict(dict)
        self.label_change_counts: dict[str, Counter[str]] = defaultdict(Counter)  # by trait and kind of change
        self.counts: Counter[str] = Counter()

    def add_document(self, answer: Answer, state: _DocumentState, stored_state: _DocumentState | None) -> None:
        """Record how a document differs from `stored_state`, which is None for a new document."""
        if stored_state is None or stored_state.text_hash != state.text_hash:
            self.new_documents.append((*state.record, answer.text, answer.text_hash))
            self.counts["new"] += 1
        if stored_state is None:
            self.labels[answer] = state.labels
            return
        if stored_state.text_hash != state.text_hash:
            self.replaced_doc_ids.add(answer.doc_id)
            self.counts["mended"] += 1
        if stored_state.record != state.record:
            self._add_record_change(stored_state.record, state.record)
        if stored_state.labels != state.labels:
            self._add_label_changes(answer, stored_state.labels)

    def _add_record_change(self, stored_record: _DocumentRecord, record: _DocumentRecord) -> None:
        self.updated_documents.append((stored_record.doc_id, *record))
        is_renamed = record.doc_id != stored_record.doc_id
        if is_renamed:
            self.renamed_doc_ids[stored_record.doc_id] = record.doc_id
        if is_renamed or record.meta_json != stored_record.meta_json:
            self.counts["updated"] += 1
        if record.author_id != stored_record.author_id:
            self.counts["moved"] += 1

    def _add_label_changes(self, answer: Answer, stored_labels: Mapping[str, float]) -> None:
        self.counts["relabelled"] += 1
        for trait in answer.labels.keys() | stored_labels.keys():
            if trait not in answer.labels:
                change = "withdrawn"
            elif trait not in stored_labels:
                change = "added"
            elif answer.labels[trait] != stored_labels[trait]:
                change = "changed"
            else:
                continue
            self.labels[answer][trait] = answer.labels.get(trait, math.nan)
            self.label_change_counts[trait][change] += 1


def _compute_diff(reconciler: Reconciler, stored_states: Mapping[Answer, _DocumentState]) -> _StoreDiff:
    """Compare each row that the reconciler modified with its stored state."""
    diff = _StoreDiff()
    for row in reconciler.modified_rows:
        for answer in row.answers:
            stored_state = stored_states.get(answer)
            diff.add_document(answer, _capture_state(row, answer), stored_state)
            if stored_state and stored_state.text_hash == answer.text_hash and answer in reconciler.supplied_answers:
                diff.counts["already_stored"] += 1
    diff.counts["left_out"] = len(reconciler.deletion_filter.excluded_ids)
    return diff


def _iter_notes(reconciler: Reconciler, diff: _StoreDiff) -> Iterator[str]:
    """Yield a note for each kind of change to stored documents, and for the texts that were excluded."""
    for trait, change_counts in sorted(diff.label_change_counts.items()):
        changes = ", ".join(f"{count:,} {change}" for change, count in sorted(change_counts.items()))
        yield f"Stored labels of {trait}: {changes}."
    if reconciler.text_match_count:
        yield (
            f"{pluralize_count(reconciler.text_match_count, 'row')} without ids matched stored rows by their texts, "
            "and kept those ids. If they are other people's answers, give each table an id column."
        )
    if diff.counts["moved"]:
        yield f"{pluralize_count(diff.counts['moved'], 'stored text')} moved to another author."
    if diff.renamed_doc_ids:
        examples = [f"{old_id} is now {new_id}" for old_id, new_id in diff.renamed_doc_ids.items()]
        yield f"{pluralize_count(len(examples), 'stored text')} took the file's ids: {format_list(examples, 3)}."
    if reconciler.joined_questions:
        questions = format_list(sorted(reconciler.joined_questions))
        yield f"{questions} joined stored rows, as another answer from the same occasion."
    if reconciler.carried_over_columns:
        columns = format_list(reconciler.carried_over_columns)
        yield f"The later wave lacks {columns}, and keeps each author's earlier values."
    if excluded_ids := reconciler.deletion_filter.excluded_ids:
        yield (
            f"Left out {pluralize_count(len(excluded_ids), 'text')} withdrawn earlier with `hp delete`: "
            f"{format_list(dict.fromkeys(excluded_ids))}. To store them again, give "
            f"{format_option('readmit', excluded_ids[0])}, or {format_option('readmit', 'all')}."
        )
