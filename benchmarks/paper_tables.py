"""Reproduce the paper's Tables 4 and 6, with its recipe on an 80/20 split.

    hp ingest essays.csv --encoder paper --context sentence --store paper.duckdb    # or --context isolated
    python benchmarks/paper_tables.py paper.duckdb results.jsonl

It takes hours, and resumes by trait and variant. The column `best_epoch_on_test` is the only result in the project
for which test documents select anything.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from hyperpersona_dgl.datasets.training_data import TrainingData, load_training_data
from hyperpersona_dgl.evaluation.cross_fitting import Split, make_training_splits
from hyperpersona_dgl.model.interface import Task
from hyperpersona_dgl.model.kinds.paper import PaperModel
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.options.training import FitOptions
from hyperpersona_dgl.stats.weighted_metrics import compute_binary_metrics
from hyperpersona_dgl.storage.store import Store

LEVEL_VARIANTS = ("doc,sent,word", "doc,sent", "doc,word", "sent", "word")  # the first is the full model
TABLE_4_METRICS = ["accuracy", "f1", "precision", "recall", "macro_f1"]


def evaluate_trait(data: TrainingData, split: Split, column: int) -> list[dict[str, Any]]:
    """Return the test metrics at the epoch that validation selects, and at the epoch that is best on the test set."""
    labels = data.units.labels
    iter_chunks = data.problem.loader.iter_chunks
    task = Task(labels, split.train, split.validation, (0, 0))
    trainer = PaperModel.create_trainers(data.problem, task)[column]
    epoch_metrics = []

    def record_test_metrics() -> None:
        logits = np.empty((len(labels), 1))
        for chunk in iter_chunks(split.test):
            trainer.predict(chunk, split.test, logits)
        weights = np.ones((1, len(split.test)))
        metrics = compute_binary_metrics(labels[split.test, column], expit(logits[split.test, 0]), weights)
        epoch_metrics.append({name: float(values[0]) for name, values in metrics.items()})

    train_networks([trainer], iter_chunks, record_test_metrics)
    selected_epochs = {
        "chosen_without_test": np.argmin(trainer.history["validation_loss"]),
        "best_epoch_on_test": np.argmax([metrics["accuracy"] for metrics in epoch_metrics]),
    }
    return [
        {"column": selection, "epoch": int(epoch) + 1, "n": len(split.test), **epoch_metrics[epoch]}
        for selection, epoch in selected_epochs.items()
    ]


def print_tables(results: pd.DataFrame) -> None:
    """Print both tables, in percent, for each way of selecting the epoch."""
    pivot_options = {"margins": True, "margins_name": "mean", "sort": False}
    for selection, rows in results.groupby("column", sort=False):
        for metric in ("accuracy", "auc"):
            table = rows.pivot_table(metric, "levels", "trait", **pivot_options)[:-1]  # without the mean over variants
            print(f"\nTable 6, {metric}, {selection}\n{(100 * table).round(2).to_string()}")
        full_model_rows = rows[rows["levels"] == LEVEL_VARIANTS[0]]
        if len(full_model_rows):
            table = full_model_rows.pivot_table(TABLE_4_METRICS, "trait", **pivot_options)
            print(f"\nTable 4, {selection}\n{(100 * table).round(2).to_string()}")


def main() -> None:
    """Train each variant and trait that has no result yet, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("results", type=Path)
    parser.add_argument("--levels", action="append", help="a variant; all five by default")
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    arguments.results.touch()
    rows = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    for levels in arguments.levels or LEVEL_VARIANTS:
        options = FitOptions(levels=levels, epochs=arguments.epochs)
        data = load_training_data(Store(arguments.store), options, PaperModel)
        (split,) = make_training_splits(PaperModel, data.units, seed=0).splits
        for column, trait in enumerate(data.units.outcomes.names):
            if any(row["levels"] == levels and row["trait"] == trait for row in rows):
                continue
            new_rows = [{"levels": levels, "trait": trait, **row} for row in evaluate_trait(data, split, column)]
            rows += new_rows
            with arguments.results.open("a") as file:
                file.write("".join(json.dumps(row) + "\n" for row in new_rows))
    print_tables(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
