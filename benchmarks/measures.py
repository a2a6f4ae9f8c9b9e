"""Validate the measures on data that they did not learn from, and time them beside one pass of roberta-base.

    python benchmarks/measures.py DATA WORK [--encoder multilingual] [--write]
    python benchmarks/measures.py DATA WORK --speed

DATA holds the suite's corpora, and the directories open and validation. WORK is that of scripts/pretrain.py, and keeps
the encoded texts. --write replaces the encoder's rows of the package's validation.csv, which decides what ships.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from hyperpersona_dgl import Study
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.model.pretrained.library import load_library

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

from pretraining.corpora import BASIC_EMOTIONS, GOEMOTIONS_LABELS, MORAL_FOUNDATIONS, read_corpora, sample_rows
from pretraining.dataset import CorpusEncoder

RESULT_COLUMNS = ["encoder", "measure", "language", "metric", "validity", "n", "validated_on", "other_corpus"]
# The largest samples, per language. They give r to within about 0.07, or 0.11 for politeness.
MORAL_EVENTS_SIZE = 2_000
MULTILINGUAL_EMOTION_SIZE = 500
MULTILINGUAL_POLITENESS_SIZE = 200
SPEED_TEXT_COUNT = 1_000
ROBERTA_BATCH_SIZE = 32


@dataclass(frozen=True)
class Criterion:
    """Labels to validate against.

    Attributes
    ----------
    corpus_name : str
        The name under which the texts are cached.
    title : str
        The card's description of the data.
    table : DataFrame
        The columns `text`, `language` and the labels.
    labels : mapping of str to str
        The label column of each measure.
    metric : {"r", "auc"}
        The statistic.
    is_other_corpus : bool
        Whether pretraining saw no part of the corpus.
    """

    corpus_name: str
    title: str
    table: pd.DataFrame
    labels: Mapping[str, str]
    metric: str = "r"
    is_other_corpus: bool = False


def map_to_same(*names: str) -> dict[str, str]:
    """Return the labels of measures whose columns have the same names."""
    return {name: name for name in names}


def iter_english_criteria(data_directory: Path, tables: Mapping[str, pd.DataFrame]) -> Iterator[Criterion]:
    """Yield the criteria of the default encoder. A measure's first criterion is its primary one."""

    def read_other(path: str, title: str, labels: Mapping[str, str], text_column: str = "text") -> Criterion:
        table = pd.read_csv(data_directory / path).rename(columns={text_column: "text"}).dropna(subset="text")
        return Criterion(Path(path).name.split(".")[0], title, table.assign(language="en"), labels, "r", True)

    def select_test(name: str, title: str, labels: Mapping[str, str], metric: str = "r") -> Criterion:
        table = tables[name].query("part == 'test' and language == 'en'")
        return Criterion(name, f"{title}, test part", table, labels, metric)

    affect = map_to_same("valence", "arousal")
    yield read_other("validation/emobank.csv.gz", "EmoBank", affect)
    diaries = select_test("affect_essays", "SemEval-2026 diaries", affect)
    yield diaries
    is_new_author = ~diaries.table["author"].isin(tables["affect_essays"].query("part != 'test'")["author"])
    yield Criterion("affect_essays", f"{diaries.title}, new authors", diaries.table[is_new_author], affect)
    yield select_test("brighter_en", "BRIGHTER", map_to_same(*BASIC_EMOTIONS))
    yield select_test("goemotions", "GoEmotions", map_to_same(*GOEMOTIONS_LABELS), "auc")
    yield read_other("depression.csv", "PHQ-9, from a paragraph", {"depression": "PHQ9tot"}, "Deptext")
    worry_labels = map_to_same("anxiety", "fear", "sadness")
    yield read_other("worry.csv", "self-ratings in the COVID-19 worry study", worry_labels, "text_long")
    yield read_other("depression.csv", "GAD-7, from a paragraph", {"anxiety": "GAD7tot"}, "Wortext")
    yield select_test("sad_stress", "SAD's severity", {"stress": "severity"})
    yield read_other("validation/harmony_wellbeing.csv.gz", "SWLS, from one answer", {"life_satisfaction": "swls"})
    yield select_test("tydip_politeness", "TyDiP", map_to_same("politeness"))
    yield read_other("empathy.csv", "self-rated empathy with news stories", map_to_same("empathy"), "essay")
    support_labels = {"emotional_disclosure": "emotional_disclosure", "emotional_support": "emo_support"}
    yield select_test("offmychest", "OffMyChest", support_labels, "auc")
    yield select_test("offmychest", "OffMyChest", support_labels)
    yield select_test("mfrc", "MFRC", map_to_same(*MORAL_FOUNDATIONS))
    moral_labels = map_to_same("care", "loyalty", "authority", "purity") | {"equality": "fairness"}
    events = read_other("validation/moral_events.csv.gz", "moral events in news", moral_labels)
    yield Criterion(
        events.corpus_name, events.title, sample_rows(events.table, MORAL_EVENTS_SIZE), moral_labels, "auc", True
    )


def iter_multilingual_criteria(tables: Mapping[str, pd.DataFrame]) -> Iterator[Criterion]:
    """Yield the criteria of the multilingual encoder, one language at a time."""
    for name in ("brighter_en", "brighter_multi"):
        for _, language_table in tables[name].query("part == 'test'").groupby("language"):
            table = sample_rows(language_table, MULTILINGUAL_EMOTION_SIZE)
            emotions = [emotion for emotion in (*BASIC_EMOTIONS, "disgust") if emotion in table]
            yield Criterion(name, "BRIGHTER, test part", table, map_to_same(*emotions))
            # No corpus rates valence in these languages.
            table = table.assign(
                valence=table["joy"] - table.filter(["anger", "disgust", "fear", "sadness"]).max(axis=1)
            )
            title = "BRIGHTER, test part, joy minus the strongest negative emotion"
            yield Criterion(name, title, table, map_to_same("valence"))
    for _, language_table in tables["tydip_politeness"].query("part == 'test'").groupby("language"):
        table = sample_rows(language_table, MULTILINGUAL_POLITENESS_SIZE)
        yield Criterion("tydip_politeness", "TyDiP, test part", table, map_to_same("politeness"))


def iter_results(criterion: Criterion, encoder: CorpusEncoder) -> Iterator[tuple[object, ...]]:
    """Yield `RESULT_COLUMNS` for each measure of `criterion`."""
    library = load_library(encoder.name)
    table = criterion.table
    scores = library.compute_scores(encoder.encode(criterion.corpus_name, table))
    title = f"{criterion.title} (another corpus)" if criterion.is_other_corpus else criterion.title
    for measure, label in criterion.labels.items():
        pairs = pd.DataFrame({"score": scores[:, library.get_columns([measure])[0]], "label": table[label]}).dropna()
        if criterion.metric == "auc":
            validity = roc_auc_score(pairs["label"], pairs["score"])
        else:
            validity = pairs["score"].corr(pairs["label"])
        language = table["language"].iloc[0]
        yield encoder.name, measure, language, criterion.metric, validity, len(pairs), title, criterion.is_other_corpus


def write_results(results: pd.DataFrame, encoder_name: str) -> None:
    """Replace this encoder's rows of the package's validation results."""
    tables = [results]
    if cards.VALIDATION_PATH.exists():
        stored_results = pd.read_csv(cards.VALIDATION_PATH)
        tables.append(stored_results[stored_results["encoder"] != encoder_name])
    pd.concat(tables).sort_values("encoder", kind="stable").round(4).to_csv(cards.VALIDATION_PATH, index=False)


def measure_speed(texts: list[str], work_directory: Path) -> None:
    """Print the CPU-seconds, on one thread and after loading, of all measures and of roberta-base in sorted batches."""
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(1)
    study = Study(work_directory / "absent.duckdb")
    study.measure("all", texts[:ROBERTA_BATCH_SIZE], workers=1)
    start_time = time.process_time()
    study.measure("all", texts, workers=1)
    measure_seconds = time.process_time() - start_time

    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    model = AutoModel.from_pretrained("FacebookAI/roberta-base").eval()
    sorted_texts = sorted(texts, key=len)
    start_time = time.process_time()
    with torch.inference_mode():
        for start in range(0, len(texts), ROBERTA_BATCH_SIZE):
            batch = sorted_texts[start : start + ROBERTA_BATCH_SIZE]
            model(**tokenizer(batch, padding=True, truncation=True, return_tensors="pt"))
    roberta_seconds = time.process_time() - start_time
    print(f"hp {measure_seconds:.1f} s, roberta-base {roberta_seconds:.1f} s: {roberta_seconds / measure_seconds:.1f}x")


def main() -> None:
    """Run the benchmark that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument("work_directory", type=Path, metavar="WORK")
    parser.add_argument("--encoder", choices=["default", "multilingual"], default="default")
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    tables = read_corpora(arguments.data_directory / "open")
    if arguments.speed:
        test_part = tables["brighter_en"].query("part == 'test'")
        measure_speed(sample_rows(test_part, SPEED_TEXT_COUNT)["text"].tolist(), arguments.work_directory)
        return

    if arguments.encoder == "multilingual":
        criteria = iter_multilingual_criteria(tables)
    else:
        criteria = iter_english_criteria(arguments.data_directory, tables)
    encoder = CorpusEncoder(arguments.encoder, arguments.work_directory)
    rows = [row for criterion in criteria for row in iter_results(criterion, encoder)]
    results = pd.DataFrame(rows, columns=RESULT_COLUMNS)
    print(results.drop(columns=["encoder", "other_corpus"]).round(3).to_string(index=False))
    is_emotion = results["validated_on"] == "BRIGHTER, test part"
    print("BRIGHTER, mean r:", results[is_emotion].groupby("language")["validity"].mean().round(3).to_dict())
    if arguments.write:
        write_results(results, arguments.encoder)


if __name__ == "__main__":
    main()
