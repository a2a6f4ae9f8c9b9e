"""Helpers that the benchmarks share: measuring a command in a new process, and generating synthetic corpora."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

HP_EXECUTABLE = str(Path(sys.executable).with_name("hp"))
TINY_ENCODER = "google/bert_uncased_L-2_H-128_A-2"
SAMPLE_PATH = str(files("hyperpersona_dgl") / "data/sample.csv")

# A child's peak memory starts at its parent's, so a small intermediate process launches the command.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time

report_path, *command = sys.argv[1:]
start_time = time.perf_counter()
subprocess.run(command, check=True)
seconds = time.perf_counter() - start_time
with open(report_path, "w") as report:
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=report)
"""
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # `ru_maxrss` is in bytes on macOS and KiB on Linux
_MAX_ERROR_LENGTH = 3000  # characters from the end of standard error, which is enough for a traceback


@dataclass(frozen=True)
class ResourceUsage:
    """The wall time and the peak resident memory of a command."""

    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def measure_command(*command: object, repeats: int = 1, **environment: str) -> ResourceUsage:
    """Run a command `repeats` times, and return its median wall time and its maximum peak memory."""
    usages = [_measure_once(command, environment) for _ in range(repeats)]
    median_seconds = float(np.median([usage.seconds for usage in usages]))
    return ResourceUsage(median_seconds, max(usage.gigabytes for usage in usages))


def _measure_once(command: tuple[object, ...], environment: dict[str, str]) -> ResourceUsage:
    with tempfile.NamedTemporaryFile("r") as report:
        result = subprocess.run(
            [sys.executable, "-c", _LAUNCHER_SCRIPT, report.name, *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
            check=False,
        )
        if result.returncode:
            raise RuntimeError(result.stderr[-_MAX_ERROR_LENGTH:])
        seconds, peak_rss = map(float, report.read().split())
    return ResourceUsage(seconds, peak_rss * _BYTES_PER_RSS_UNIT / 1e9)


def make_synthetic_corpus(
    document_count: int, sentence_count: int, *, author_count: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """Return texts drawn from the sample's sentences (13 words each on average), with random labels and conditions."""
    rng = np.random.default_rng(seed)
    sentences = pd.read_csv(SAMPLE_PATH)["text"].str.split(r"(?<=[.!?]) ").explode().to_numpy()
    texts = [f"Entry {index}: " + " ".join(rng.choice(sentences, sentence_count)) for index in range(document_count)]
    authors = rng.integers(author_count, size=document_count) if author_count else np.arange(document_count)
    columns = {
        "id": [f"{seed}-{index}" for index in range(document_count)],
        "author": [f"{seed}-by-{author}" for author in authors],
        "text": texts,
    }
    for name in [*"OCEAN", "condition"]:
        value_by_author = rng.integers(2, size=authors.max() + 1)
        columns[name] = value_by_author[authors].tolist()
    return pd.DataFrame(columns)
