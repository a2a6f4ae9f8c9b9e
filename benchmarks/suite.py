"""Evaluate the default model on six corpora, beside the default recipe of R's text package and our own baselines.

    python benchmarks/suite.py DATA WORK [--system default] [--task worry] [--people 150]

DATA is the directory of corpora that docs/accuracy.md lists. WORK holds a store for each encoder and corpus, and every
finished result, so the benchmark resumes. With all data, a result is that of `hp evaluate` on ten folds. With fewer
people, it is the mean over several random samples of that many authors, each with one case, tested on other authors.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyperpersona_dgl import Study
from hyperpersona_dgl.datasets.training_data import load_training_data
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.cross_fitting import Split, cross_fit
from hyperpersona_dgl.model.interface import Fit, Problem, Task
from hyperpersona_dgl.model.kinds import get_model_class, register
from hyperpersona_dgl.model.kinds.hyperpersona.head_inputs import SharedInputs, extract_shared_inputs
from hyperpersona_dgl.model.kinds.hyperpersona.model import HyperPersonaModel
from hyperpersona_dgl.options.training import FitOptions
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array

DEPRESSION_QUESTIONS = {
    "words": ["Depword", "Worword"],
    "phrases": ["Depphrase", "Worphrase"],
    "paragraphs": ["Deptext", "Wortext"],
}
# Each corpus's path within DATA, and its options for `Study.ingest`.
CORPORA: dict[str, tuple[str, dict[str, Any]]] = {
    "depression": (
        "depression.csv",
        {
            "text_column": [name for questions in DEPRESSION_QUESTIONS.values() for name in questions],
            "label": {"phq": "PHQ9tot", "gad": "GAD7tot"},
        },
    ),
    "empathy": (
        "empathy.csv",
        {"text_column": "essay", "author_column": "response_id", "label": ["empathy=empathy", "distress=distress"]},
    ),
    "worry": (
        "worry.csv",
        {"text_column": "text_long", "label": {name: name for name in ("worry", "anxiety", "fear", "sadness")}},
    ),
    "vlogs": ("youtube/transcripts", {"labels": "youtube/scores.csv", "scale": "1-7"}),
    "blogs": (
        "blog-posts.csv",
        {"labels": "blog-authors.csv", "author_column": "user_id", "label": ["age=age", "gender=gender"]},
    ),
    "essays": ("essays.csv", {}),
}
TASKS = ["depression", *(f"depression: {answer_type}" for answer_type in DEPRESSION_QUESTIONS), *list(CORPORA)[1:]]
ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "default": {"encoder": "default"},
    "best": {"encoder": "best"},
    "peer": {"encoder": "paper", "layers": "11", "levels": "doc,sent"},
}
EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
ITEM_FILES = {"phq": "low-mood.csv", "gad": "worry.csv", "worry": "worry.csv", "anxiety": "worry.csv"}
ALL_AUTHORS = 0  # the sample size that stands for the whole corpus
SAMPLE_COUNTS = {50: 10, 150: 6, 300: 6}  # by sample size; smaller samples vary more
MAX_TEST_CASES = 400  # for each sample, which bounds the time to score them
MIN_TEST_AUTHORS = 50  # a corpus that would leave fewer is skipped


@register
class AblatedModel(HyperPersonaModel):
    """The default model without any graph transformer, which shows what the network adds."""

    name = "no-network"

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Compute the readout of every case."""
        problem.shared(extract_readout)

    @classmethod
    def fit_together(cls, problem: Problem, tasks: Sequence[Task]) -> list[Fit]:
        """Fit a head on the readout for each task."""
        return [cls.fit_head(problem, task, problem.shared(extract_readout)) for task in tasks]


def extract_readout(problem: Problem) -> SharedInputs:
    """Return the default model's features, except those of the network."""
    return extract_shared_inputs(problem, pretrained=None)


@dataclass(frozen=True)
class System:
    """An `encoder` and the `models` that are evaluated together on it, of which the first is the system's own."""

    encoder: str
    models: tuple[str, ...]
    sample_sizes: tuple[int, ...]
    uses_items: bool = False


SYSTEMS = {
    "peer": System("peer", ("linear",), (ALL_AUTHORS, 50, 150, 300)),
    "default": System("default", ("hyperpersona", AblatedModel.name), (ALL_AUTHORS, 50, 150)),
    "linear": System("default", ("linear", "tfidf"), (ALL_AUTHORS,)),
    "items": System("default", ("hyperpersona",), (50,), uses_items=True),
    "best": System("best", ("hyperpersona",), (ALL_AUTHORS,)),
}


def open_corpus_study(data_directory: Path, work_directory: Path, encoder: str, corpus: str) -> Study:
    """Return the corpus's study, after ingesting it unless a marker file says that this is complete."""
    study = Study(work_directory / f"{encoder}-{corpus}.duckdb")
    marker_path = study.path.with_suffix(".done")
    if not marker_path.exists():
        relative_path, corpus_options = CORPORA[corpus]
        options = corpus_options | ENCODER_OPTIONS[encoder]
        if "labels" in options:
            options["labels"] = data_directory / options["labels"]
        study.ingest(data_directory / relative_path, **options)
        marker_path.touch()
    return study


def get_task_questions(task: str) -> list[str] | None:
    """Return the questions that `task` is restricted to, if any."""
    return DEPRESSION_QUESTIONS.get(task.partition(": ")[2])


def evaluate_full_corpus(study: Study, system: System, task: str, data_directory: Path) -> list[dict[str, Any]]:
    """Return the metrics of one cross-validation. Essays has published folds."""
    options: dict[str, Any] = (
        {"folds_file": data_directory / "essays-folds.csv"} if task == "essays" else {"repeats": 1}
    )
    return study.evaluate(model=system.models, question=get_task_questions(task), **options).to_dict("records")


def sample_split(units: Units, sample_size: int, seed: int) -> Split:
    """Sample `sample_size` groups to train on, with one case each, and test on some of the others."""
    rng = np.random.default_rng([sample_size, seed])
    order = rng.permutation(len(units))
    groups, first_positions = np.unique(units.groups[order], return_index=True)
    sampled = rng.permutation(len(groups))[:sample_size]
    fit_indices = order[first_positions[sampled]]
    test_indices = order[~np.isin(units.groups[order], groups[sampled])][:MAX_TEST_CASES]
    validation_count = sample_size // 8
    return Split(seed, fit_indices[validation_count:], fit_indices[:validation_count], np.sort(test_indices))


def evaluate_samples(study: Study, system: System, task: str, sample_size: int) -> list[dict[str, Any]]:
    """Return each model's mean result on each trait over several samples, or nothing if the task does not apply."""
    items = None
    if system.uses_items:
        traits = set(study.sql("select trait from traits")["trait"]) & set(ITEM_FILES)
        if not traits:
            return []
        items = {trait: EXAMPLES_DIRECTORY / ITEM_FILES[trait] for trait in sorted(traits)}
    options = FitOptions(question=get_task_questions(task), items=items)
    data = load_training_data(Store(study.path), options, get_model_class(system.models[0]))
    units = data.units
    if units.group_count < sample_size + MIN_TEST_AUTHORS:
        return []

    splits = [sample_split(units, sample_size, seed) for seed in range(SAMPLE_COUNTS[sample_size])]
    rows = []
    for model in system.models:
        sample_values = [
            compute_column_metrics(units, result.split.test, result.predict_test_units(data.problem))
            for result in cross_fit(get_model_class(model), data.problem, units.labels, splits, seed=0)
        ]
        for outcome, value in zip(units.outcomes, np.mean(sample_values, axis=0), strict=True):
            metric = "r" if outcome.kind == "continuous" else "accuracy"
            rows.append({"model": model, "trait": outcome.name, "metric": metric, "value": value})
    return rows


def compute_column_metrics(units: Units, test_indices: Array, scores: Array) -> list[Any]:
    """Return the accuracy of each binary column of `scores` [test units, columns], and the r of each other."""
    columns = zip(units.labels[test_indices].T, scores.T, units.outcomes.binary, strict=True)
    return [
        np.mean((y_score >= 0.5) == y_true) if is_binary else np.corrcoef(y_true, y_score)[0, 1]
        for y_true, y_score, is_binary in columns
    ]


def print_results(results: pd.DataFrame) -> None:
    """Print for each sample size a row for each task and metric, and the mean r over all continuous outcomes."""
    results = results[results["trait"] != "mean"]
    is_primary_model = results["model"] == results["system"].map(lambda name: SYSTEMS[name].models[0])
    results = results.assign(column=results["system"].where(is_primary_model, results["model"]))
    for sample_size, rows in results[results["metric"].isin(["r", "accuracy"])].groupby("people"):
        table = rows.pivot_table("value", ["task", "metric"], "column", sort=False)
        correlations = rows[rows["metric"] == "r"].pivot_table("value", ["task", "trait"], "column", sort=False)
        table.loc[("mean of outcomes", "r"), :] = correlations.mean(skipna=False)
        print(f"\n{sample_size or 'All'} people\n{table.round(3).to_string()}")
    differences = results[(results["column"] == "default") & results["metric"].str.contains("_minus_")]
    print("\nThe default minus the same model without its network, with 95% intervals")
    print(differences[["task", "trait", "metric", "value", "low", "high"]].round(3).to_string(index=False))


def run_task(arguments: argparse.Namespace, system_name: str, task: str, sample_size: int) -> list[dict[str, Any]]:
    """Return the result rows of one system on one task at one sample size."""
    system = SYSTEMS[system_name]
    study = open_corpus_study(arguments.data, arguments.work, system.encoder, corpus=task.partition(":")[0])
    if sample_size == ALL_AUTHORS:
        rows = evaluate_full_corpus(study, system, task, arguments.data)
    else:
        rows = evaluate_samples(study, system, task, sample_size)
    return [{"system": system_name, "task": task, "people": sample_size, **row} for row in rows]


def main() -> None:
    """Run each combination that has no result yet, and print all results."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", action="append", choices=list(SYSTEMS))
    parser.add_argument("--task", action="append", choices=TASKS)
    parser.add_argument("--people", action="append", type=int, help=f"the sample size; {ALL_AUTHORS} is all authors")
    arguments = parser.parse_args()
    results_directory = arguments.work / "results"
    results_directory.mkdir(parents=True, exist_ok=True)
    for system_name in arguments.system or SYSTEMS:
        sample_sizes = SYSTEMS[system_name].sample_sizes
        selected_sizes = [size for size in sample_sizes if not arguments.people or size in arguments.people]
        for task in arguments.task or TASKS:
            for sample_size in selected_sizes:
                path = results_directory / f"{system_name}-{TASKS.index(task)}-{sample_size}.json"
                if not path.exists():
                    path.write_text(json.dumps(run_task(arguments, system_name, task, sample_size)))
    rows = [row for path in sorted(results_directory.iterdir()) for row in json.loads(path.read_text())]
    print_results(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
