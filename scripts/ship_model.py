"""Train the shipped model: `python scripts/ship_model.py essays.csv`. Set HP_STORE to reuse a store of the essays."""

import sys

from hyperpersona_dgl import Study
from hyperpersona_dgl.core.digests import AUTHOR_TABLE
from hyperpersona_dgl.inference.model_selector import SHIPPED_MODEL_PATH, SHIPPED_RECORD_PATH
from hyperpersona_dgl.inference.training_record import TrainingRecord
from hyperpersona_dgl.storage import runs
from hyperpersona_dgl.storage.store import Store


def main(essays_path: str) -> None:
    """Train on all five traits, print the held-out metrics, and write the model and its training record."""
    study = Study()
    study.ingest(essays_path)
    metrics = study.train("all")
    print(metrics.query("model == 'hyperpersona' and metric in ('accuracy', 'auc', 'brier')").to_string(index=False))
    store = Store(study.path)
    run_id = metrics.attrs["run_id"]
    SHIPPED_MODEL_PATH.write_bytes(runs.read_weights(store, run_id))
    # The corpus is public, so its record can ship. Its author ids mean nothing in another study, and are omitted.
    record = TrainingRecord.from_bytes(runs.read_training_record(store, run_id))
    arrays = {name: array[:0] if name.startswith(AUTHOR_TABLE) else array for name, array in record.arrays.items()}
    SHIPPED_RECORD_PATH.write_bytes(TrainingRecord(arrays).to_bytes())


if __name__ == "__main__":
    main(sys.argv[1])
