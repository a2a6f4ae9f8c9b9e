"""Turn each measure's definition into linear weights that give standard scores in its reference sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.features.constructs import Measure
from hyperpersona_dgl.features.items import ConstructItems, normalize_rows, read_bundled_statements
from hyperpersona_dgl.model.domain_check import compute_mean_squared_z_scores
from hyperpersona_dgl.model.pretrained.cards import MeasureDefinition, read_measure_definitions
from hyperpersona_dgl.model.pretrained.library import Calibration
from hyperpersona_dgl.model.pretrained.weights import Pretrained
from hyperpersona_dgl.utils.arrays import Array
from pretraining.corpora import sample_rows
from pretraining.dataset import CorpusEncoder

_REFERENCE_SIZE = 2_000  # texts of each corpus, which fix its mean to within 0.02 standard deviations
_DISTANCE_QUANTILE = 0.9  # as for a model's training texts


@dataclass(frozen=True)
class ReferenceSample:
    """The network's `outputs` [texts, outputs] and the document `vectors` [texts, width] of a sample of one corpus."""

    outputs: Array
    vectors: Array


def write_calibration(
    directory: Path, pretrained: Pretrained, tables: Mapping[str, pd.DataFrame], encoder: CorpusEncoder
) -> None:
    """Calibrate every defined measure on samples of `tables`, and write the result to `directory`."""
    samples = {}
    for name, table in tables.items():
        encoded = encoder.encode(name, sample_rows(table, _REFERENCE_SIZE))
        samples[name] = ReferenceSample(pretrained.network.compute_outputs(encoded), encoded.docs.vectors)
    directions = compute_statement_directions(encoder.name)
    definitions = read_measure_definitions()
    blends = [
        compute_blend(definition, pretrained.output_names, directions, samples[definition.reference])
        for definition in definitions.values()
    ]
    weights, offsets = map(np.array, zip(*blends, strict=True))

    vectors = np.concatenate([sample.vectors for sample in samples.values()])
    mean_vector = vectors.mean(axis=0)
    feature_std = vectors.std(axis=0)
    distances = compute_mean_squared_z_scores(vectors, mean_vector, feature_std)
    reference_distance = np.quantile(distances, [_DISTANCE_QUANTILE])
    calibration = Calibration(list(definitions), weights, offsets, mean_vector, feature_std, reference_distance)
    calibration.write(directory, encoder.name)


def compute_statement_directions(encoder_name: str) -> dict[str, Array]:
    """Return the direction [width] of each construct of the bundled statements."""
    statements = read_bundled_statements().query("sign != 0")
    pipeline = EncodingPipeline(NAMED_ENCODERS[encoder_name], words=False)
    vectors = pipeline.encode(statements["text"].tolist()).docs.vectors
    directions = {}
    for construct, rows in statements.groupby("construct").indices.items():
        items = ConstructItems(statements["text"].iloc[rows].tolist(), statements["sign"].to_numpy()[rows])
        directions[str(construct)] = Measure(items, vectors[rows]).compute_direction()
    return directions


def compute_blend(
    definition: MeasureDefinition, output_names: list[str], directions: Mapping[str, Array], sample: ReferenceSample
) -> tuple[Array, float]:
    """Return the weights [outputs + width] and the offset of one measure.

    Each term is scaled to unit variance in `sample`, then each of the two sums of terms, and then their blend.
    """
    features = np.hstack([sample.outputs, normalize_rows(sample.vectors)]).astype(np.float64)

    def scale_to_unit_variance(weights: Array) -> Array:
        return weights / (features @ weights).std()

    def sum_terms(term_weights: Mapping[str, float], terms: Mapping[str, Array]) -> Array:
        scaled_terms = [weight * scale_to_unit_variance(terms[name]) for name, weight in term_weights.items()]
        return scale_to_unit_variance(np.sum(scaled_terms, axis=0))

    output_terms = dict(zip(output_names, np.eye(features.shape[1]), strict=False))
    # Some outputs exist for one encoder only.
    available_outputs = {name: weight for name, weight in definition.outputs.items() if name in output_terms}
    weights = sum_terms(available_outputs, output_terms)
    if definition.statements:
        statement_terms = {name: np.pad(direction, (len(output_names), 0)) for name, direction in directions.items()}
        share = definition.statement_share
        weights = (1 - share) * weights + share * sum_terms(definition.statements, statement_terms)
    weights = scale_to_unit_variance(weights)
    return weights, -float((features @ weights).mean())
