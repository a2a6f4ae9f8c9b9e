"""Find the units that must stay on one side of a split, because they share a person or a text."""

import logging

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.digests import normalize_id, split_normalized_words
from hyperpersona_dgl.core.near_duplicates import (
    MAX_PHRASE_AUTHORS,
    MIN_CONCLUSIVE_WORDS,
    MIN_DISTINCTIVE_WORDS,
    HashedTexts,
    find_near_duplicate_pairs,
    find_stock_phrases,
)
from hyperpersona_dgl.corpus.columns.pii import PSEUDONYM_PREFIX
from hyperpersona_dgl.corpus.columns.pseudonyms import IdForms
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

_MIN_DOMINANT_SHARE = 0.5  # a text with more than this share of a person's words decides their score, however short
# A group with more authors than both of these limits would unbalance the folds.
_MAX_GROUP_AUTHORS = 5
_MAX_GROUP_SHARE = 0.1


def assign_leakage_groups(documents: pd.DataFrame, salt: str = "") -> Array:
    """Link units that share a person, a text or a near-duplicate of one.

    Parameters
    ----------
    documents : DataFrame
        Each document's `unit` (numbered from 0), `doc_id`, `author_id` and `text`. A unit has one author.
    salt : str, default ""
        The store's salt, by which a raw id is linked to its pseudonym.

    Returns
    -------
    array [units]
        Each unit's group, numbered from 0.
    """
    if documents.empty:
        return np.zeros(0, np.int64)
    documents = documents.assign(person=_index_people(documents["author_id"], salt))
    person_count = documents["person"].max() + 1
    texts = _build_text_table(documents.drop_duplicates("doc_id"))
    links = pd.concat([_link_identical_texts(texts), _link_near_duplicates(texts)])
    groups = _find_components(links, person_count)
    if np.bincount(groups).max() > max(_MAX_GROUP_AUTHORS, _MAX_GROUP_SHARE * person_count):
        # Among many posts, a few shared sentences each can chain all authors together.
        relaxed_groups = _find_components(links[links["is_conclusive"]], person_count)
        if relaxed_groups.max() > groups.max():
            groups = relaxed_groups
            logger.info(
                f"Many authors share short texts, so only shared texts of {MIN_CONCLUSIVE_WORDS} words or more, or "
                "that are most of what an author wrote, keep two authors in one fold."
            )
    return pd.factorize(groups[documents.groupby("unit")["person"].first()])[0]


def _index_people(author_ids: pd.Series, salt: str) -> Array:
    """Return each document's person [documents], who is the same for every spelling and form of an id."""
    keys = {author_id: normalize_id(author_id) for author_id in author_ids.unique()}
    if any(author_id.startswith(PSEUDONYM_PREFIX) for author_id in keys):
        id_forms = IdForms(salt)
        other_forms = {author_id: id_forms.list_forms(author_id)[-1] for author_id in keys}
        keys |= {author_id: form for author_id, form in other_forms.items() if form in keys}
    return pd.factorize(author_ids.map(keys))[0]


def _build_text_table(documents: pd.DataFrame) -> pd.DataFrame:
    """Return the `person`, `words` and `is_dominant` of each text to compare.

    A short answer says nothing about who wrote it. So the short answers of a person who mostly gave such are also
    joined, and compared as one text.
    """
    texts = pd.DataFrame({"person": documents["person"], "words": documents["text"].map(split_normalized_words)})
    word_counts = texts["words"].map(len)
    min_dominant_counts = _MIN_DOMINANT_SHARE * word_counts.groupby(texts["person"]).transform("sum")
    texts["is_dominant"] = word_counts > min_dominant_counts
    short_counts = word_counts.where(word_counts < MIN_DISTINCTIVE_WORDS).groupby(texts["person"])
    has_short_answers = (short_counts.transform("sum") > min_dominant_counts) & (short_counts.transform("count") > 1)
    short_answers = texts[has_short_answers & (word_counts < MIN_DISTINCTIVE_WORDS)]
    joined_words: dict[int, list[str]] = {}
    for person, words in zip(short_answers["person"], short_answers["words"], strict=True):
        joined_words.setdefault(person, []).extend(words)
    if joined_words:
        joined = pd.DataFrame({"person": list(joined_words), "words": list(joined_words.values()), "is_dominant": True})
        texts = pd.concat([texts, joined])
    return texts.reset_index(drop=True)


def _link_identical_texts(texts: pd.DataFrame) -> pd.DataFrame:
    """Link the people whose texts differ only in letter case, accents, punctuation and spacing."""
    texts = texts.assign(key=pd.factorize(texts["words"].map("".join))[0], word_count=texts["words"].map(len))
    is_rare = texts.groupby("key")["person"].transform("nunique") <= MAX_PHRASE_AUTHORS
    texts["is_conclusive"] = texts["is_dominant"] | (texts["word_count"] >= MIN_CONCLUSIVE_WORDS)
    texts = texts[texts["is_conclusive"] | (is_rare & (texts["word_count"] >= MIN_DISTINCTIVE_WORDS))]
    texts = texts.sort_values("is_conclusive", ascending=False, kind="stable")
    return texts[["person", "is_conclusive"]].assign(other_person=texts.groupby("key")["person"].transform("first"))


def _link_near_duplicates(texts: pd.DataFrame) -> pd.DataFrame:
    """Link the people who have near-duplicate texts, apart from the stock phrases in them."""
    people = texts["person"].to_numpy()
    is_dominant = texts["is_dominant"].to_numpy()
    hashed_texts = HashedTexts.from_words(texts["words"].tolist())
    own_words = hashed_texts.remove_phrases(find_stock_phrases(hashed_texts, people.tolist(), ""), "")
    is_conclusive = is_dominant | (own_words.word_counts >= MIN_CONCLUSIVE_WORDS)
    holder_counts = texts["person"].groupby(own_words.hash_whole_texts()).transform("nunique").to_numpy()
    is_distinctive = (own_words.word_counts >= MIN_DISTINCTIVE_WORDS) & (holder_counts <= MAX_PHRASE_AUTHORS)
    is_compared = is_conclusive | is_distinctive
    first, second = find_near_duplicate_pairs(own_words.select_words(is_compared[own_words.text_indices]))
    columns = {"person": people[first], "other_person": people[second]}
    return pd.DataFrame(columns | {"is_conclusive": is_conclusive[first] & is_conclusive[second]})


def _find_components(links: pd.DataFrame, person_count: int) -> Array:
    """Return each person's connected component, with shape [people]."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = links[["person", "other_person"]].to_numpy(np.int64).T
    adjacency = coo_array((np.ones(len(links)), edges), (person_count, person_count))
    return connected_components(adjacency, directed=False)[1]
