import os

from hyperpersona_dgl.utils.environment import override_environment


def test_override_environment_undoes_all_changes(monkeypatch):
    monkeypatch.setenv("HP_CHANGED", "original")
    monkeypatch.setenv("HP_DELETED", "original")
    original_environment = dict(os.environ)
    with override_environment(HP_CHANGED="new"):
        assert os.environ["HP_CHANGED"] == "new"
        os.environ["HP_ADDED"] = "new"
        del os.environ["HP_DELETED"]
    assert dict(os.environ) == original_environment
