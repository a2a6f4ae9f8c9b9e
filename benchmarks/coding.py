"""Measure how well a few coded texts teach the default model to code the rest, beside the usual script.

    python benchmarks/coding.py DATA_DIRECTORY WORK_DIRECTORY [--tasks kappa uncertain prevalence] [--draws N]

DATA_DIRECTORY holds worry.csv, and open/ with mfrc.csv.gz, offmychest.csv.gz and sad_stress.csv.gz. Each finished
fit is appended to a file in WORK_DIRECTORY, so an interrupted run resumes. Models are fitted by `cross_fit`, as in
`hp train`, but on one `Problem` for each corpus, so that each text is encoded once.

The peer is all-MiniLM-L6-v2 with scikit-learn's logistic regression and balanced class weights. The codebook is
model-written.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Memory
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from transformers import AutoModel, AutoTokenizer

from hyperpersona_dgl.analysis.text_sampling import compute_uncertainty
from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.datasets.training_data import read_model_settings
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.evaluation.cross_fitting import CROSS_FITTING_FOLDS, Split, cross_fit
from hyperpersona_dgl.evaluation.splits import assign_stratified_folds
from hyperpersona_dgl.features.items import normalize_rows
from hyperpersona_dgl.graph.loader import DocumentLoader
from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Settings, Signature, Task
from hyperpersona_dgl.model.kinds.hyperpersona.head_inputs import compute_shared_inputs
from hyperpersona_dgl.model.kinds.hyperpersona.model import HyperPersonaModel
from hyperpersona_dgl.model.thresholds import average_thresholds
from hyperpersona_dgl.stats.prevalence import estimate_prevalence
from hyperpersona_dgl.utils.arrays import Array

CORPUS_SIZE = 1_200  # texts of each corpus; those that a draw does not code are its test set
DEFAULT_DRAW_COUNTS = {"kappa": 5, "uncertain": 4, "prevalence": 20}
CODEBOOK_PATH = Path(__file__).with_name("coding_codebook.csv")
PEER_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PEER_MAX_TOKENS = 256
PEER_BATCH_SIZE = 16
MORAL_FOUNDATIONS = ["care", "equality", "proportionality", "loyalty", "authority", "purity"]
OFFMYCHEST_CODES = ["emotional_disclosure", "information_disclosure", "emo_support", "info_support"]
CORPUS_NAMES = ["mfrc", "offmychest", "sad_stress", "worry"]
KAPPA_METHODS = ["peer", "hp", "codebook"]
SEED_OFFSET = 1_000  # the defaults were chosen on draws with lower seeds
# The active-learning experiment: a random start, two rounds, and the sizes of the random samples to compare with.
START_SIZE = 60
ROUND_SIZE = 40
RANDOM_SIZES = (100, 140, 200)
POOL_FRACTION = 0.6  # of the corpus, from which texts are drawn; the rest is the test set
PREVALENCE_SAMPLE_SIZE = 120

type Result = dict[str, Any]


class HeadOnlyModel(HyperPersonaModel):
    """The default model without the network that it trains where no pretrained one applies, for the simulations."""

    @classmethod
    def fit_together(cls, problem: Problem, tasks: Sequence[Task]) -> list[Fit]:
        """Fit only the ridge heads."""
        return [cls.fit_head(problem, task, problem.shared(compute_shared_inputs)) for task in tasks]


def read_corpus(name: str, data_directory: Path) -> tuple[list[str], pd.DataFrame, Outcomes]:
    """Return the texts, one for each author, with their labels [texts, columns] and the outcomes."""
    if name == "worry":
        table = pd.read_csv(data_directory / "worry.csv")
        table = table.rename(columns={"text_long": "text", "participant": "author", "chosen_emotion": "code"})
    else:
        # The defaults were chosen on the odd rows.
        table = pd.read_csv(data_directory / "open" / f"{name}.csv.gz").iloc[::2].rename(columns={"stressor": "code"})
    table = table[table["text"].str.contains(r"[A-Za-z]", na=False)].sample(frac=1, random_state=SEED_OFFSET)
    table = table.drop_duplicates("text").drop_duplicates("author" if "author" in table else "text").head(CORPUS_SIZE)
    if "code" in table:
        labels = pd.get_dummies(table["code"])
        outcomes = [Outcome("code", "categorical", tuple(labels.columns))]
    else:
        labels = table[MORAL_FOUNDATIONS if name == "mfrc" else OFFMYCHEST_CODES] > 0  # any rater gave the code
        outcomes = [Outcome(f"code_{column}", "binary", label_group="code") for column in labels.columns]
    return table["text"].tolist(), labels.astype(float), Outcomes(tuple(outcomes))


class Experiment:
    """One corpus, encoded once, on which models are fitted from subsets of the labels."""

    def __init__(self, name: str, data_directory: Path, work_directory: Path) -> None:
        self.name = name
        self.texts, label_table, self.outcomes = read_corpus(name, data_directory)
        self.labels = label_table.to_numpy()
        self.is_categorical = len(self.outcomes) == 1
        self.memory = Memory(work_directory, verbose=0)

    @cached_property
    def problem(self) -> Problem:
        """All texts as cases, with the default encoder's vectors."""
        encoded = self.memory.cache(encode_texts)(self.texts)
        count = len(self.texts)
        cases = Batch(self.texts, encoded.docs, np.full(count, None), np.ones(count, np.int64))
        signature = Signature(NAMED_ENCODERS["default"], "int8", NODE_LEVELS, self.outcomes)
        loader = DocumentLoader(encoded.take, np.zeros(count, int))
        problem = Problem(signature, Settings(), cases, np.arange(count), loader)
        is_pretrained = problem.shared(compute_shared_inputs).extractor.network is not None
        if is_pretrained and self.name != "worry":
            raise SystemExit(f"The pretrained weights have seen {self.name}, and the model did not leave them out.")
        return problem

    @cached_property
    def codebook_problem(self) -> Problem:
        """The same cases, with the codebook as the prior."""
        codebook = pd.read_csv(CODEBOOK_PATH).query("corpus == @self.name")
        settings = read_model_settings(self.outcomes, None, {"code": codebook}, None)
        caches = {key: value for key, value in self.problem._shared.items() if key is not compute_shared_inputs}
        return replace(self.problem, settings=settings, _shared=caches)

    def draw_order(self, draw: int) -> Array:
        """Return the random order in which a draw codes the texts."""
        return np.random.default_rng(SEED_OFFSET + draw).permutation(len(self.texts))

    def fit_and_score(
        self, kind: type[Member], problem: Problem, coded_rows: Array, random_count: int | None = None
    ) -> tuple[Array, Array]:
        """Fit five members as `hp train` does, and return every text's scores and decisions [texts, columns].

        A coded text is scored by the member that did not see it. The first `random_count` of them were drawn at random.
        """
        labels = np.full(self.labels.shape, np.nan)
        labels[coded_rows] = self.labels[coded_rows]
        is_selected = np.zeros(labels.shape, bool)
        is_selected[coded_rows[random_count or len(coded_rows) :]] = True
        folds = assign_stratified_folds(labels[coded_rows], coded_rows, CROSS_FITTING_FOLDS, seed=0)
        splits = []
        for fold in range(CROSS_FITTING_FOLDS):
            validation_rows, training_rows = np.split(coded_rows[folds != fold], [np.sum(folds != fold) // 8])
            splits.append(Split(fold, training_rows, validation_rows, coded_rows[folds == fold]))
        members = [result.member for result in cross_fit(kind, problem, labels, splits, 0, is_selected=is_selected)]

        member_logits = np.empty((len(members), *labels.shape))
        for rows, batch in self.batches:
            member_logits[:, rows] = [member.logits(batch) for member in members]
        logits = member_logits.mean(axis=0)
        logits[coded_rows] = member_logits[folds, coded_rows]
        scores = self.outcomes.to_scores(logits)
        thresholds = average_thresholds([member.thresholds for member in members])
        return scores, self.outcomes.traits[0].to_decisions(scores, thresholds)

    @cached_property
    def batches(self) -> list[tuple[Array, Batch]]:
        """All cases with their graphs."""
        return list(self.problem.graphs(np.arange(len(self.texts))))

    def predict_peer(self, coded_rows: Array) -> Array:
        """Return the peer's decisions [texts, columns]."""
        vectors = self.memory.cache(encode_with_peer)(self.texts)

        def predict_target(target: Array) -> Array:
            if np.ptp(target) == 0:
                return np.full(len(vectors), target[0])
            return LogisticRegression(class_weight="balanced").fit(vectors[coded_rows], target).predict(vectors)

        if self.is_categorical:
            return np.eye(self.outcomes.width)[predict_target(self.labels[coded_rows].argmax(axis=1))]
        return np.column_stack([predict_target(target) for target in self.labels[coded_rows].T])

    def compute_kappa(self, decisions: Array, test_rows: Array) -> float:
        """Return the kappa of the classes, or the mean kappa of the yes/no codes."""
        labels = self.labels[test_rows]
        decisions = decisions[test_rows].astype(float)
        if self.is_categorical:
            return cohen_kappa_score(labels.argmax(axis=1), decisions.argmax(axis=1))
        return float(np.mean([cohen_kappa_score(*pair) for pair in zip(labels.T, decisions.T, strict=True)]))


def encode_texts(texts: list[str]) -> Encoded:
    """Encode with the default encoder."""
    return EncodingPipeline(NAMED_ENCODERS["default"], "int8").encode(texts)


def encode_with_peer(texts: list[str]) -> Array:
    """Encode as sentence-transformers does: the mean of the last layer in fp32, scaled to unit length."""
    tokenizer = AutoTokenizer.from_pretrained(PEER_ENCODER)
    model = AutoModel.from_pretrained(PEER_ENCODER).eval()
    order = np.argsort([len(text) for text in texts])
    vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
    for rows in np.array_split(order, len(texts) // PEER_BATCH_SIZE):
        inputs = tokenizer(
            [texts[row] for row in rows], padding=True, truncation=True, max_length=PEER_MAX_TOKENS, return_tensors="pt"
        )
        with torch.no_grad():
            vectors[rows] = (model(**inputs).last_hidden_state * inputs["attention_mask"][:, :, None]).sum(dim=1)
    return normalize_rows(vectors)


def measure_kappa(experiment: Experiment, draw: int, size: int, method: str) -> list[Result]:
    """Code `size` random texts, and measure the agreement on all others."""
    coded_rows, test_rows = np.split(experiment.draw_order(draw), [size])
    if method == "peer":
        decisions = experiment.predict_peer(coded_rows)
    else:
        problem = experiment.codebook_problem if method == "codebook" else experiment.problem
        _, decisions = experiment.fit_and_score(HyperPersonaModel, problem, coded_rows)
    count_ratio = decisions[test_rows].sum() / experiment.labels[test_rows].sum()
    return [{"kappa": experiment.compute_kappa(decisions, test_rows), "count_ratio": count_ratio}]


def measure_sampling(experiment: Experiment, draw: int, size: int, method: str) -> list[Result]:
    """Code `size` texts, either all at random or in rounds of uncertain ones, and measure the agreement."""
    pool_rows, test_rows = np.split(experiment.draw_order(draw), [int(POOL_FRACTION * len(experiment.texts))])
    random_count = size if method == "random" else START_SIZE
    coded_rows = pool_rows[:random_count]
    while True:
        scores, decisions = experiment.fit_and_score(HeadOnlyModel, experiment.problem, coded_rows, random_count)
        if len(coded_rows) >= size:
            return [{"kappa": experiment.compute_kappa(decisions, test_rows)}]
        candidate_rows = np.setdiff1d(pool_rows, coded_rows)
        trait_scores = np.split(scores[candidate_rows], len(experiment.outcomes), axis=1)
        uncertainties = np.sum([compute_uncertainty(columns) for columns in trait_scores], axis=0)
        coded_rows = np.append(coded_rows, candidate_rows[np.argsort(-uncertainties)[:ROUND_SIZE]])


def measure_prevalence(experiment: Experiment, draw: int, size: int, method: str) -> list[Result]:
    """Return each code's coverage and interval width, with the model and from the coded texts alone."""
    del method
    coded_rows = experiment.draw_order(draw)[:size]
    scores, _ = experiment.fit_and_score(HeadOnlyModel, experiment.problem, coded_rows)
    results = []
    for true_labels, column_scores in zip(experiment.labels.T, scores.T, strict=True):
        labels = np.where(np.isin(np.arange(len(true_labels)), coded_rows), true_labels, np.nan)
        corrected = estimate_prevalence(labels, column_scores)
        plain = estimate_prevalence(labels, np.zeros(len(labels)))
        results.append(
            {
                "coverage": corrected.low <= true_labels.mean() <= corrected.high,
                "plain_coverage": plain.low <= true_labels.mean() <= plain.high,
                "width_ratio": (corrected.high - corrected.low) / (plain.high - plain.low),
                "error": corrected.value - true_labels.mean(),
            }
        )
    return results


def list_conditions(task: str, sizes: Sequence[int], methods: Sequence[str]) -> list[tuple[int, str]]:
    """Return the number of coded texts and the method of each condition."""
    if task == "uncertain":
        return [(START_SIZE + 2 * ROUND_SIZE, "uncertain"), *((size, "random") for size in RANDOM_SIZES)]
    if task == "prevalence":
        return [(PREVALENCE_SAMPLE_SIZE, "hp")]
    return [(size, method) for size in sizes for method in methods]


def run_task(
    experiment: Experiment, task: str, conditions: Sequence[tuple[int, str]], draw_count: int, path: Path
) -> None:
    """Append the results that `path` lacks, as one JSON object on each line."""
    measure = {"kappa": measure_kappa, "uncertain": measure_sampling, "prevalence": measure_prevalence}[task]
    lines = path.read_text().splitlines() if path.exists() else []
    finished = {(row["corpus"], row["draw"], row["size"], row["method"]) for row in map(json.loads, lines)}
    for draw, (size, method) in product(range(draw_count), conditions):
        if (experiment.name, draw, size, method) in finished:
            continue
        key = {"corpus": experiment.name, "draw": draw, "size": size, "method": method}
        results = pd.DataFrame([key | result for result in measure(experiment, draw, size, method)])
        with path.open("a") as file:
            results.to_json(file, orient="records", lines=True)


def print_summary(path: Path) -> None:
    """Print each figure's mean over the draws, by corpus and over the corpora."""
    results = pd.read_json(path, lines=True)
    draw_counts = results.groupby(["size", "method"])["draw"].nunique()
    for figure in results.columns.drop(["corpus", "draw", "size", "method"]):
        means = results.pivot_table(figure, ["size", "method"], "corpus")
        print(f"\n{figure}\n{means.assign(mean=means.mean(axis=1), draws=draw_counts).round(3).to_string()}")


def main() -> None:
    """Run the tasks on each corpus, and print their results."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=list(DEFAULT_DRAW_COUNTS), default=list(DEFAULT_DRAW_COUNTS))
    parser.add_argument("--corpora", nargs="+", choices=CORPUS_NAMES, default=CORPUS_NAMES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[50, 120, 500])
    parser.add_argument("--methods", nargs="+", choices=KAPPA_METHODS, default=KAPPA_METHODS)
    parser.add_argument("--draws", type=int)
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    paths = {task: arguments.work_directory / f"{task}.jsonl" for task in arguments.tasks}
    for name in arguments.corpora:
        experiment = Experiment(name, arguments.data_directory, arguments.work_directory)
        for task, path in paths.items():
            conditions = list_conditions(task, arguments.sizes, arguments.methods)
            run_task(experiment, task, conditions, arguments.draws or DEFAULT_DRAW_COUNTS[task], path)
    for path in paths.values():
        print_summary(path)


if __name__ == "__main__":
    main()
