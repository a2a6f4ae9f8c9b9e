"""Reproduce the paper's Table 5: each compared system beside its published accuracy, on the same folds.

    python benchmarks/published.py ESSAYS_STORE essays-folds.csv results.jsonl [--model cnn]

The two systems whose ten folds would take over an hour are tested on folds 0 and 1, and the default model both ways.
The benchmark resumes by model and by fold. The default dictionary is that of the `empath` package (Fast, Chen and
Bernstein, 2016).
"""

import argparse
import json
import time
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import pandas as pd

from hyperpersona_dgl import Study

PUBLISHED_ACCURACIES = {  # the mean over the five traits, in percent
    "dictionary": {"Tighe et al. 2016": 57.92},
    "cnn": {"Majumder et al. 2017": 58.83},
    "bagged-svm": {"Kazameini et al. 2020": 59.03},
    "ensemble": {"Ramezani et al. 2022": 60.24},
    "gcn": {"Wang et al. 2020": 60.92},
    "hyperpersona": {},
    "fine-tuned": {"Jiang et al. 2020": 61.16, "El-Demerdash et al. 2022": 61.85},
    "paper": {"Heydari and Ramezani 2026": 63.35},
}
DEFAULT_PROTOCOLS = ("ten folds",)
PROTOCOLS = {"hyperpersona": ("ten folds", "one split"), "fine-tuned": ("one split",), "paper": ("one split",)}


def read_empath_dictionary() -> pd.DataFrame:
    """Return the terms and categories of the installed `empath` package."""
    entries = []
    for line in distribution("empath").locate_file("empath/data/categories.tsv").read_text().splitlines():
        cells = line.split()
        entries += [(term.replace("_", " "), cells[0]) for term in cells[1:]]
    return pd.DataFrame(entries, columns=["term", "category"]).drop_duplicates()


def read_protocol_folds(path: Path) -> dict[str, pd.DataFrame]:
    """Return the table of folds for each protocol."""
    folds = pd.read_csv(path)
    parts = folds["fold"].isin([0, 1]).map({True: "test", False: "train"})
    return {"ten folds": folds, "one split": folds.assign(fold=parts)}


def evaluate_model(study: Study, model: str, folds: pd.DataFrame, dictionary_path: Path | None) -> dict[str, Any]:
    """Return each trait's accuracy in percent, and the CPU time."""
    start_time = time.process_time()
    metrics = study.evaluate(model=model, folds_file=folds, dictionary=dictionary_path or read_empath_dictionary())
    accuracies = 100 * metrics[metrics["metric"] == "accuracy"].set_index("trait")["value"]
    return {**accuracies, "CPU s": time.process_time() - start_time}


def main() -> None:
    """Evaluate each model that has no result yet, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("folds", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--model", action="append", choices=list(PUBLISHED_ACCURACIES))
    parser.add_argument("--dictionary", type=Path)
    arguments = parser.parse_args()
    folds_by_protocol = read_protocol_folds(arguments.folds)
    arguments.results.touch()
    rows = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    for model in arguments.model or PUBLISHED_ACCURACIES:
        for protocol in PROTOCOLS.get(model, DEFAULT_PROTOCOLS):
            if any(row["model"] == model and row["protocol"] == protocol for row in rows):
                continue
            result = evaluate_model(Study(arguments.store), model, folds_by_protocol[protocol], arguments.dictionary)
            rows.append({"model": model, "protocol": protocol, **result})
            with arguments.results.open("a") as file:
                file.write(json.dumps(rows[-1]) + "\n")
    table = pd.DataFrame(rows).round(1)
    print(table.assign(published=table["model"].map(PUBLISHED_ACCURACIES)).to_string(index=False))


if __name__ == "__main__":
    main()
