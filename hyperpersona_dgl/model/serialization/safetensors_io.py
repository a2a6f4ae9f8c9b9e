"""The model file: safetensors arrays and a JSON header, so that loading a model executes no code from the file.

Every string key in this module is part of the released file format, and must not change.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.levels import resolve_levels
from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcomes
from hyperpersona_dgl.exceptions import LimitError, ModelError
from hyperpersona_dgl.model.array_keys import add_key_prefix, select_by_key_prefix
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, FoldMember, TrainingStatistics
from hyperpersona_dgl.model.domain_check import DomainDetector
from hyperpersona_dgl.model.interface import Member, Signature
from hyperpersona_dgl.model.kinds import DEFAULT_KIND, get_model_class
from hyperpersona_dgl.utils.arrays import Array

FORMAT_VERSION = 3
MAX_FILE_BYTES = 3_000_000_000  # the `best` encoder, with every layer fine-tuned on a GPU, takes 2.5 GB
_METADATA_KEY = "hyperpersona"  # the safetensors metadata entry that holds the JSON header
_SHARED_PREFIX = "shared."  # of the arrays that all members have in common, such as pretrained weights
_LENGTH_FIELD_BYTES = 8  # a safetensors file starts with the length of its own header


def serialize_model(model: CrossFittedModel, card: Mapping[str, Any] | None = None) -> bytes:
    """Return the bytes of a model file in the current format, with the result of `build_model_card`."""
    domain = model.domain
    assert isinstance(domain, DomainDetector)  # a model of format 1 is exported as the bytes that it was read from
    signature = model.signature
    statistics = model.training_statistics
    header = {
        "format": FORMAT_VERSION,
        "kind": model.kind.name,
        "encoder": signature.spec.to_dict(),
        "precision": signature.precision,
        "levels": signature.levels,
        "outcomes": signature.outcomes.as_json(),
        "card": card,
        "domain": {"languages": domain.languages, "usual_distance": domain.reference_distance},
        "population": {
            "means": statistics.label_means,
            "spreads": statistics.label_stds,
            "short_words": statistics.short_word_count,
            "long_texts": statistics.has_long_texts,
            "other_questions": statistics.excluded_questions,
        },
        "members": [{"fold": fold_member.fold, "own": fold_member.member.header} for fold_member in model.members],
    }
    arrays = {
        "domain.typical": domain.mean_vector,
        "domain.spread": domain.feature_std,
        "centre.all": np.array([fold_member.label_mean for fold_member in model.members]),
        "spread.all": np.array([fold_member.label_std for fold_member in model.members]),
        "bounds.all": np.array([fold_member.bounds for fold_member in model.members]),
        "thresholds.all": np.array([fold_member.thresholds for fold_member in model.members]),
    }
    arrays |= _merge_member_arrays([fold_member.member.arrays for fold_member in model.members])
    contiguous_arrays = {key: np.array(array, order="C") for key, array in arrays.items()}
    return save(contiguous_arrays, {_METADATA_KEY: json.dumps(header)})


def _merge_member_arrays(member_arrays: list[dict[str, Array]]) -> dict[str, Array]:
    """Return the arrays of all members by their keys in the file, with each array that they all share once."""
    shared_arrays = {
        key: array
        for key, array in member_arrays[0].items()
        if all(arrays.get(key) is array for arrays in member_arrays)
    }
    merged_arrays = add_key_prefix(shared_arrays, _SHARED_PREFIX)
    for index, arrays in enumerate(member_arrays):
        merged_arrays |= add_key_prefix({key: arrays[key] for key in arrays if key not in shared_arrays}, f"{index}.")
    return merged_arrays


def read_model_bytes(path: Path) -> bytes:
    """Return the contents of a model file, after checking that it exists and is within `MAX_FILE_BYTES`."""
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    file_size = path.stat().st_size
    if file_size > MAX_FILE_BYTES:
        raise LimitError(f"{path} has {file_size:,} bytes, past the limit of {MAX_FILE_BYTES:,} for a model file.")
    return path.read_bytes()


def deserialize_model(data: bytes, name: str) -> CrossFittedModel:
    """Load a model from the bytes of a file of any released format.

    Parameters
    ----------
    data : bytes
        The contents of the file.
    name : str
        What error messages call the model.

    Raises
    ------
    ModelError
        If `data` is damaged, is not a model file, or has a newer format.
    OptionError
        If the model's kind is neither built in nor registered.
    """
    try:
        arrays = load(data)
        header = _parse_header(data)
        if header["format"] > FORMAT_VERSION:
            raise ModelError(
                f"{name} has model format {header['format']}, from a newer release; this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade hp."
            )
        shared_arrays = select_by_key_prefix(arrays, _SHARED_PREFIX)
        member_arrays = [
            shared_arrays | select_by_key_prefix(arrays, f"{index}.") for index in range(len(header["members"]))
        ]
        if header["format"] == 1:
            from hyperpersona_dgl.model.serialization.format_v1 import build_v1_model

            model = build_v1_model(header, member_arrays)
        else:
            model = _build_model(header, member_arrays, arrays)
        if model.domain.mean_vector.shape != (model.signature.spec.width,):
            raise ValueError("The width of the stored vectors differs from that of the encoder.")
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{name} is damaged, or is not a model from `hp export model`.") from error
    return model


def read_model_card(data: bytes) -> dict[str, Any] | None:
    """Return the card of a valid model file, or None if it has none."""
    return _parse_header(data).get("card")


def _parse_header(data: bytes) -> dict[str, Any]:
    """Return the model's JSON header. safetensors reads metadata from paths only, and not from bytes."""
    header_length = int.from_bytes(data[:_LENGTH_FIELD_BYTES], "little")
    safetensors_header = json.loads(data[_LENGTH_FIELD_BYTES : _LENGTH_FIELD_BYTES + header_length])
    return json.loads(safetensors_header["__metadata__"][_METADATA_KEY])


def _get_stored_class(header: Mapping[str, Any]) -> type[Member]:
    """Return the class of a file's members. The default kind changed its state in format 3."""
    if header["format"] == 2 and header["kind"] == DEFAULT_KIND:
        from hyperpersona_dgl.model.serialization.format_v2 import HyperPersonaModelV2

        return HyperPersonaModelV2
    return get_model_class(header["kind"])


def _build_model(
    header: Mapping[str, Any], member_arrays: list[dict[str, Array]], arrays: Mapping[str, Array]
) -> CrossFittedModel:
    """Build a model from the parts of a file of format 2 or later."""
    signature = Signature(
        spec=EncoderSpec.from_dict(header["encoder"]),
        precision=header["precision"],
        levels=resolve_levels(header["levels"]),
        outcomes=Outcomes.from_json(header["outcomes"]),
    )
    member_headers = [member_header["own"] for member_header in header["members"]]
    restored_members = _get_stored_class(header).restore_together(signature, member_headers, member_arrays)
    # Format 2 has no thresholds, and predicts the most probable class.
    default_thresholds = np.full(arrays["centre.all"].shape, DEFAULT_THRESHOLD)
    thresholds = default_thresholds if header["format"] == 2 else arrays["thresholds.all"]
    members = [
        FoldMember(
            fold=member_header["fold"],
            member=restored_members[index],
            label_mean=arrays["centre.all"][index],
            label_std=arrays["spread.all"][index],
            bounds=arrays["bounds.all"][index],
            thresholds=thresholds[index],
        )
        for index, member_header in enumerate(header["members"])
    ]
    if not members or len(members) != len(arrays["centre.all"]):
        raise ValueError("The header and the arrays have different numbers of members.")
    domain = DomainDetector(
        languages=header["domain"]["languages"],
        reference_distance=header["domain"]["usual_distance"],
        mean_vector=arrays["domain.typical"],
        feature_std=arrays["domain.spread"],
    )
    statistics = TrainingStatistics(
        label_means=header["population"]["means"],
        label_stds=header["population"]["spreads"],
        short_word_count=header["population"]["short_words"],
        has_long_texts=header["population"]["long_texts"],
        excluded_questions=header["population"]["other_questions"],
    )
    return CrossFittedModel(signature, members, domain, statistics)
