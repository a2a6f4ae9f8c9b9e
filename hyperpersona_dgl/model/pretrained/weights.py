"""Read and write the files of pretrained weights, of which the package has one for each supported encoder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS, EncoderSpec
from hyperpersona_dgl.model.pretrained.network import PretrainedNetwork
from hyperpersona_dgl.model.pretrained.texts import PRETRAINED_DIRECTORY
from hyperpersona_dgl.utils.arrays import Array

_OUTPUT_NAMES_KEY = "output_names"


@dataclass(frozen=True)
class Pretrained:
    """The pretrained network of one encoder.

    Attributes
    ----------
    name : str
        The encoder's key in `NAMED_ENCODERS`.
    sha256 : str
        The digest of the weights file.
    output_names : list of str
        The name of each output, as "CORPUS.LABEL".
    arrays : dict of str to Array
        The weights, from which `PretrainedNetwork.restored(arrays, "", width, len(output_names))` builds `network`.
    network : PretrainedNetwork
        The network in evaluation mode, with frozen parameters. All callers share it.
    """

    name: str
    sha256: str
    output_names: list[str]
    arrays: dict[str, Array]
    network: PretrainedNetwork


def load_pretrained(spec: EncoderSpec) -> Pretrained | None:
    """Return the network for the vectors of `spec`, in any language, or None if the package has none."""
    for name, named_spec in NAMED_ENCODERS.items():
        path = PRETRAINED_DIRECTORY / f"{name}.safetensors"
        if replace(spec, language=named_spec.language) == named_spec and path.exists():
            return read_weights(path)
    return None


@cache
def read_weights(path: Path) -> Pretrained:
    """Read a file that `write_weights` wrote. Its stem is the name of the encoder."""
    with safe_open(path, "numpy") as weights_file:
        output_names = json.loads(weights_file.metadata()[_OUTPUT_NAMES_KEY])
    arrays = load_file(path)
    network = PretrainedNetwork.restored(arrays, "", NAMED_ENCODERS[path.stem].width, len(output_names))
    return Pretrained(path.stem, hashlib.sha256(path.read_bytes()).hexdigest(), output_names, arrays, network)


def write_weights(path: Path, network: PretrainedNetwork, output_names: Sequence[str]) -> None:
    """Write the weights of `network`, with its large matrices as float16."""
    save_file(network.saved(""), path, metadata={_OUTPUT_NAMES_KEY: json.dumps(list(output_names))})
