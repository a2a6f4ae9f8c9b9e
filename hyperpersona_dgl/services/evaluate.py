"""Cross-validate models on shared folds, or test trained ones on a new sample.

Each finished fold is stored as a checkpoint, so an interrupted evaluation resumes.
"""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.cases import AGGREGATION_LEVELS, AggregationLevel
from hyperpersona_dgl.datasets.covariates import add_trait_columns
from hyperpersona_dgl.datasets.training_data import load_training_data
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.cross_fitting import assign_trainable_folds, prepare_kinds
from hyperpersona_dgl.evaluation.cross_validation import FoldContext, FoldTask, make_fold_tasks, score_fold
from hyperpersona_dgl.evaluation.estimates import CONTROLS_MODEL, CONTROLS_SUFFIX
from hyperpersona_dgl.evaluation.incremental_validity import ControlDesign, build_control_design
from hyperpersona_dgl.evaluation.partial_association import insert_metrics, summarize_partial_associations
from hyperpersona_dgl.evaluation.splits import parse_folds_table
from hyperpersona_dgl.evaluation.summary import summarize_metrics
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError
from hyperpersona_dgl.inference.external_validation import validate_on_corpus
from hyperpersona_dgl.inference.inputs import read_scoring_corpus
from hyperpersona_dgl.inference.model_selector import ModelSelector
from hyperpersona_dgl.inference.prediction_table import build_trait_table, interleave_tables
from hyperpersona_dgl.model.interface import Member
from hyperpersona_dgl.model.kinds import BASELINE_KIND, DEFAULT_EVALUATED_KINDS, get_model_class
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.options.training import EvaluateOptions
from hyperpersona_dgl.parallel.executor import open_worker_pool
from hyperpersona_dgl.readers.dispatch import read_table
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.labels import read_label_table
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.progress import track_progress
from hyperpersona_dgl.utils.sequences import split_option_values

logger = logging.getLogger(__name__)

_DEFAULT_FOLD_COUNT = 10  # the convention in published evaluations
_SMALL_SAMPLE_SIZE = 500  # with fewer units, the random assignment of folds visibly changes a metric
_SMALL_SAMPLE_REPEAT_COUNT = 3
_JOB_HASH_LENGTH = 32  # hexadecimal digits: 128 bits
# The options that have no meaning for a model that is already trained.
_FITTING_OPTIONS = (
    *("model", "folds", "folds_file", "repeats", "control"),
    *("levels", "epochs", "items", "dictionary", "question"),
)


def evaluate_models(store: Store, selector: ModelSelector, options: EvaluateOptions) -> pd.DataFrame:
    """Return the metrics of a cross-validation or, with `options.test`, of trained models on that sample."""
    read_options = ReadOptions.from_options(options)
    if options.test is None:
        if options.run is not None or options.model_file or read_options.list_changed_fields():
            raise OptionError(
                f"{format_option('run')}, {format_option('model_file')} and the options for reading a file go with "
                f"{format_option('test', 'FILE')}."
            )
        return _cross_validate(store, options)

    for name in _FITTING_OPTIONS:
        if getattr(options, name) is not None:
            raise OptionError(
                f"{format_option('test')} scores a model that is already trained, so leave out {format_option(name)}."
            )
    models = selector.select_models(options.trait, options.run, options.model_file)
    corpus = read_scoring_corpus(store, [options.test], read_options, with_labels=True)
    return validate_on_corpus(corpus, models, options.min_words, options.seed, options)


def _cross_validate(store: Store, options: EvaluateOptions) -> pd.DataFrame:
    """Cross-validate the selected models, store the run, and return its metrics."""
    kinds = _resolve_kinds(options)
    controls = split_option_values(options.control)
    model_names = _get_model_names(kinds, has_controls=bool(controls))
    store.read_settings()  # fails for a path that is not a store, before a lock file is created beside it
    with store.acquire_write_lock("evaluate"):
        data = load_training_data(store, options, kinds[0])
        units = data.units
        control_design = _load_control_design(store, units, controls) if controls else None
        control_features = control_design.features if control_design else None
        folds = _resolve_folds(units, options)
        tasks = make_fold_tasks(units, folds, options.seed)
        repeat_count = len(folds)
        fold_count = len(tasks) // repeat_count

        config = data.config | {"models": model_names, "folds": fold_count, "repeats": repeat_count}
        config |= {"folds_given": options.folds_file is not None, "controls": controls}
        job_hash = _hash_job(config, folds, data.is_selected, control_features)
        config["job"] = job_hash

        context = FoldContext(kinds, data.problem, units.labels, control_features, data.is_selected)
        outputs = np.full((2, len(model_names), repeat_count, *units.labels.shape), np.nan)
        for task, fold_outputs in _iter_fold_scores(store, job_hash, tasks, context, options):
            fold_shape = (2, len(model_names), len(task.split.test), -1)
            outputs[:, :, task.repeat, task.split.test] = fold_outputs.reshape(fold_shape)
        scores_by_model = dict(zip(model_names, outputs[0], strict=True))
        thresholds_by_model = dict(zip(model_names, outputs[1], strict=True))

        metrics = summarize_metrics(
            scores_by_model,
            data.test_labels,
            units.groups,
            units.outcomes,
            seed=options.seed,
            folds=folds if fold_count > 1 else None,
            thresholds=thresholds_by_model,
            compare=True,
        )
        if control_design:
            associations = summarize_partial_associations(
                scores_by_model,
                data.test_labels,
                control_design.matrix,
                units.groups,
                units.outcomes,
                is_cross_validated=fold_count > 1,
            )
            metrics = insert_metrics(metrics, associations)
            metrics.attrs["controls"] = control_design.description
            logger.info(f"Controls: {control_design.description}.")
        predictions = {
            name: _build_predictions(units, scores_by_model[name].mean(axis=0), thresholds_by_model[name].mean(axis=0))
            for name in model_names
        }
        results = runs.RunResults(data.build_folds_table(folds), metrics, predictions)
        run_id = runs.save_run(store, "evaluate", model_names[0], config, results)
    _log_run(run_id, fold_count, repeat_count)
    metrics.attrs["run_id"] = run_id
    return metrics


def _resolve_kinds(options: EvaluateOptions) -> list[type[Member]]:
    """Return the distinct kinds, with the default first and the majority baseline last. The first is the run's own."""
    names = [name.lower() for name in split_option_values(options.model)] or DEFAULT_EVALUATED_KINDS
    ordered_names = sorted(names, key=lambda name: (name != DEFAULT_EVALUATED_KINDS[0], name == BASELINE_KIND))
    return list(dict.fromkeys(get_model_class(name, options.recipe) for name in ordered_names))


def _get_model_names(kinds: Sequence[type[Member]], *, has_controls: bool) -> list[str]:
    """Return the name of each model in the metrics table, in the order of `score_fold`."""
    names = [kind.reported_as or kind.name for kind in kinds]
    if len(set(names)) < len(names):
        names = [kind.name for kind in kinds]
    if has_controls:
        names += [CONTROLS_MODEL, names[0] + CONTROLS_SUFFIX]
    return names


def _load_control_design(store: Store, units: Units, controls: list[str]) -> ControlDesign:
    """Return the design of `controls`, which are the user's columns or other stored traits."""
    conflicts = {name.lower() for name in controls} & {name.lower() for name in units.outcomes.names}
    if conflicts:
        raise OptionError(
            f"{min(conflicts)} cannot be both a control and a trait. Choose the traits with {format_option('trait')}."
        )
    catalog, metadata = documents.read_catalog_and_metadata(store)
    metadata = metadata.set_axis(catalog["doc_id"])
    metadata = add_trait_columns(metadata, read_label_table(store).reindex(metadata.index))
    unit_metadata = metadata.loc[units.documents["doc_id"]].reset_index(drop=True)
    return build_control_design(unit_metadata, controls, units.documents["unit"], units.documents["author_id"])


def _resolve_folds(units: Units, options: EvaluateOptions) -> Array:
    """Return each unit's fold in each repeat [repeats, units], from the user's file or by stratified sampling."""
    if options.folds_file is not None:
        if options.folds is not None or options.repeats is not None:
            raise OptionError(
                f"{format_option('folds_file')} fixes the folds, so leave out {format_option('folds')} and "
                f"{format_option('repeats')}."
            )
        return _read_folds(options.folds_file, units)

    fold_count = options.folds or _DEFAULT_FOLD_COUNT
    if fold_count > units.group_count:
        raise InsufficientDataError(
            f"{format_option('folds', fold_count)} asks for more folds than the {units.group_count} labeled authors "
            "with distinct texts. Give fewer folds."
        )
    default_repeat_count = _SMALL_SAMPLE_REPEAT_COUNT if len(units) < _SMALL_SAMPLE_SIZE else 1
    seeds = [[options.seed, repeat] for repeat in range(options.repeats or default_repeat_count)]
    return np.array([assign_trainable_folds(units, fold_count, seed) for seed in seeds])


def _read_folds(source: Source, units: Units) -> Array:
    """Read folds [repeats, units] from a table, which has the column `repeat` if `hp export folds` wrote it."""
    table = read_table(source, columns=["doc_id", "fold"])
    repeat_tables = [part for _, part in table.groupby("repeat")] if "repeat" in table else [table]
    source_name = "the table of folds" if isinstance(source, pd.DataFrame) else str(source)
    return np.array([parse_folds_table(part, units.documents, units.groups, source_name) for part in repeat_tables])


def _hash_job(config: runs.RunConfig, folds: Array, is_selected: Array, control_design: Array | None) -> str:
    """Hash everything that determines the scores, so that only an identical evaluation reuses the checkpoints."""
    digest = hashlib.sha256(json.dumps(config).encode())
    digest.update(folds.tobytes())
    digest.update(is_selected.tobytes())
    if control_design is not None:
        digest.update(control_design.tobytes())
    return digest.hexdigest()[:_JOB_HASH_LENGTH]


def _iter_fold_scores(
    store: Store, job_hash: str, tasks: Sequence[FoldTask], context: FoldContext, execution: ExecutionConfig
) -> Iterator[tuple[FoldTask, Array]]:
    """Yield each task with its scores, which may be flattened: first those with a checkpoint, and then the rest."""
    checkpoints = runs.read_fold_checkpoints(store, job_hash)
    if checkpoints:
        logger.info(f"Resuming: {len(checkpoints)} of {len(tasks)} folds are done.")
    for index, score_bytes in checkpoints.items():
        yield tasks[index], np.frombuffer(score_bytes)

    pending_tasks = {index: task for index, task in enumerate(tasks) if index not in checkpoints}
    prepare_kinds(context.kinds, context.problem, len(pending_tasks))
    if execution.uses_cluster and any(kind.needs == "graphs" for kind in context.kinds):
        # Workers cannot open the store.
        problem = replace(context.problem, loader=context.problem.loader.to_memory())
        context = replace(context, problem=problem)
    with (
        open_worker_pool(execution, max_threads=1) as pool,
        track_progress("Evaluating", len(pending_tasks)) as advance,
    ):
        fold_scores = pool.map(score_fold, pending_tasks.values(), context)
        for index, scores in zip(pending_tasks, fold_scores, strict=True):
            runs.save_fold_checkpoint(store, job_hash, index, scores.tobytes())
            advance(1)
            yield tasks[index], scores


def _build_predictions(units: Units, scores: Array, thresholds: Array) -> dict[str, pd.DataFrame]:
    """Return each aggregation level's prediction rows, from one model's `scores` and `thresholds` [units, columns]."""
    return {level: _build_level_predictions(units, scores, thresholds, level) for level in AGGREGATION_LEVELS}


def _build_level_predictions(units: Units, scores: Array, thresholds: Array, level: AggregationLevel) -> pd.DataFrame:
    """Return each trait's score for every document, row or author that lies within one of its tested units."""
    id_column = f"{level}_id"
    tables = []
    for outcome, is_trait_unit in zip(units.outcomes, units.is_trait_unit.T, strict=True):
        columns = units.outcomes.get_column_slice(outcome.name)
        is_tested = is_trait_unit & ~np.isnan(scores[:, columns.start])
        tested_documents = units.documents[is_tested[units.documents["unit"]]]
        cases = tested_documents.groupby(id_column, sort=False).agg(
            unit=("unit", "first"), unit_count=("unit", "nunique"), n_words=("n_words", "sum")
        )
        cases = cases[cases["unit_count"] == 1]
        cells = (cases["unit"].to_numpy(), columns)
        table = build_trait_table(id_column, cases.index.to_numpy(), outcome, scores[cells], thresholds[cells])
        tables.append(table.assign(role="test", n_words=cases["n_words"].to_numpy()))
    return interleave_tables(tables)


def _log_run(run_id: int, fold_count: int, repeat_count: int) -> None:
    design = f"{fold_count} folds" if fold_count > 1 else "one split"
    if repeat_count > 1:
        design += f", repeated {repeat_count} times"
    logger.info(f"Stored run {run_id}: {design}.")
