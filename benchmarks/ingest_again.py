"""Measure how the time to ingest a stored table again grows with its columns and its rows.

Each dimension is multiplied by four, so linear growth gives a ratio of 4.

    python benchmarks/ingest_again.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl import Study

TINY_ENCODER = "google/bert_uncased_L-2_H-128_A-2"
# For each dimension, the small and the large (row_count, column_count).
SHAPES_BY_DIMENSION = {"columns": [(40, 4_000), (40, 16_000)], "rows": [(10_000, 3), (40_000, 3)]}


def time_second_ingest(row_count: int, column_count: int) -> float:
    """Return the seconds to ingest a table again. It is shuffled, has a new column and no ids, so matching is hard."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 8, (row_count, column_count))).add_prefix("item")
    table["text"] = [f"answer {index}" for index in range(row_count)]
    with tempfile.TemporaryDirectory() as directory:
        study = Study(Path(directory, "store.duckdb"))
        study.ingest(table, encoder=TINY_ENCODER, levels="doc,sent")
        csv_path = Path(directory, "table.csv")
        table.sample(frac=1, random_state=0).assign(site="north").to_csv(csv_path, index=False)
        start_time = time.perf_counter()
        counts = study.ingest(csv_path)
        seconds = time.perf_counter() - start_time
    assert counts[["new", "updated"]].values.tolist() == [[0, row_count]]
    return seconds


def main() -> None:
    """Print both times and their ratio for each dimension."""
    for dimension, (small_shape, large_shape) in SHAPES_BY_DIMENSION.items():
        small_seconds = time_second_ingest(*small_shape)
        large_seconds = time_second_ingest(*large_shape)
        ratio = large_seconds / small_seconds
        print(f"Four times the {dimension}: {small_seconds:.2f} s to {large_seconds:.2f} s, {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
