"""The `explain` command: attribute one text's scores, or rank what contributes most in the stored corpus."""

import logging

import pandas as pd

from hyperpersona_dgl.analysis.corpus_explanation import explain_corpus
from hyperpersona_dgl.analysis.explanation import is_explainable
from hyperpersona_dgl.analysis.measure_explanation import explain_measured_corpus, explain_measured_text
from hyperpersona_dgl.analysis.text_explanation import TraitExplanation, explain_document, explain_new_text
from hyperpersona_dgl.exceptions import ModelError, OptionError
from hyperpersona_dgl.inference.measure_selection import resolve_measures
from hyperpersona_dgl.inference.model_selector import ModelSelector, SelectedModel
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.options.inference import ExplainOptions
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)


def explain_scores(store: Store, selector: ModelSelector, options: ExplainOptions) -> pd.DataFrame:
    """Return the contributions of sentences and words for a stored document, a new text, or else the corpus."""
    if options.doc_id is not None and options.text is not None:
        raise OptionError(f"Give a document's id or {format_option('text')}, not both.")
    if options.measure:
        return _explain_measures(store, options)
    if options.language:
        raise OptionError(f"{format_option('language')} applies only with {format_option('measure')}. Omit it.")
    models = selector.select_models(options.trait, options.run, options.model_file)
    _check_explainable(models)

    if options.doc_id is None and options.text is None:
        table = explain_corpus(store, models, options.k)
        width = models[0].load_model().signature.spec.width
        for trait, kept_count in table.attrs["features_kept"].items():
            logger.info(f"{trait}: the mask kept {kept_count} of {width} features.")
    else:
        if options.doc_id is None:
            explanation = explain_new_text(models, options.text or "", options.device)
        else:
            explanation = explain_document(store, models, options.doc_id, options.device)
        for trait_explanation in explanation.traits:
            logger.info(_describe_score(trait_explanation))
        table = explanation.to_frame()
    logger.info(
        "This describes the model, not the people. For the words that correlate with labels, use `hp correlate`."
    )
    return table


def _explain_measures(store: Store, options: ExplainOptions) -> pd.DataFrame:
    if options.trait or options.run is not None:
        raise OptionError(
            f"{format_option('measure')} cannot be combined with {format_option('trait')} or {format_option('run')}."
        )
    measures = resolve_measures(store, options.measure, options.language)
    execution = ExecutionConfig(device=options.device)
    if options.doc_id is None and options.text is None:
        return explain_measured_corpus(store, measures, options.k, execution)
    explanation = explain_measured_text(store, measures, options.doc_id, options.text, execution)
    for measure_explanation in explanation.traits:
        logger.info(_describe_score(measure_explanation))
    return explanation.to_frame()


def _check_explainable(models: list[SelectedModel]) -> None:
    for selected in models:
        model = selected.load_model()
        if not is_explainable(model):
            raise ModelError(
                f"hp explain needs gradients with respect to the stored vectors, which the {model.kind.name} model "
                f"does not allow. Give {format_option('run')} with a default or linear model, or use `hp correlate`."
            )


def _describe_score(explanation: TraitExplanation) -> str:
    """Return a note that gives a score, and the quantity to which its contributions sum."""
    heading = f"{explanation.trait}: score {explanation.score:.3f}"
    if explanation.kind == "categorical":
        heading += f" for {explanation.label}"
    if explanation.note:
        heading += f" ({explanation.note})"
    quantity = "the score" if explanation.kind == "continuous" else f"its logit, {explanation.logit:+.3f},"
    return (
        f"{heading}. The sentences add up to the difference between {quantity} and that of an average text of this "
        f"length, {explanation.baseline:+.3f}."
    )
