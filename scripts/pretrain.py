"""Pretrain the graph transformer on the open corpora, and write the files that the package ships.

    python scripts/pretrain.py CORPORA WORK --encoder default

CORPORA is a directory with a NAME.csv.gz for each corpus in scripts/pretraining/corpora.py. WORK keeps the encoded
texts and a checkpoint of each epoch, so the same command resumes. Test parts are never encoded here. Afterwards, run
benchmarks/measures.py with --write, which validates the measures of the new weights.
"""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from pretraining.calibration import write_calibration
from pretraining.corpora import CORPORA, read_corpora
from pretraining.dataset import CorpusEncoder, build_training_set, select_tables
from pretraining.mask_cost import estimate_mask_cost
from pretraining.training import train_network

from hyperpersona_dgl.model.pretrained.texts import DIGESTS_FILE_NAME, PRETRAINED_DIRECTORY, write_digests
from hyperpersona_dgl.model.pretrained.weights import Pretrained, read_weights, write_weights

logger = logging.getLogger(__name__)


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora_directory", type=Path, metavar="CORPORA")
    parser.add_argument("work_directory", type=Path, metavar="WORK")
    parser.add_argument("--encoder", choices=["default", "multilingual", "best"], default="default")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--mask-density", type=float, default=0.75, help="the share of features to keep; 1 keeps all")
    parser.add_argument(
        "--development",
        action="store_true",
        help="hold out the development parts, print r on them, and write the weights to WORK and not to the package",
    )
    return parser.parse_args()


def log_development_metrics(pretrained: Pretrained, tables: Mapping[str, pd.DataFrame], encoder: CorpusEncoder) -> None:
    """Log the mean correlation of the outputs with the labels, in each corpus's development part."""
    for corpus in CORPORA:
        if corpus.name not in tables:
            continue
        table = tables[corpus.name].query("part == 'dev'")
        outputs = pretrained.network.compute_outputs(encoder.encode(corpus.name, table))
        scores = pd.DataFrame(outputs, table.index, pretrained.output_names)
        pairs = zip(corpus.output_names, corpus.labels, strict=True)
        logger.info(f"{corpus.name}: r = {np.mean([scores[name].corr(table[label]) for name, label in pairs]):.3f}")


def main() -> None:
    """Run the steps that the command line asks for."""
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    all_tables = read_corpora(arguments.corpora_directory)
    tables = select_tables(all_tables, arguments.encoder)
    encoder = CorpusEncoder(arguments.encoder, arguments.work_directory)
    parts = ["train"] if arguments.development else ["train", "dev"]
    run_name = "-".join([arguments.encoder, *parts, str(arguments.epochs), str(arguments.mask_density)])
    run_directory = arguments.work_directory / run_name
    run_directory.mkdir(parents=True, exist_ok=True)

    training_tables = {name: table[table["part"].isin(parts)] for name, table in tables.items()}
    training_set, output_names = build_training_set(training_tables, encoder)
    network = train_network(training_set, arguments.epochs, arguments.mask_density, run_directory / "checkpoint.pt")
    del training_set  # about 2 GB
    output_directory = run_directory if arguments.development else PRETRAINED_DIRECTORY
    weights_path = output_directory / f"{arguments.encoder}.safetensors"
    write_weights(weights_path, network, output_names)
    pretrained = read_weights(weights_path)  # with the rounding of the file
    mask_cost = estimate_mask_cost(pretrained.arrays["mask.logits"] >= 0, tables, encoder)
    logger.info(f"Ridge regression's r by the features that it gets: {mask_cost}")
    if arguments.development:
        log_development_metrics(pretrained, tables, encoder)
        return
    write_calibration(output_directory, pretrained, tables, encoder)
    texts = [text for table in all_tables.values() for text in table["text"][table["part"] != "test"]]
    write_digests(output_directory / DIGESTS_FILE_NAME, texts)


if __name__ == "__main__":
    main()
