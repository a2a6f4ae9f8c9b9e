"""Select, encode and label the texts that one encoder's network learns from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.encoded import Encoded
from pretraining.corpora import CORPORA, sample_rows
from pretraining.training import TrainingSet
from pretraining.vector_cache import load_encoded

_MAX_ABSOLUTE_LABEL = 6  # in standard deviations; one positive of a rare emotion would otherwise be 20


@dataclass(frozen=True)
class CorpusEncoder:
    """Encodes rows of the corpora with the named encoder `name`, through the cache in `work_directory`."""

    name: str
    work_directory: Path

    def encode(self, corpus_name: str, table: pd.DataFrame) -> Encoded:
        """Return the vectors of the rows of `table`, each segmented by the rules of its `language`."""
        directory = self.work_directory / self.name / corpus_name
        rows_by_language = table.groupby("language").indices
        parts = [
            load_encoded(directory, NAMED_ENCODERS[self.name], table["text"].iloc[rows].tolist(), str(language))
            for language, rows in rows_by_language.items()
        ]
        if len(parts) == 1:
            return parts[0]
        return Encoded.concatenate(parts).take(np.argsort(np.concatenate(list(rows_by_language.values()))))


def select_tables(tables: Mapping[str, pd.DataFrame], encoder_name: str) -> dict[str, pd.DataFrame]:
    """Return the training and development rows for this encoder, of each corpus that has any."""
    selected_tables = {}
    for corpus in CORPORA:
        table = tables[corpus.name]
        table = table[table["part"] != "test"]
        if encoder_name == "multilingual":
            table = sample_rows(table, corpus.multilingual_size)
        else:
            table = table[table["language"] == "en"]
        if len(table):
            selected_tables[corpus.name] = table
    return selected_tables


def build_training_set(tables: Mapping[str, pd.DataFrame], encoder: CorpusEncoder) -> tuple[TrainingSet, list[str]]:
    """Return the rows of `tables` as one training set, and the names of its outputs."""
    corpora = [corpus for corpus in CORPORA if corpus.name in tables]
    labels = pd.concat(
        [tables[corpus.name][list(corpus.labels)].set_axis(corpus.output_names, axis=1) for corpus in corpora]
    )
    scales = np.maximum(labels.std(), (labels - labels.mean()).abs().max() / _MAX_ABSOLUTE_LABEL)
    row_counts = [len(tables[corpus.name]) for corpus in corpora]
    epoch_sizes = [corpus.epoch_size for corpus in corpora]
    if encoder.name == "multilingual":
        epoch_sizes = [min(corpus.epoch_size, corpus.multilingual_size) for corpus in corpora]
    training_set = TrainingSet(
        encoded=Encoded.concatenate([encoder.encode(corpus.name, tables[corpus.name]) for corpus in corpora]),
        labels=((labels - labels.mean()) / scales).to_numpy(np.float32),
        corpus_rows=np.split(np.arange(len(labels)), np.cumsum(row_counts)[:-1]),
        epoch_sizes=epoch_sizes,
    )
    return training_set, labels.columns.tolist()
