"""Measure how well the default model is calibrated on texts that are much shorter than its training texts.

    python benchmarks/short_texts.py DATA WORK [--task worry]

DATA and WORK are those of suite.py. Each case's opening words are encoded alone, and scored by the member that was not
trained on the case. R squared equals r squared only if the scores have the right mean and spread, so their ratio
measures the calibration. The task "harmony" trains on the 40 people of DATA/validation/harmony_wellbeing.csv.gz who
gave four answers, and tests on the ten words of each of the 60 others.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from suite import get_task_questions, open_corpus_study

from hyperpersona_dgl import Study
from hyperpersona_dgl.datasets.training_data import load_training_data
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.evaluation.cross_fitting import cross_fit, make_training_splits
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.model.kinds.hyperpersona.model import HyperPersonaModel
from hyperpersona_dgl.options.training import FitOptions
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array

TASKS = ("harmony", "depression", "depression: paragraphs", "empathy", "worry", "vlogs", "blogs")
PREFIX_WORD_COUNTS = (10, 30)  # a list of words or one sentence, and a few sentences
HARMONY_TRAITS = ["hils", "swls"]
HARMONY_ANSWER_COUNT = 4


def summarize_scores(labels: Array, scores: Array) -> dict[str, Any]:
    """Return R squared and r squared, as means over the columns of `labels` and `scores` [cases, columns]."""
    determination = np.mean(1 - ((labels - scores) ** 2).mean(axis=0) / labels.var(axis=0))
    squared_correlation = (pd.DataFrame(labels).corrwith(pd.DataFrame(scores)) ** 2).mean()
    return {"R2": determination, "r2": squared_correlation, "ratio": determination / squared_correlation}


def evaluate_harmony(data_directory: Path) -> list[dict[str, Any]]:
    """Train on the people who gave every answer, and test on the others."""
    table = pd.read_csv(data_directory / "validation" / "harmony_wellbeing.csv.gz")
    is_complete = table.groupby("author")["text"].transform("size") == HARMONY_ANSWER_COUNT
    test_table = table[~is_complete]
    with tempfile.TemporaryDirectory() as directory:
        study = Study(Path(directory) / "harmony.duckdb")
        study.ingest(table[is_complete], author_column="author", label={name: name for name in HARMONY_TRAITS})
        study.train()
        scores = [study.predict(test_table["text"].tolist(), trait=name)["score"] for name in HARMONY_TRAITS]
    return [{"words": 10, **summarize_scores(test_table[HARMONY_TRAITS].to_numpy(), np.column_stack(scores))}]


def evaluate_prefixes(study: Study, task: str) -> list[dict[str, Any]]:
    """Cross-fit the model on whole cases, and test it on their prefixes."""
    data = load_training_data(Store(study.path), FitOptions(question=get_task_questions(task)), HyperPersonaModel)
    problem = data.problem
    splits = make_training_splits(HyperPersonaModel, data.units, seed=0).splits
    fold_results = cross_fit(HyperPersonaModel, problem, data.units.labels, splits, seed=0)
    pipeline = EncodingPipeline(problem.signature.spec, problem.signature.precision)
    rows = []
    for word_count in PREFIX_WORD_COUNTS:
        logits = np.empty(data.units.labels.shape)
        for result in fold_results:
            texts = [" ".join(problem.cases.texts[row].split()[:word_count]) for row in result.split.test]
            encoded = pipeline.encode(texts)
            batch = Batch(texts, encoded.docs, np.full(len(texts), None), np.ones(len(texts), int), encoded)
            logits[result.split.test] = result.member.logits(batch)
        rows.append({"words": word_count, **summarize_scores(data.units.labels, data.units.outcomes.to_scores(logits))})
    return rows


def main() -> None:
    """Print a row for each task and length."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--task", action="append", choices=TASKS)
    arguments = parser.parse_args()
    rows = []
    for task in arguments.task or TASKS:
        if task == "harmony":
            task_rows = evaluate_harmony(arguments.data)
        else:
            study = open_corpus_study(arguments.data, arguments.work, "default", corpus=task.partition(":")[0])
            task_rows = evaluate_prefixes(study, task)
        rows += [{"task": task, **row} for row in task_rows]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
