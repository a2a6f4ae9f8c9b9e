"""Save a small store of the newest format in tests/data/stores. Run this once, when that format is released."""

import gzip
import tempfile
from pathlib import Path

import pandas as pd

from hyperpersona_dgl import Study, migrations

PROJECT_ROOT = Path(__file__).parents[1]
DOCUMENT_COUNT = 12  # enough to train on


def main() -> None:
    """Ingest the start of the bundled sample, train one run, and write the compressed store."""
    sample = pd.read_csv(PROJECT_ROOT / "hyperpersona_dgl/data/sample.csv")[:DOCUMENT_COUNT]
    output_path = PROJECT_ROOT / f"tests/data/stores/{migrations.REVISIONS[-1]}.duckdb.gz"
    with tempfile.TemporaryDirectory() as directory:
        study = Study(Path(directory) / "store.duckdb")
        study.ingest(sample, encoder="google/bert_uncased_L-2_H-128_A-2", precision="fp32")
        study.train("N", epochs=1)
        output_path.write_bytes(gzip.compress(study.path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
