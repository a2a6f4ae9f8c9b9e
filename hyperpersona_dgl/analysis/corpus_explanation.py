"""Find the words and sentences of the stored corpus that contribute most to a model's scores."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.explanation import EXPLANATION_COLUMNS, build_node_table, get_max_words
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.exceptions import InsufficientDataError, ModelError
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.inference.scoring import get_case_folds, is_store_compatible
from hyperpersona_dgl.model.attribution import compute_attributions
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, split_by_budget
from hyperpersona_dgl.utils.progress import track_progress

logger = logging.getLogger(__name__)

_WORD_BUDGET = 3_000_000  # words for one output column, which take about half a minute; a larger corpus is sampled
_SENTENCE_COST = 5  # in words
_MIN_AUTHORS_PER_WORD = 3  # or 1% of the authors, if that is more
_PRIOR_OCCURRENCES = 10  # a word's mean is shrunk as if it had this many more occurrences that contributed nothing


def explain_corpus(store: Store, models: Sequence[SelectedModel], top_count: int) -> pd.DataFrame:
    """Return, for each trait, the `top_count` words and sentences that raise its score most, and that lower it most.

    The gradient is taken only at the midpoint of the integration path, which is sufficient for ranking. `attrs` has
    `features_kept` (by trait) and `documents` (the size of the sample).
    """
    if not all(is_store_compatible(store, selected.load_model()) for selected in models):
        raise ModelError("The shipped model does not fit this store's vectors. Run `hp train` first.")
    sample = _sample_documents(store, models)
    node_tables = (pair for selected in models for pair in _iter_node_tables(store, selected, sample))
    table = rank_corpus_nodes(store, node_tables, top_count)
    kept_feature_counts = {
        trait: count for selected in models for trait, count in _count_kept_features(selected).items()
    }
    table.attrs = {"features_kept": kept_feature_counts, "documents": len(sample)}
    return table


def rank_corpus_nodes(store: Store, node_tables: Iterable[tuple[str, pd.DataFrame]], top_count: int) -> pd.DataFrame:
    """Return the strongest nodes of each named table, which has `contribution`, `doc_id` and `author_id`."""
    tables = [_select_strongest(nodes, top_count).assign(trait=name) for name, nodes in node_tables]
    table = pd.concat(tables, ignore_index=True).astype({"sentence_no": "Int64", "word_no": "Int64"})
    table["n_authors"] = 0
    for level, texts in table.groupby("level")["text"]:
        table.loc[texts.index, "n_authors"] = documents.count_authors_by_text(store, level, texts.tolist())
    return table[[*EXPLANATION_COLUMNS, "n_authors", "doc_id"]]


def _sample_documents(store: Store, models: Sequence[SelectedModel]) -> pd.DataFrame:
    """Return the catalog of the explainable documents, or a random sample of them that fits `_WORD_BUDGET`."""
    first_model = models[0].load_model()
    catalog = documents.read_catalog(store, "text")
    has_valid_length = catalog["n_words"].between(1, get_max_words(first_model))
    is_other_question = catalog["question"].isin(first_model.training_statistics.excluded_questions)
    column_count = sum(selected.outcomes[trait].width for selected in models for trait in selected.traits)
    return sample_within_budget(catalog[has_valid_length & ~is_other_question], column_count)


def sample_within_budget(catalog: pd.DataFrame, column_count: int) -> pd.DataFrame:
    """Return the catalog, or a seeded sample of it that fits `_WORD_BUDGET` for `column_count` output columns."""
    if catalog.empty:
        raise InsufficientDataError("The store has no text of a length that can be explained.")
    shuffled = catalog.sample(frac=1, random_state=0)
    costs = (shuffled["n_words"] + _SENTENCE_COST * shuffled["n_sentences"]).to_numpy()
    sample = shuffled.iloc[split_by_budget(costs, _WORD_BUDGET // column_count)[0]].sort_index()
    if len(sample) < len(catalog):
        logger.info(f"The words and sentences come from a random {len(sample):,} of {len(catalog):,} documents.")
    return sample


def _iter_node_tables(
    store: Store, selected: SelectedModel, sample: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the nodes of each output column: a trait, or one class of a categorical trait."""
    column_names = []
    for trait in selected.traits:
        classes = selected.outcomes[trait].classes
        column_names += [f"{trait}: {class_name}" for class_name in classes] if classes else [trait]

    cases = Cases.from_groups(selected.annotate_leakage(sample), "doc_id")
    node_tables, contribution_blocks = zip(*_iter_contributions(store, selected, cases), strict=True)
    nodes = pd.concat(node_tables, ignore_index=True)
    for name, contributions in zip(column_names, np.concatenate(contribution_blocks).T, strict=True):
        yield name, nodes.assign(contribution=contributions)


def _iter_contributions(store: Store, selected: SelectedModel, cases: Cases) -> Iterator[tuple[pd.DataFrame, Array]]:
    """Yield the node table of a few documents at a time, with its contributions of shape (nodes, columns)."""
    model = selected.load_model()
    has_words = store.read_settings().has_words
    columns = np.r_[tuple(selected.outcomes.get_column_slice(trait) for trait in selected.traits)].tolist()
    with track_progress("Explaining", len(cases)) as advance:
        for rows in cases.iter_blocks(model.signature.spec.width, words=True):
            block = cases.take(rows)
            block_batch = block.make_batch(block.read_encoded(store, words=has_words))
            for fold, case_indices, batch in model.iter_batches(block_batch, get_case_folds(block)):
                assert batch.encoded is not None
                attributions = compute_attributions(model, fold, batch, columns, step_count=1)
                nodes = build_node_table(batch.encoded, batch.texts)
                for id_column in ("doc_id", "author_id"):
                    nodes[id_column] = block.get_first_values(id_column)[case_indices][nodes["document"]]
                yield nodes, np.concatenate([attributions.sentences, attributions.words])
                advance(len(case_indices))


def _select_strongest(nodes: pd.DataFrame, top_count: int) -> pd.DataFrame:
    """Select the `top_count` words and sentences in each direction.

    A word's contribution is its mean over its occurrences, and only words of several authors are ranked.
    """
    nodes = nodes.assign(lowercase_text=nodes["text"].str.lower(), author=pd.factorize(nodes["author_id"])[0])
    author_count = nodes["author"].nunique()
    min_authors = min(author_count, max(_MIN_AUTHORS_PER_WORD, author_count // 100))
    by_word = nodes[nodes["level"] == "word"].groupby("lowercase_text")
    usage = by_word.agg(total=("contribution", "sum"), count=("contribution", "size"), authors=("author", "nunique"))
    usage = usage[usage["authors"] >= min_authors]
    words = pd.DataFrame({"level": "word", "text": usage.index, "contribution": usage["total"] / usage["count"]})
    words["strength"] = usage["total"] / (usage["count"] + _PRIOR_OCCURRENCES)
    sentences = nodes[nodes["level"] == "sent"]
    sentences = sentences.assign(strength=sentences["contribution"])

    tables = []
    for candidates in (words, sentences):
        ranked = candidates.sort_values("strength", key=abs, ascending=False, kind="stable").drop_duplicates("text")
        strongest = ranked.groupby(ranked["strength"] > 0).head(top_count)
        if len(strongest):
            tables.append(strongest.sort_values("strength", ascending=False))
    return pd.concat(tables, ignore_index=True)


def _count_kept_features(selected: SelectedModel) -> dict[str, int]:
    """Return the mean number of features that the members' masks keep, for each trait that has a mask."""
    mean_counts = {}
    for trait in selected.traits:
        column = selected.outcomes.get_column_slice(trait).start
        counts = [fold_member.member.features_kept(column) for fold_member in selected.load_model().members]
        if None not in counts:
            mean_counts[trait] = round(np.mean(np.array(counts)))
    return mean_counts
