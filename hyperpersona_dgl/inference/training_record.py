"""A run's training record, which alone decides which members of a model have not learned from an author."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from hyperpersona_dgl.core import digests
from hyperpersona_dgl.core.near_duplicates import (
    MIN_CONCLUSIVE_WORDS,
    MIN_COPIED_FRACTION,
    MIN_DISTINCTIVE_WORDS,
    MIN_INFORMATIVE_WORDS,
    MIN_MATCHING_SHINGLES,
    HashedTexts,
    compute_fingerprints,
    find_stock_phrases,
    match_fingerprints,
)
from hyperpersona_dgl.corpus.columns.pseudonyms import IdForms
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.cross_fitting import Split
from hyperpersona_dgl.inference.leakage import (
    HAS_AUTHOR_ID_COLUMN,
    OTHER_AUTHOR_ID_COLUMN,
    LeakageCheck,
    add_other_author_ids,
)
from hyperpersona_dgl.model.cross_fitted import UNSEEN_FOLD
from hyperpersona_dgl.storage import inherited_records, runs
from hyperpersona_dgl.storage.store import Store, generate_salt
from hyperpersona_dgl.utils.arrays import Array

_MIN_PROBABLE_FRACTION = 0.15  # far above what two authors share by chance; using one member then costs little
_MAX_FOLDS_PER_COPY = 10  # a fold that supplies less than a tenth of a copied text's matches is a coincidence
_CONCLUSIVE_SHINGLE_COUNT = 20  # about eighty words from one fold, whatever surrounds them


@dataclass(frozen=True)
class _TextEvidence:
    """What links one text to the training data.

    Attributes
    ----------
    word_count : int
        The text's length.
    certain_folds : set of int
        The folds that certainly contain the text's author.
    probable_fold : int
        The fold that may contain the author, or `UNSEEN_FOLD`.
    is_short_match : bool
        Whether the text equals a text of `probable_fold`, but is too short to be conclusive alone.
    """

    word_count: int
    certain_folds: set[int] = field(default_factory=set)
    probable_fold: int = UNSEEN_FOLD
    is_short_match: bool = False


@dataclass(frozen=True)
class TrainingRecord:
    """The salted digests of each author, text, shingle and fingerprint that a run learned from, with its fold.

    Every member except that of an entry's fold has learned from the entry. The record is saved with the run and never
    changes. `from_documents` defines the `arrays`.
    """

    arrays: Mapping[str, Array]

    @classmethod
    def from_run(cls, catalog: pd.DataFrame, units: Units, folds: Array, splits: Sequence[Split]) -> TrainingRecord:
        """Record every document in `catalog` by an author of `units`, since any of them identifies its author.

        `folds` has the shape [units].
        """
        member_folds = folds.copy()
        for split in splits:  # a single test part spans several folds, and has one member
            member_folds[split.test] = split.fold
        fold_by_author = dict(zip(units.documents["author_id"], member_folds[units.documents["unit"]], strict=True))
        documents = catalog[catalog["author_id"].isin(fold_by_author)]
        author_ids = documents["author_id"].tolist()
        document_folds = [fold_by_author[author_id] for author_id in author_ids]
        return cls.from_documents(author_ids, documents["text"].tolist(), document_folds)

    @classmethod
    def from_documents(cls, author_ids: Sequence[str], texts: Sequence[str], folds: Sequence[int]) -> TrainingRecord:
        """Record each document's author, text and fold under a new salt."""
        salt = generate_salt()
        word_lists = [digests.split_normalized_words(text) for text in texts]
        hashed_texts = HashedTexts.from_words(word_lists)
        stock_phrases = find_stock_phrases(hashed_texts, author_ids, salt)
        # Shingles have their own table, in which they also span the boundaries between an author's texts.
        fingerprints = compute_fingerprints(hashed_texts.remove_phrases(stock_phrases, salt), salt, with_shingles=False)
        fingerprints = fingerprints[fingerprints["is_indexed"]]
        fingerprint_table = digests.build_digest_table(
            digests.FINGERPRINT_TABLE, fingerprints["digest"].to_numpy(), np.asarray(folds)[fingerprints["text"]]
        )
        arrays = digests.build_record_arrays(author_ids, texts, folds, salt)
        return cls(arrays | fingerprint_table | {digests.STOCK_PHRASES_KEY: stock_phrases})

    @property
    def is_complete(self) -> bool:
        """Whether the record has every training author. Format 0001 kept nothing of a deleted one."""
        return digests.INCOMPLETE_KEY not in self.arrays

    @classmethod
    def from_bytes(cls, data: bytes) -> TrainingRecord:
        """Read a record from safetensors."""
        return cls(load(data))

    def to_bytes(self) -> bytes:
        """Serialize the record as safetensors."""
        return save(dict(self.arrays))

    def check_leakage(self, documents: pd.DataFrame, member_folds: Iterable[int]) -> LeakageCheck:
        """Find which members have learned from the author of each document.

        Parameters
        ----------
        documents : DataFrame
            The columns author_id and text, and optionally `HAS_AUTHOR_ID_COLUMN` and `OTHER_AUTHOR_ID_COLUMN`. An
            author is recognized by their id and by any of their texts, so pass all of an author's documents together.
        member_folds : iterable of int
            The test fold of each of the model's members.
        """
        salt = self.arrays[digests.SALT_KEY].tobytes().decode()
        available_folds = set(member_folds)
        word_lists = [digests.split_normalized_words(text) for text in documents["text"]]
        folds_by_id = self._lookup_author_folds(documents, salt)
        folds_by_text = self._lookup_folds(digests.TEXT_TABLE, digests.hash_values(map("".join, word_lists), salt))
        unknown_rows = [row for row, folds in enumerate(folds_by_text) if not folds]
        for index, fold in self._match_near_duplicates([word_lists[row] for row in unknown_rows], salt):
            folds_by_text[unknown_rows[index]].add(fold)
        has_author_id = np.broadcast_to(np.asarray(documents.get(HAS_AUTHOR_ID_COLUMN, True), bool), len(documents))

        result = LeakageCheck.create_unseen(len(documents))
        for rows in documents.groupby("author_id", sort=False).indices.values():
            id_folds = folds_by_id[rows[0]] if has_author_id[rows].any() else set()
            evidence = [self._collect_evidence(word_lists[row], folds_by_text[row], id_folds, salt) for row in rows]
            text_folds = _resolve_certain_folds(evidence)
            author_folds = id_folds.union(*text_folds)
            is_in_sample = len(author_folds) > 1 or not author_folds <= available_folds
            for row, text_evidence, certain_folds in zip(rows, evidence, text_folds, strict=True):
                result.folds[row] = min(certain_folds or author_folds, default=text_evidence.probable_fold)
                result.is_training_author[row] = bool(author_folds)
                result.is_in_sample[row] = is_in_sample
                result.has_ambiguous_id[row] = bool(folds_by_id[row]) and not author_folds
        if not self.is_complete:
            result.may_be_unrecorded[:] = ~result.is_training_author
        return result

    def _lookup_author_folds(self, documents: pd.DataFrame, salt: str) -> list[set[int]]:
        """Return the folds that contain each document's author id, in either of its forms."""
        folds_by_form = [
            self._lookup_folds(digests.AUTHOR_TABLE, digests.hash_values(map(digests.normalize_id, author_ids), salt))
            for _, author_ids in documents.filter(["author_id", OTHER_AUTHOR_ID_COLUMN]).items()
        ]
        return [set().union(*folds) for folds in zip(*folds_by_form, strict=True)]

    def _match_near_duplicates(self, word_lists: Sequence[list[str]], salt: str) -> list[list[int]]:
        """Return pairs of a text's index and a fold that contains a near-duplicate of it."""
        if not word_lists or digests.STOCK_PHRASES_KEY not in self.arrays:
            return []
        texts = HashedTexts.from_words(word_lists).remove_phrases(self.arrays[digests.STOCK_PHRASES_KEY], salt)
        pairs = match_fingerprints(
            compute_fingerprints(texts, salt, with_shingles=False),
            self.arrays[digests.FINGERPRINT_TABLE + digests.DIGESTS_SUFFIX],
            self.arrays[digests.FINGERPRINT_TABLE + digests.FOLDS_SUFFIX],
        )
        return pairs.to_numpy().tolist()

    def _collect_evidence(self, words: list[str], text_folds: set[int], id_folds: set[int], salt: str) -> _TextEvidence:
        """Weigh one text. `text_folds` contain it or a near-duplicate, and `id_folds` its author's id."""
        word_count = len(words)
        if text_folds & id_folds:
            return _TextEvidence(word_count, text_folds & id_folds)
        # The splits keep copies in one fold, so a short text that several folds have is a stock answer.
        min_word_count = MIN_DISTINCTIVE_WORDS if len(text_folds) == 1 else MIN_CONCLUSIVE_WORDS
        if text_folds and word_count >= min_word_count:
            return _TextEvidence(word_count, text_folds)
        if len(text_folds) == 1:
            is_informative = not id_folds or word_count >= MIN_INFORMATIVE_WORDS
            return _TextEvidence(word_count, probable_fold=min(text_folds), is_short_match=is_informative)
        return self._match_shingles(words, salt)

    def _match_shingles(self, words: list[str], salt: str) -> _TextEvidence:
        """Weigh a text by the shingles that it shares with each fold. One that several folds have is a stock phrase."""
        starts, fold_counts = self._find_entries(digests.SHINGLE_TABLE, digests.hash_shingles(words, salt))
        entry_folds = self.arrays[digests.SHINGLE_TABLE + digests.FOLDS_SUFFIX]
        matches_by_fold = np.bincount(entry_folds[starts[fold_counts == 1]], minlength=1)
        match_count = matches_by_fold.sum()
        matching_fraction = match_count / max(int((fold_counts <= 1).sum()), 1)

        min_matches: float = _CONCLUSIVE_SHINGLE_COUNT
        if matching_fraction >= MIN_COPIED_FRACTION:
            min_matches = max(MIN_MATCHING_SHINGLES, match_count / _MAX_FOLDS_PER_COPY)
        certain_folds = set(np.flatnonzero(matches_by_fold >= min_matches).tolist())
        probable_fold = int(matches_by_fold.argmax()) if matching_fraction >= _MIN_PROBABLE_FRACTION else UNSEEN_FOLD
        return _TextEvidence(len(words), certain_folds, probable_fold)

    def _find_entries(self, table_name: str, query_digests: Array) -> tuple[Array, Array]:
        """Return the index of each digest's first entry in a table, and its number of entries."""
        stored_digests = self.arrays[table_name + digests.DIGESTS_SUFFIX]
        starts = np.searchsorted(stored_digests, query_digests, "left")
        ends = np.searchsorted(stored_digests, query_digests, "right")
        return starts, ends - starts

    def _lookup_folds(self, table_name: str, query_digests: Array) -> list[set[int]]:
        """Return the folds that contain each digest."""
        entry_folds = self.arrays[table_name + digests.FOLDS_SUFFIX]
        starts, counts = self._find_entries(table_name, query_digests)
        return [set(entry_folds[start : start + count].tolist()) for start, count in zip(starts, counts, strict=True)]


def find_records_of(
    store: Store, documents: pd.DataFrame, author_ids: Iterable[str], id_forms: IdForms
) -> tuple[set[int], set[str]]:
    """Find the models that may have learned from any of these documents (author_id, text) or authors.

    Returns
    -------
    run_ids : set of int
        The trained runs.
    weights_digests : set of str
        The keys of the records that `reencode` carried over from another store.
    """
    authors_without_text = pd.DataFrame({"author_id": list(author_ids), "text": ""})
    probes = pd.concat([documents[["author_id", "text"]], authors_without_text], ignore_index=True)
    probes = add_other_author_ids(probes, id_forms)

    def has_match(record_bytes: bytes) -> bool:
        leakage = TrainingRecord.from_bytes(record_bytes).check_leakage(probes, ())
        return bool((leakage.is_training_author | leakage.may_be_unrecorded).any())

    trained_run_ids = [run.run_id for run in runs.read_runs(store) if run.kind == "train"]
    run_ids = {run_id for run_id in trained_run_ids if has_match(runs.read_training_record(store, run_id))}
    return run_ids, {key for key, record in inherited_records.read_records(store).items() if has_match(record)}


def _resolve_certain_folds(evidence: Sequence[_TextEvidence]) -> list[set[int]]:
    """Return the certain folds of each of one author's texts.

    Short matches identify an author together, once they make up most of what the author wrote.
    """
    short_match_word_count = sum(text.word_count for text in evidence if text.is_short_match)
    are_conclusive = 2 * short_match_word_count > sum(text.word_count for text in evidence)
    return [{text.probable_fold} if are_conclusive and text.is_short_match else text.certain_folds for text in evidence]
