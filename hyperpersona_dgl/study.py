"""The public API.

Each method takes one dataclass from `options/`, which `expand_options` turns into the method's parameters and the
`Parameters` section of its docstring. It passes that to one service, imported on first use to keep start-up fast.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperpersona_dgl.options.analysis import CompareOptions, CorrelateOptions
from hyperpersona_dgl.options.coding import SampleOptions
from hyperpersona_dgl.options.common import FilePath
from hyperpersona_dgl.options.features import CountOptions, MeasureOptions, TopicsOptions
from hyperpersona_dgl.options.inference import ExplainOptions, PredictOptions, SimilarOptions
from hyperpersona_dgl.options.methods import expand_options, expand_variadic_options
from hyperpersona_dgl.options.output import (
    DatasetOptions,
    DrawOptions,
    ExampleOptions,
    ExportOptions,
    GraphOptions,
    HypergraphOptions,
    ReportOptions,
    TableOutputOptions,
)
from hyperpersona_dgl.options.store import DeleteOptions, InfoOptions, IngestOptions, QueryOptions, ReencodeOptions
from hyperpersona_dgl.options.training import EvaluateOptions, TrainOptions
from hyperpersona_dgl.options.validation import ValidateOptions

if TYPE_CHECKING:
    import pandas as pd

    from hyperpersona_dgl.inference.model_selector import ModelSelector
    from hyperpersona_dgl.services.graphs import GraphDataset
    from hyperpersona_dgl.services.search import SimilaritySearch


class Study:
    """A study's texts, vectors, labels and models, kept in one DuckDB file.

    It has a method for each `hp` command, whose parameters are that command's options. It holds no connection between
    calls and needs no closing, but it keeps its models, encoder and search index in memory. Every error that the
    caller can correct is a `HyperPersonaError`, and an invalid argument is its subclass `OptionError`.

    Parameters
    ----------
    path : str or path-like, optional
        The store's file, which the first `ingest` creates. The default is the environment variable HP_STORE, or
        ./hyperpersona.duckdb.

    Attributes
    ----------
    path : Path
        The store's file.

    Examples
    --------
    The examples here and in each method assume that the default store holds the bundled sample and one trained run.

    >>> from hyperpersona_dgl import Study
    >>> study = Study("hyperpersona.duckdb")
    >>> study.predict("I stayed up all night worrying about the exam.")["trait"].tolist()
    ['O', 'C', 'E', 'A', 'N']
    """

    def __init__(self, path: FilePath | None = None) -> None:
        from hyperpersona_dgl.storage.store import Store

        self._store = Store(path or os.environ.get("HP_STORE") or "hyperpersona.duckdb")
        self.path = self._store.path

    @cached_property
    def _models(self) -> ModelSelector:
        from hyperpersona_dgl.inference.model_selector import ModelSelector

        return ModelSelector(self._store)

    @cached_property
    def _search(self) -> SimilaritySearch:
        from hyperpersona_dgl.services.search import SimilaritySearch

        return SimilaritySearch(self._store)

    def _run_analysis(self, options: TableOutputOptions, analyze: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        from hyperpersona_dgl.services.result_files import run_analysis

        return run_analysis(self._store, options, analyze)

    @expand_variadic_options(IngestOptions)
    def ingest(self, options: IngestOptions) -> pd.DataFrame:
        """Add texts and labels to the store, creating it if necessary.

        Only new texts are encoded, so a file can be ingested again whenever it grows or is corrected. An interrupted
        ingest resumes. The first ingest fixes `encoder`, `layers`, `context`, `language` and `levels`.

        Returns
        -------
        DataFrame
            One row of counts. `new` texts were encoded, and the `mended` ones among them replace a stored text. The
            others were `already_stored`, and may have been `relabelled`, `moved` to another author, or `updated` in
            their id or other columns. Texts that were deleted earlier are `left_out`. `labels` counts the labels read.

        Raises
        ------
        InputError
            If a source is unreadable or ambiguous, or conflicts with the store. Nothing is stored.

        Examples
        --------
        >>> import pandas as pd
        >>> survey = pd.DataFrame({"id": ["p1", "p2"], "Q3": ["I slept well.", "I feel tense."], "PHQ9": [3, 14]})
        >>> counts = Study().ingest(survey, text_column="Q3", label={"phq": "PHQ9"})
        >>> counts[["new", "labels"]].to_dict("records")
        [{'new': 2, 'labels': 2}]
        """
        from hyperpersona_dgl.services.ingest import ingest_sources

        return ingest_sources(self._store, options)

    @expand_options(ReencodeOptions)
    def reencode(self, options: ReencodeOptions) -> pd.DataFrame:
        """Copy the study into a new store with different encoder settings.

        Texts, authors, labels, columns and user-created tables are copied; runs are not. `language` and `levels` keep
        their values unless they are passed, and without `encoder` so does every other setting.

        Returns
        -------
        DataFrame
            One row with the new store's counts of `documents` and `labels`.

        Raises
        ------
        HyperPersonaError
            If no setting is changed, or if `output` exists and is not an interrupted run of the same copy.

        Examples
        --------
        >>> Study().reencode("no-words.duckdb", levels="doc,sent").to_dict("records")
        [{'documents': 100, 'labels': 500}]
        """
        from hyperpersona_dgl.services.reencode import reencode_store

        return reencode_store(self._store, options)

    @expand_options(DeleteOptions)
    def delete(self, options: DeleteOptions) -> pd.DataFrame:
        """Permanently remove documents, authors or runs from every table and file of the store.

        Later ingests skip a deleted text or author unless `ingest` is passed `readmit`.

        Returns
        -------
        DataFrame
            One row with the counts of deleted `documents` and `runs`, and `trained_on_them`: the ids of the remaining
            runs that were trained on the deleted texts.

        Raises
        ------
        HyperPersonaError
            If an id is not in the store, or `confirm` returns False. Nothing is deleted.

        Examples
        --------
        >>> Study().delete(author="sample-017").to_dict("records")
        [{'documents': 1, 'runs': 0, 'trained_on_them': '1'}]
        """
        from hyperpersona_dgl.services.delete import delete_from_store

        # The index in memory contains the vectors of the texts that are about to be deleted.
        self.__dict__.pop("_search", None)
        return delete_from_store(self._store, options)

    @expand_options(QueryOptions)
    def sql(self, options: QueryOptions) -> pd.DataFrame:
        """Run a read-only SQL query.

        Returns
        -------
        DataFrame
            The query's result.

        Raises
        ------
        HyperPersonaError
            If the query is invalid or is not read-only.

        Examples
        --------
        >>> Study().sql("select count(*) as n from predictions where trait = 'N'")
             n
        0  100
        """
        from hyperpersona_dgl.storage.query import execute_user_query

        with execute_user_query(self._store, options.query) as cursor:
            return cursor.df()

    @expand_options(QueryOptions)
    @contextmanager
    def rows(self, options: QueryOptions) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        """Open a read-only SQL query as a context manager that streams its rows. The store is open within the block.

        Yields
        ------
        columns : list of str
            The column names.
        rows : iterator of tuple
            The rows, fetched one at a time.

        Raises
        ------
        HyperPersonaError
            If the query is invalid or is not read-only.

        Examples
        --------
        >>> with Study().rows("select doc_id from documents order by doc_id") as (columns, rows):
        ...     print(columns, next(rows))
        ['doc_id'] ('sample-001',)
        """
        from hyperpersona_dgl.storage.query import execute_user_query, get_unique_column_names

        with execute_user_query(self._store, options.query) as cursor:
            yield get_unique_column_names(cursor), iter(cursor.fetchone, None)

    @expand_options(InfoOptions)
    def summary(self, options: InfoOptions) -> list[tuple[str, str]]:
        """Describe the store as `info` does, without the cost of importing pandas.

        Returns
        -------
        list of tuple of (str, str)
            The name and value of each item.

        Raises
        ------
        StoreError
            If the store does not exist or cannot be opened.

        Examples
        --------
        >>> dict(Study().summary())["documents"]
        '100'
        """
        if options.model_file:
            from hyperpersona_dgl.services.model_info import summarize_model_file

            return summarize_model_file(options.model_file)
        from hyperpersona_dgl.storage.summary import summarize_store

        return summarize_store(self._store)

    @expand_options(InfoOptions)
    def info(self, options: InfoOptions) -> pd.DataFrame:
        """Describe the store's size, encoder, labels and runs, or with `model_file` that model's card.

        Returns
        -------
        DataFrame
            The columns `item` and `value`.

        Raises
        ------
        StoreError
            If the store does not exist or cannot be opened.

        Examples
        --------
        >>> Study().info().set_index("item").loc["label N", "value"]
        'n = 100; 50 high, 50 low'
        """
        import pandas as pd

        return pd.DataFrame(self.summary(model_file=options.model_file), columns=["item", "value"])

    @expand_options(TrainOptions)
    def train(self, options: TrainOptions) -> pd.DataFrame:
        """Train a model, and store it as a run with a score for every document.

        By default, each labeled document is scored by a member of the model that was not trained on its author.

        Returns
        -------
        DataFrame
            The held-out metrics: `model`, `trait`, `metric`, `value`, the 95% interval from `low` to `high`, and `n`.
            `attrs["run_id"]` is the id of the new run.

        Raises
        ------
        HyperPersonaError
            If a trait has no labels, or too few authors or distinct labels to train on.

        Examples
        --------
        >>> metrics = Study().train(["C", "N"], model="linear", seed=1)
        >>> metrics["trait"].unique().tolist(), metrics.attrs["run_id"]
        (['C', 'N', 'mean'], 2)
        """
        from hyperpersona_dgl.services.train import train_model

        return self._run_analysis(options, lambda: train_model(self._store, options))

    @expand_options(EvaluateOptions)
    def evaluate(self, options: EvaluateOptions) -> pd.DataFrame:
        """Cross-validate models on shared folds or, with `test`, evaluate a trained model on a new sample.

        Returns
        -------
        DataFrame
            The metrics, with the columns of `train`. Unless `test` is passed, the evaluation is stored as a run whose
            id is `attrs["run_id"]`.

        Raises
        ------
        HyperPersonaError
            If there are too few labeled authors for the folds, or if cross-validation options are combined with `test`.

        Examples
        --------
        >>> metrics = Study().evaluate("N", model=["linear", "majority"], folds=3, repeats=1)
        >>> metrics["model"].unique().tolist()
        ['linear', 'majority']
        """
        from hyperpersona_dgl.services.evaluate import evaluate_models

        return self._run_analysis(options, lambda: evaluate_models(self._store, self._models, options))

    @expand_options(PredictOptions)
    def predict(self, options: PredictOptions) -> pd.DataFrame:
        """Score texts, files or the stored documents. If no model has been trained, the shipped model is used.

        A `str` is always a text. Pass a file as `file` or as a `Path`.

        Returns
        -------
        DataFrame
            One row per document and trait: `doc_id`, `trait`, `score`, `label`, `n_words`, `run_id` and `note`. With
            `by_author` or `by_row`, the first column is `author_id` or `row_id`. `note` says why a score or a label
            is missing.

        Raises
        ------
        HyperPersonaError
            Unless exactly one of `text`, `file` and `stored` is passed, or if a trait has no trained model.

        Examples
        --------
        >>> scores = Study().predict(["I worry about everything.", "Today was a calm day."], trait="N")
        >>> scores[["doc_id", "trait", "run_id"]].to_numpy().tolist()
        [['text-1', 'N', 1], ['text-2', 'N', 1]]
        """
        import pandas as pd

        from hyperpersona_dgl.services.predict import predict_scores

        return pd.concat(predict_scores(self._store, self._models, options), ignore_index=True)

    @expand_options(PredictOptions)
    def predict_parts(self, options: PredictOptions) -> Iterator[pd.DataFrame]:
        """Score texts as `predict` does, but return the rows in chunks as they become ready.

        Returns
        -------
        iterator of DataFrame
            Consecutive chunks of the result of `predict`.

        Raises
        ------
        HyperPersonaError
            Unless exactly one of `text`, `file` and `stored` is passed, or if a trait has no trained model.

        Examples
        --------
        >>> sum(len(chunk) for chunk in Study().predict_parts(stored=True, trait="N"))
        100
        """
        from hyperpersona_dgl.services.predict import predict_scores

        return predict_scores(self._store, self._models, options)

    @expand_options(ExplainOptions)
    def explain(self, options: ExplainOptions) -> pd.DataFrame:
        """Attribute a score to sentences and words by integrated gradients.

        Without `doc_id` and `text`, find the sentences and words with the largest contributions in the corpus.

        Returns
        -------
        DataFrame
            `level`, `sentence_no`, `word_no`, `text`, `contribution`, `trait`, `start_char` and `end_char`. `attrs` has
            each trait's `score`, `label`, `note`, `logit` and `baseline`. For the corpus, `n_authors` and `doc_id`
            replace the character offsets.

        Raises
        ------
        HyperPersonaError
            If the document does not exist, or the model has no gradients with respect to the stored vectors.

        Examples
        --------
        >>> contributions = Study().explain("sample-007", "N")
        >>> contributions["level"].unique().tolist()
        ['sent', 'word']
        """
        from hyperpersona_dgl.services.explain import explain_scores

        return explain_scores(self._store, self._models, options)

    @expand_options(SimilarOptions)
    def similar(self, options: SimilarOptions) -> pd.DataFrame:
        """Find the stored documents, sentences or words that are most similar to a text or to a stored document.

        Returns
        -------
        DataFrame
            `doc_id`, `sentence_no`, `word_no`, `text` and `similarity`, most similar first.

        Raises
        ------
        HyperPersonaError
            Unless exactly one of `text` and `doc` is passed, or if the store has no vectors at `level`.

        Examples
        --------
        >>> neighbors = Study().similar("I worry a lot", level="sent", k=5)
        >>> len(neighbors), neighbors["similarity"].is_monotonic_decreasing
        (5, True)
        """
        return self._search.find_neighbors(options)

    @expand_options(ValidateOptions)
    def validate(self, options: ValidateOptions) -> pd.DataFrame:
        """Estimate the accuracy, reliability, validity and fairness of held-out scores, or of measures.

        By default it validates each trait's current model or, if none is trained, the stored measures. It stores
        nothing.

        Returns
        -------
        DataFrame
            One row per `trait`, `metric` and `group`, with the `value`, its 95% interval from `low` to `high`, and `n`.
            `group` is None for the whole sample. A difference between groups has `p`, and `p_holm` within its trait.

        Raises
        ------
        HyperPersonaError
            If there is nothing to validate, a column or label does not exist, or there are too few authors.

        Examples
        --------
        >>> table = Study().validate("N", by="condition")
        >>> table.query("group.isna()")["metric"].tolist()[:3]
        ['auc', 'kappa', 'r']
        """
        from hyperpersona_dgl.services.validate import validate_scores

        return self._run_analysis(options, lambda: validate_scores(self._store, self._models, options))

    @expand_options(CompareOptions)
    def compare(self, options: CompareOptions) -> pd.DataFrame:
        """Compare predicted scores between the groups, or along the numbers or dates, in an ingested column.

        A column that varies within authors, such as a wave, is compared within authors. `trait` may also name a stored
        measure.

        Returns
        -------
        DataFrame
            One row per trait and contrast, with the `difference`, the standardized `effect`, its 95% interval from
            `low` to `high`, `p`, `p_holm` and the group sizes. The `observed_` columns give the same comparison of the
            stored labels. `controls` says how each control was fitted, and `note` why a row has no `p`.
            `attrs["trajectory"]` lists the adjusted mean of each group, date or range of a number.

        Raises
        ------
        HyperPersonaError
            If a column does not exist, or has too few authors to compare.

        Examples
        --------
        >>> comparison = Study().compare("condition", control="age", trait="N")
        >>> comparison["trait"].tolist()
        ['N']
        """
        from hyperpersona_dgl.services.compare import compare_scores

        return self._run_analysis(options, lambda: compare_scores(self._store, self._models, options))

    @expand_options(CorrelateOptions)
    def correlate(self, options: CorrelateOptions) -> pd.DataFrame:
        """Correlate words, phrases, dictionary categories, topics or measures with a label or an ingested column.

        Returns
        -------
        DataFrame
            One row per outcome and feature. `effect` is the partial correlation, `low` to `high` its 95% interval, `q`
            the false discovery rate, and `n_authors` the number of authors who use the feature. With `sentences`, one
            row per sentence that contains the feature.

        Raises
        ------
        HyperPersonaError
            If the outcome does not exist or has too few authors, or if the requested features are not stored.

        Examples
        --------
        >>> correlations = Study().correlate("N", control="age", all=True)
        >>> "the" in correlations["feature"].tolist()
        True
        """
        from hyperpersona_dgl.services.correlate import correlate_features

        return self._run_analysis(options, lambda: correlate_features(self._store, options))

    @expand_options(CountOptions)
    def count(self, options: CountOptions) -> pd.DataFrame:
        """Count a dictionary's categories in each document, and store the counts.

        Returns
        -------
        DataFrame
            `doc_id` or `author_id`, `n_words`, and one column per category: its percentage of the words or, for a
            weighted lexicon, its score.

        Raises
        ------
        HyperPersonaError
            If the dictionary is unreadable, or the store has no documents.

        Examples
        --------
        >>> import pandas as pd
        >>> dictionary = pd.DataFrame({"term": ["worr*", "friend*"], "category": ["fear", "social"]})
        >>> Study().count(dictionary).columns.tolist()
        ['doc_id', 'n_words', 'fear', 'social']
        """
        from hyperpersona_dgl.services.count import count_categories

        return count_categories(self._store, options)

    @expand_options(TopicsOptions)
    def topics(self, options: TopicsOptions) -> pd.DataFrame:
        """Cluster the stored sentences into topics without using labels, and store each document's topic shares.

        Returns
        -------
        DataFrame
            One row per topic, with its typical words and its `stability` when refitted on half of the authors.

        Raises
        ------
        HyperPersonaError
            If the store has too few sentences for `k` topics.

        Examples
        --------
        >>> len(Study().topics(k=3))
        3
        """
        from hyperpersona_dgl.services.topics import find_topics

        return self._run_analysis(options, lambda: find_topics(self._store, options))

    @expand_options(MeasureOptions)
    def measure(self, options: MeasureOptions) -> pd.DataFrame:
        """Score texts on validated measures, or on your own statements, without labels or training.

        A shipped measure's score is in standard deviations of its reference sample. The scores of the stored documents
        are saved for `compare`, `correlate`, `report`, `export` and SQL.

        Returns
        -------
        DataFrame
            `doc_id` or `author_id`, `measure`, `score`, `n_words` and `note`. For one own measure with enough
            statements and texts, `attrs` has their split-half `reliability`, and the `misplaced` ones that lie nearer
            to the opposite side. With `list`, the cards: `measure`, `description`, `language`, `validity`,
            `validated_on`, `trained_on` and more.

        Raises
        ------
        HyperPersonaError
            If `items` is unreadable, a name is unknown, or a measure is not validated in the language.

        Examples
        --------
        >>> import pandas as pd
        >>> items = pd.DataFrame({"text": ["I worry all the time.", "I feel calm and safe."], "key": ["+", "-"]})
        >>> study = Study()
        >>> len(study.measure("worry", items=items))
        100
        >>> study.measure("worry", "I can hardly sleep these days.")["doc_id"].tolist()
        ['text-1']
        """
        from hyperpersona_dgl.services.measure import run_measure

        return run_measure(self._store, options)

    @expand_options(DrawOptions)
    def draw(self, options: DrawOptions) -> Path:
        """Draw a document's hypergraph or hierarchy as SVG, PDF or PNG.

        Returns
        -------
        Path
            The path of the file.

        Raises
        ------
        OutputError
            If `output` has an unsupported suffix, belongs to a store, or exists and `force` is False.

        Examples
        --------
        >>> Study().draw("sample-007", "graph.svg", kind="hierarchy", sentences="0-1").name
        'graph.svg'
        """
        from hyperpersona_dgl.services.draw import draw_document

        return draw_document(self._store, options)

    @expand_options(ReportOptions)
    def report(self, options: ReportOptions) -> Path:
        """Write a self-contained HTML report of the study.

        Returns
        -------
        Path
            The path of the file.

        Raises
        ------
        OutputError
            If `output` has an unsupported suffix, belongs to a store, or exists and `force` is False.

        Examples
        --------
        >>> Study().report("for-sharing.html", no_text=True).name
        'for-sharing.html'
        """
        from hyperpersona_dgl.services.report import write_report

        return write_report(self._store, self._models, options)

    @expand_options(SampleOptions)
    def sample(self, options: SampleOptions) -> pd.DataFrame:
        """Write uncoded texts as a sheet to code, which `ingest` reads back as `labels`.

        The store records which texts were drawn at random. Those that `uncertain` chooses are trained on, but never
        count toward agreement or prevalence.

        Returns
        -------
        DataFrame
            The sheet: `doc_id`, `text`, and an empty column for each label or multi-label column to code.

        Raises
        ------
        InsufficientDataError
            If no text is left to code, or `uncertain` is set and no model of the codes has been trained.
        OutputError
            If `output` is not a .csv or .xlsx file, belongs to a store, or exists and `force` is False.

        Examples
        --------
        >>> Study().sample(20, "to-code.xlsx", trait="themes").columns.tolist()
        ['doc_id', 'text', 'themes']
        """
        from hyperpersona_dgl.services.sample import write_sample

        return write_sample(self._store, self._models, options)

    @expand_options(ExportOptions)
    def export(self, options: ExportOptions) -> Path:
        """Write a table, hypergraphs or the model to a file.

        Predictions have one row per evaluated case, unless `by_author`, `by_row` or `by_document` is set.

        Returns
        -------
        Path
            The path of the file.

        Raises
        ------
        OutputError
            If `output` has an unsupported suffix, belongs to a store, or exists and `force` is False.

        Examples
        --------
        >>> Study().export("predictions", "scores.xlsx").name
        'scores.xlsx'
        """
        from hyperpersona_dgl.services.export import Exporter

        return Exporter(self._store, self._models, options).write()

    @expand_options(ExampleOptions)
    def example(self, options: ExampleOptions) -> Path:
        """Write a bundled example file, whose texts are model-written and model-labelled.

        Returns
        -------
        pathlib.Path
            The file that was written.

        Raises
        ------
        HyperPersonaError
            If there is no such example, or the file exists.

        Examples
        --------
        >>> Study().example("sample", "example.csv").name
        'example.csv'
        """
        from hyperpersona_dgl.services.example import write_example

        return write_example(self._store, options)

    @expand_options(GraphOptions)
    def graph(self, options: GraphOptions) -> Any:
        """Load a document as a DGL heterograph.

        Returns
        -------
        dgl.DGLGraph
            The node types are `doc`, `sent` and `word`, each with a `vector` feature. The edge types are `word_to_sent`
            and `sent_to_doc`, each with a `weight` feature. Without the sentence level, the edges are `word_to_doc`.

        Raises
        ------
        HyperPersonaError
            If the document or one of the levels is not stored.

        Examples
        --------
        >>> Study().graph("sample-007").ntypes
        ['doc', 'sent', 'word']
        """
        from hyperpersona_dgl.services.graphs import load_heterograph

        return load_heterograph(self._store, options.doc_id, options.levels)

    @expand_options(HypergraphOptions)
    def hypergraph(self, options: HypergraphOptions) -> Any:
        """Load a document as a HyperNetX hypergraph.

        Returns
        -------
        hypernetx.Hypergraph
            The node `w0.3` is word 3 of sentence 0. The hyperedges are the sentences `s0`, `s1` and so on, and `doc`.

        Raises
        ------
        HyperPersonaError
            If the document or its word vectors are not stored.

        Examples
        --------
        >>> "w0.0" in Study().hypergraph("sample-007").edges["s0"]
        True
        """
        from hyperpersona_dgl.services.graphs import load_hypergraph

        return load_hypergraph(self._store, options.doc_id)

    @expand_options(DatasetOptions)
    def dataset(self, options: DatasetOptions) -> GraphDataset:
        """Return the labeled authors or rows as a dataset of graphs, which are read from the store on access.

        Returns
        -------
        GraphDataset
            A sequence of (heterograph, labels) pairs. A missing label is NaN, and a class is its code. Split it by its
            `groups`, so that no author or text is on both sides. Iterating is much faster than indexing.

        Raises
        ------
        HyperPersonaError
            If a trait has no labels, or one of the levels is not stored.

        Examples
        --------
        >>> dataset = Study().dataset("N")
        >>> graph, labels = dataset[0]
        >>> len(dataset), tuple(labels.shape)
        (100, (1,))
        """
        from hyperpersona_dgl.services.graphs import GraphDataset

        return GraphDataset(self._store, options.trait, options.levels)
