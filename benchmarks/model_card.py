"""Measure the shipped model: accuracy and calibration by text length, transfer to vlogs, and int8 against fp32.

python benchmarks/model_card.py ESSAYS_STORE VLOGS_STORE
"""

import argparse

import numpy as np
import pandas as pd

from hyperpersona_dgl import Study
from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.evaluation.summary import compute_calibration_error
from hyperpersona_dgl.inference.inputs import make_text_documents
from hyperpersona_dgl.inference.model_selector import ModelSelector
from hyperpersona_dgl.inference.scoring import score_texts
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.stats.weighted_metrics import compute_binary_metrics
from hyperpersona_dgl.storage.store import Store

TRAITS = list(BIG_FIVE_NAMES)
PREFIX_WORD_COUNTS = (15, 50, 150)  # a short answer, a post and a paragraph
PREFIX_SAMPLE_SIZE = 600  # essays, which give the mean accuracy of five traits a standard error of about 0.01
PRECISION_SAMPLE_SIZE = 20  # texts per corpus, since fp32 is slow


def load_labeled_texts(study: Study) -> pd.DataFrame:
    """Return each document's text and a column per trait, indexed by doc_id."""
    labels = study.sql("from labels").pivot(index="doc_id", columns="trait", values="value")
    return study.sql("select doc_id, text from documents").set_index("doc_id").join(labels)


def score_stored_texts(study: Study) -> pd.DataFrame:
    """Return the shipped model's scores, with a column per trait, indexed by doc_id."""
    return study.predict(stored=True, model_file="shipped").pivot(index="doc_id", columns="trait", values="score")


def print_accuracy(name: str, labels: pd.DataFrame, scores: pd.DataFrame) -> None:
    """Print the mean accuracy, AUC and expected calibration error, and then each trait's calibration error."""
    scores = scores.dropna()
    weights = np.ones((1, len(scores)))
    trait_metrics = []
    calibration_errors = []
    for trait in TRAITS:
        y_true = labels[trait][scores.index].to_numpy()
        y_score = scores[trait].to_numpy()
        trait_metrics.append(compute_binary_metrics(y_true, y_score, weights))
        calibration_errors.append(compute_calibration_error(y_true, y_score))
    means = pd.DataFrame(trait_metrics).map(np.mean).mean()
    print(
        f"{name}: n {len(scores)}, accuracy {means.accuracy:.3f}, AUC {means.auc:.3f},",
        f"ECE {np.mean(calibration_errors):.3f}",
        np.round(calibration_errors, 3),
        flush=True,
    )


def print_accuracy_by_length(study: Study, essays: pd.DataFrame) -> None:
    """Score a prefix of each essay with the member that was not trained on that essay."""
    (shipped,) = ModelSelector(Store(study.path)).select_models(model_file="shipped")
    documents = shipped.annotate_leakage(make_text_documents(essays["text"].tolist()))
    for word_count in PREFIX_WORD_COUNTS:
        prefixes = documents["text"].str.split().str[:word_count].str.join(" ")
        cases = Cases.from_groups(documents.assign(text=prefixes), "doc_id")
        chunks = [predictions for _, (predictions,) in score_texts([(shipped.load_model(), cases)], ExecutionConfig())]
        scores = pd.DataFrame(np.concatenate([chunk.scores for chunk in chunks]), essays.index, TRAITS)
        notes = np.concatenate([chunk.notes for chunk in chunks])
        print_accuracy(f"first {word_count} words", essays, scores[pd.isna(notes)])


def print_transfer(study: Study, vlogs: pd.DataFrame) -> None:
    """Print each trait's correlation with the vlogs' ratings, and its mean score."""
    scores = score_stored_texts(study)
    correlations = scores.corrwith(vlogs[TRAITS]).round(3).to_dict()
    mean_scores = scores.mean().round(3).to_dict()
    print(f"vlogs: n {len(scores.dropna())} r {correlations} mean score {mean_scores}")


def print_quantization_error(name: str, study: Study, texts: pd.Series) -> None:
    """Print the absolute difference between the int8 and fp32 scores of a sample of `texts`."""
    sample = texts.sample(PRECISION_SAMPLE_SIZE, random_state=0).tolist()
    int8_scores = study.predict(sample, model_file="shipped", precision="int8")["score"]
    fp32_scores = study.predict(sample, model_file="shipped", precision="fp32")["score"]
    errors = (int8_scores - fp32_scores).abs()
    print(f"int8 against fp32 on {name}: mean {errors.mean():.4f}, max {errors.max():.4f}", flush=True)


def main() -> None:
    """Print every figure of the model card."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("essays_study", type=Study, metavar="ESSAYS_STORE")
    parser.add_argument("vlogs_study", type=Study, metavar="VLOGS_STORE")
    arguments = parser.parse_args()
    essays = load_labeled_texts(arguments.essays_study)
    vlogs = load_labeled_texts(arguments.vlogs_study)
    print_accuracy("whole essays", essays, score_stored_texts(arguments.essays_study))
    print_accuracy_by_length(arguments.essays_study, essays.sample(PREFIX_SAMPLE_SIZE, random_state=0))
    print_transfer(arguments.vlogs_study, vlogs)
    print_quantization_error("essays", arguments.essays_study, essays["text"])
    print_quantization_error("vlogs", arguments.essays_study, vlogs["text"])


if __name__ == "__main__":
    main()
