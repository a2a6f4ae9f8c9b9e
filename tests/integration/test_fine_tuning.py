"""The behavior that is specific to the fine-tuned model. test_model_kinds.py covers what all kinds share."""

import shutil
from collections import Counter

import pytest
import torch
from transformers import AutoModel

from hyperpersona_dgl import HyperPersonaError, Study
from hyperpersona_dgl.model.kinds.fine_tuned import model as model_module
from hyperpersona_dgl.model.kinds.fine_tuned.activations import compute_activations, load_pretrained_model
from hyperpersona_dgl.model.kinds.fine_tuned.network import MAX_STEP_ELEMENTS, FineTuningNetwork
from tests.support.factories import SIGNAL_SENTENCE, TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.models import get_default_model
from tests.support.results import get_metric


@pytest.fixture(scope="module")
def store_path(tmp_path_factory):
    table = make_synthetic_corpus(60, sentence_count=2, with_signal=True)
    return create_study(table, tmp_path_factory.mktemp("fine_tuning") / "store.duckdb", layers="1-2").path


@pytest.fixture
def study(store_path):
    return Study(shutil.copy(store_path, "hyperpersona.duckdb"))


@pytest.fixture(scope="module")
def studies_by_epochs(store_path):
    studies = {}
    for epochs in (1, 2):
        studies[epochs] = Study(shutil.copy(store_path, store_path.with_name(f"{epochs}.duckdb")))
        studies[epochs].train(model="fine-tuned", epochs=epochs)
    return studies


def limit_step_tokens(monkeypatch, max_tokens):
    """Make every training step run out of memory if its network allows more than `max_tokens`."""
    original_forward = FineTuningNetwork.forward

    def forward(network, *arguments):
        if network.training and network.max_step_tokens > max_tokens:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return original_forward(network, *arguments)

    monkeypatch.setattr(FineTuningNetwork, "forward", forward)


@pytest.mark.parametrize(("epochs", "expected_changes"), [(1, [True, False]), (2, [True, True])])
def test_train_unfreezes_layers_from_top(studies_by_epochs, epochs, expected_changes):
    member = get_default_model(studies_by_epochs[epochs]).members[0].member
    initial_blocks = FineTuningNetwork(member.signature.spec, member.frozen_layer_count, 1).blocks
    changes = [
        not torch.equal(trained.output.LayerNorm.bias, initial.output.LayerNorm.bias)
        for trained, initial in zip(member.network.blocks, initial_blocks, strict=True)
    ]
    assert changes == expected_changes


def test_train_leaves_pretrained_encoder_unchanged(studies_by_epochs):
    spec = get_default_model(studies_by_epochs[2]).signature.spec
    shared_state = load_pretrained_model(spec).state_dict()
    original_state = AutoModel.from_pretrained(TINY_ENCODER).state_dict()
    assert all(torch.equal(tensor, shared_state[name]) for name, tensor in original_state.items())


def test_predict_is_independent_of_batch(studies_by_epochs):
    study = studies_by_epochs[1]
    batch_scores = study.predict([SIGNAL_SENTENCE, "We sold a ladder at noon. " * 90])["score"]
    assert study.predict(SIGNAL_SENTENCE)["score"][0] == pytest.approx(batch_scores[0], abs=1e-5)
    assert batch_scores[0] > batch_scores[1]


def test_evaluate_recomputes_only_uncached_activations(study, monkeypatch):
    computation_counts = Counter()

    def count_computations(pipeline, layer, texts):
        if isinstance(texts, list):  # scoring passes a tuple, and is not counted
            computation_counts.update(texts)
        return compute_activations(pipeline, layer, texts)

    monkeypatch.setattr(model_module, "compute_activations", count_computations)
    monkeypatch.setattr(model_module, "_TRAINED_LAYERS_ON_CPU", 1)
    monkeypatch.setattr(model_module, "_MAX_CACHE_BYTES", 50_000)
    metrics = study.evaluate(model="fine-tuned", folds=2, repeats=1, epochs=1)
    assert get_metric(metrics, "auc", "fine-tuned", "N").value > 0.9
    was_recomputed = [count > 1 for count in computation_counts.values()]
    assert not any(was_recomputed[:10])
    assert all(was_recomputed[-30:])


def test_evaluate_halves_steps_when_out_of_memory(study, monkeypatch, capsys):
    limit_step_tokens(monkeypatch, MAX_STEP_ELEMENTS // 4 // (128 * 2))
    study.evaluate(model="fine-tuned", folds=2, repeats=1, epochs=1)
    assert capsys.readouterr().err.count("half the size") == 4


def test_train_fails_when_smallest_step_is_out_of_memory(study, monkeypatch):
    limit_step_tokens(monkeypatch, 0)
    with pytest.raises(HyperPersonaError, match='device="cpu"'):
        study.train(model="fine-tuned")


@pytest.mark.parametrize(("epochs", "is_announced"), [(1, False), (1_000_000, True)])
def test_evaluate_announces_long_run_before_starting(study, monkeypatch, capsys, epochs, is_announced):
    def interrupt_run(problem):
        raise InterruptedError

    monkeypatch.setattr(model_module.FineTunedModel, "prepare", interrupt_run)
    with pytest.raises(InterruptedError):
        study.evaluate(model=["linear", "fine-tuned"], epochs=epochs)
    assert ("hours on two cores of a laptop, most of it for fine-tuned." in capsys.readouterr().err) == is_announced
