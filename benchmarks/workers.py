"""Compare the encoding rate of two Dask workers with that of one process.

python benchmarks/workers.py essays.csv [COUNT]
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.options.execution import ExecutionConfig


def benchmark_pool(name: str, execution: ExecutionConfig, texts: list[str]) -> None:
    """Print a pool's encoding rate and its startup time."""
    pipeline = EncodingPipeline(NAMED_ENCODERS["default"])
    start_time = time.perf_counter()
    with pipeline.open_pool(execution) as pool:
        ready_time = time.perf_counter()
        batches = pipeline.encode_batches(texts, pool, "Encoding")
        token_count = sum(batch.encoded.docs.n_tokens.sum() for batch in batches)
        token_rate = token_count / (time.perf_counter() - ready_time)
    print(f"{name}: {token_rate:,.0f} tokens/s, after {ready_time - start_time:.1f} s to start")


def main() -> None:
    """Run the benchmark on the first essays of the file."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("essays", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=100)
    arguments = parser.parse_args()
    texts = pd.read_csv(arguments.essays, encoding="cp1252")["TEXT"][: arguments.count].tolist()
    benchmark_pool("one process", ExecutionConfig(), texts)
    benchmark_pool("two workers", ExecutionConfig(workers=2), texts)


if __name__ == "__main__":
    main()
