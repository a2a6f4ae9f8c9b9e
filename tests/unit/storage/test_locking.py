import math
from pathlib import Path

import pytest

from hyperpersona_dgl.exceptions import OptionError, StoreError
from hyperpersona_dgl.storage.locking import get_lock_timeout, hold_write_lock, retry_file_operation


def test_get_lock_timeout_defaults_to_one_day(monkeypatch):
    monkeypatch.delenv("HP_LOCK_TIMEOUT", raising=False)
    assert get_lock_timeout() == 24 * 3600


@pytest.mark.parametrize(("value", "expected"), [("0", 0), ("2.5", 2.5), ("inf", math.inf)])
def test_get_lock_timeout_reads_environment(monkeypatch, value, expected):
    monkeypatch.setenv("HP_LOCK_TIMEOUT", value)
    assert get_lock_timeout() == expected


@pytest.mark.parametrize("value", ["-1", "nan", "10 minutes"])
def test_get_lock_timeout_rejects_invalid_value(monkeypatch, value):
    monkeypatch.setenv("HP_LOCK_TIMEOUT", value)
    with pytest.raises(OptionError, match=f'HP_LOCK_TIMEOUT is "{value}"'):
        get_lock_timeout()


def test_retry_file_operation_times_out_on_sharing_violation(monkeypatch):
    def raise_sharing_violation():
        error = PermissionError()
        error.winerror = 32
        raise error

    monkeypatch.setenv("HP_LOCK_TIMEOUT", "0.05")
    with pytest.raises(StoreError, match=r"Timed out after 0\.05 s waiting for store\.duckdb"):
        retry_file_operation(raise_sharing_violation, Path("store.duckdb"))


def test_retry_file_operation_raises_other_errors():
    path = Path("missing")
    with pytest.raises(FileNotFoundError):
        retry_file_operation(path.unlink, path)


def test_hold_write_lock_without_wait_reports_held_lock():
    with (
        hold_write_lock(Path("lock"), Path("holder"), "ingest", wait=True) as is_first_acquired,
        hold_write_lock(Path("lock"), Path("holder"), "similar", wait=False) as is_second_acquired,
    ):
        assert (is_first_acquired, is_second_acquired) == (True, False)
        assert Path("holder").read_text().startswith("hp ingest")
