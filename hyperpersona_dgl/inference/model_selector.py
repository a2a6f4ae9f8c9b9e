"""Select the model for each trait: a stored run, a model file, or the model that ships with the package."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.core.traits import TraitSelection, resolve_traits, sort_traits
from hyperpersona_dgl.exceptions import ModelError, OptionError
from hyperpersona_dgl.inference.leakage import LeakageCheck
from hyperpersona_dgl.inference.training_record import TrainingRecord
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel
from hyperpersona_dgl.model.serialization.safetensors_io import deserialize_model, read_model_bytes
from hyperpersona_dgl.storage import inherited_records, runs
from hyperpersona_dgl.storage.store import FileSignature, Store
from hyperpersona_dgl.storage.summary import describe_outdated_runs
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_DATA_DIRECTORY = Path(str(files("hyperpersona_dgl") / "data"))
SHIPPED_MODEL_NAME = "shipped"
SHIPPED_MODEL_PATH = _DATA_DIRECTORY / "essays.safetensors"
SHIPPED_RECORD_PATH = _DATA_DIRECTORY / "essays-record.safetensors"  # its corpus is public, so the record can ship


@dataclass(frozen=True)
class SelectedModel:
    """A model and the traits that it was selected for. A stored model is loaded only when something is scored.

    Attributes
    ----------
    name : int or str
        The value of `run_id` in its predictions.
    traits : list of str
        The selected traits, out of `outcomes`.
    outcomes : Outcomes
        All traits that the model predicts.
    load_model : callable
        Returns the model.
    load_record : callable
        Returns the training record, or None for a model file whose run is not in this store.
    run : Run or None
        The stored run, unless the model came from a file.
    """

    name: int | str
    traits: list[str]
    outcomes: Outcomes
    load_model: Callable[[], CrossFittedModel]
    load_record: Callable[[], TrainingRecord | None]
    run: runs.Run | None = None

    def check_leakage(self, documents: pd.DataFrame) -> LeakageCheck:
        """Run `TrainingRecord.check_leakage` for this model, if it has a record."""
        record = self.load_record()
        if record is None:
            return LeakageCheck.create_unseen(len(documents), has_record=False)
        return record.check_leakage(documents, (member.fold for member in self.load_model().members))

    def annotate_leakage(self, documents: pd.DataFrame, run_doc_ids: Iterable[str] = ()) -> pd.DataFrame:
        """Return `documents` with the result of the leakage check, as `LeakageCheck.annotate` adds it."""
        return self.check_leakage(documents).annotate(documents, run_doc_ids)


class ModelSelector:
    """Resolves options to models, and caches the loaded ones until the store changes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._cached_signature: FileSignature | None = None
        self._models_by_run_id: dict[int, SelectedModel] = {}
        self._current_run_ids: dict[str, int] = {}
        self._outdated_reasons: dict[int, str] = {}

    def select_models(
        self, trait: TraitSelection = None, run: int | None = None, model_file: str | os.PathLike[str] | None = None
    ) -> list[SelectedModel]:
        """Return the models for these options, and warn of any that is out of date.

        By default each trait gets its current run, or the shipped model if the store has no run.
        """
        if run is not None and model_file:
            raise OptionError(f"Give {format_option('run')} or {format_option('model_file')}, not both.")
        if model_file == SHIPPED_MODEL_NAME:
            candidates = [_load_shipped_model()]
        elif model_file:
            candidates = [self._load_model_file(Path(model_file))]
        else:
            self._refresh_cache()
            candidates = self._get_default_models() if run is None else [self._get_run_model(run)]
        models = _restrict_to_traits(candidates, trait)
        for model in models:
            if model.run and model.run.run_id in self._outdated_reasons:
                logger.warning(f"Run {model.name} is out of date: {self._outdated_reasons[model.run.run_id]}.")
        return models

    def _refresh_cache(self) -> None:
        signature = self.store.get_file_signature()
        if self._cached_signature == signature:
            return
        stored_runs = runs.read_runs(self.store) if signature else []
        self._models_by_run_id = {run.run_id: _wrap_run(self.store, run) for run in stored_runs}
        self._current_run_ids = runs.read_current_run_ids(self.store) if stored_runs else {}
        self._outdated_reasons = describe_outdated_runs(self.store) if stored_runs else {}
        self._cached_signature = signature

    def _get_run_model(self, run_id: int) -> SelectedModel:
        if run_id in self._models_by_run_id:
            return self._models_by_run_id[run_id]
        # `read_run` accepts an id given as text, and lists the stored runs if there is no such run.
        return self._models_by_run_id[runs.read_run(self.store, run_id).run_id]

    def _get_default_models(self) -> list[SelectedModel]:
        """Return each current run, restricted to the traits for which it is current."""
        if not self._models_by_run_id:
            reason = "The store has no run" if self.store.exists() else f"There is no store at {self.store.path}"
            logger.warning(
                f"{reason}, so scores come from the shipped model: a weak signal, learned from students' essays."
            )
            return [_load_shipped_model()]
        if not self._current_run_ids:
            raise ModelError(
                f"The store has evaluations but no trained model. Run `hp train`; or give {format_option('run')} for "
                f"an evaluation's stored scores, or predict with {format_option('model_file', SHIPPED_MODEL_NAME)}."
            )
        traits_by_run_id: dict[int, list[str]] = {}
        for trait in sort_traits(self._current_run_ids):
            traits_by_run_id.setdefault(self._current_run_ids[trait], []).append(trait)
        return [replace(self._models_by_run_id[run_id], traits=traits) for run_id, traits in traits_by_run_id.items()]

    def _load_model_file(self, path: Path) -> SelectedModel:
        data = read_model_bytes(path)
        model = deserialize_model(data, str(path))
        record = self._find_record(data)
        if record is None:
            logger.warning(
                f"{path.name} holds no record of its training authors, so hp cannot know whether these authors were "
                f"among them. If so, their scores are in-sample; give {format_option('store')} with the study that "
                "trained it."
            )
        return _wrap_loaded_model(path.name, model, record)

    def _find_record(self, model_bytes: bytes) -> TrainingRecord | None:
        """Find the record of a model file, which holds none but equals its run's weights byte for byte."""
        run_id = runs.find_run_by_weights(self.store, model_bytes) if self.store.exists() else None
        if run_id is not None:
            return TrainingRecord.from_bytes(runs.read_training_record(self.store, run_id))
        if self.store.exists() and (record_bytes := inherited_records.find_record(self.store, model_bytes)):
            return TrainingRecord.from_bytes(record_bytes)
        if len(model_bytes) == SHIPPED_MODEL_PATH.stat().st_size and model_bytes == SHIPPED_MODEL_PATH.read_bytes():
            return _load_shipped_model().load_record()
        return None


def _wrap_run(store: Store, run: runs.Run) -> SelectedModel:
    """Return a stored run as a model that is loaded on first use."""

    def require_trained_run() -> None:
        if run.kind != "train":
            raise ModelError(f"Run {run.run_id} is an evaluation, and keeps no model. Run `hp train`.")

    @cache
    def load_model() -> CrossFittedModel:
        require_trained_run()
        return deserialize_model(runs.read_weights(store, run.run_id), f"run {run.run_id}")

    @cache
    def load_record() -> TrainingRecord:
        require_trained_run()
        return TrainingRecord.from_bytes(runs.read_training_record(store, run.run_id))

    return SelectedModel(run.run_id, run.traits, run.outcomes, load_model, load_record, run)


def _wrap_loaded_model(name: str, model: CrossFittedModel, record: TrainingRecord | None) -> SelectedModel:
    outcomes = model.signature.outcomes
    return SelectedModel(name, outcomes.names, outcomes, lambda: model, lambda: record)


@cache
def _load_shipped_model() -> SelectedModel:
    model = deserialize_model(SHIPPED_MODEL_PATH.read_bytes(), "the shipped model")
    record = TrainingRecord.from_bytes(SHIPPED_RECORD_PATH.read_bytes())
    return _wrap_loaded_model(SHIPPED_MODEL_NAME, model, record)


def _restrict_to_traits(models: list[SelectedModel], selection: TraitSelection) -> list[SelectedModel]:
    """Keep only the selected traits of each model, and drop the models that have none."""
    available_traits = sort_traits(trait for model in models for trait in model.traits)
    requested_traits = resolve_traits(selection, available_traits, "no trained model; run `hp train` for it")
    restricted_models = []
    for model in models:
        traits = [trait for trait in requested_traits if trait in model.traits]
        if traits:
            restricted_models.append(replace(model, traits=traits))
    return restricted_models
