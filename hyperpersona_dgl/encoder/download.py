"""Download an encoder's files from the Hugging Face hub, and explain why a download failed."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import disable_progress_bars

from hyperpersona_dgl.encoder.diagnostics import get_first_line
from hyperpersona_dgl.exceptions import EncoderError
from hyperpersona_dgl.utils.messages import format_option

_CONFIG_FILE = "config.json"
# Some versions of the HTTP client overflow on a timeout of weeks, which mirrors set to mean "no timeout".
_MAX_TIMEOUT_SECONDS = 24 * 60 * 60
_SETTINGS_LOCK = threading.Lock()
# The cause and remedy for each error type. A subclass precedes its base class.
_FAILURE_EXPLANATIONS = {
    errors.OfflineModeIsEnabled: "it is not cached, and HF_HUB_OFFLINE is set. Unset that variable",
    errors.GatedRepoError: "it is a gated model. Request access on its hub page and run `hf auth login`",
    errors.RepositoryNotFoundError: (
        "the hub has no public model of that name. Check the name, run `hf auth login` if the model is private"
    ),
    errors.HFValidationError: "it is neither an existing directory nor a valid hub name. Check the name",
    errors.RevisionNotFoundError: "the hub no longer has the required revision. Use another encoder",
    errors.RemoteEntryNotFoundError: f"it has no {_CONFIG_FILE}, so transformers cannot load it. Use another encoder",
}


def find_cached_snapshot(name: str, revision: str | None) -> Path | None:
    """Return the cache directory of a model's `revision` (None for the main branch), without using the network."""
    try:
        config_path = huggingface_hub.try_to_load_from_cache(name, _CONFIG_FILE, revision=revision)
    except errors.HFValidationError:
        return None
    return Path(config_path).parent if isinstance(config_path, str) else None


def download_snapshot(
    name: str, revision: str | None, select_files: Callable[[Sequence[str]], list[str]] | None = None
) -> Path:
    """Download config.json and the top-level files that `select_files` returns, and return their directory."""
    try:
        with _override_hub_settings():
            # Unlike a download, this request is not retried for half a minute when there is no connection.
            config_url = huggingface_hub.hf_hub_url(name, _CONFIG_FILE, revision=revision)
            huggingface_hub.get_hf_file_metadata(config_url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            directory = Path(huggingface_hub.hf_hub_download(name, _CONFIG_FILE, revision=revision)).parent
            if select_files:
                commit = directory.name
                paths = huggingface_hub.HfApi().list_repo_files(name, revision=commit)
                for filename in select_files([path for path in paths if "/" not in path]):
                    huggingface_hub.hf_hub_download(name, filename, revision=commit)
    except Exception as error:  # the HTTP client, the hub and the file system each raise their own types
        raise EncoderError(
            f'The encoder "{name}" could not be downloaded: {_explain_failure(error)}, '
            f"or set {format_option('encoder')} to a directory that holds the model."
        ) from error
    return directory


def _explain_failure(error: BaseException) -> str:
    """Return the cause of a failed download and its remedy, without a final period."""
    if isinstance(error, errors.LocalEntryNotFoundError):
        error = error.__cause__ or error  # the hub wraps most HTTP errors in one that blames the connection
    for error_type, explanation in _FAILURE_EXPLANATIONS.items():
        if isinstance(error, error_type):
            return explanation
    if isinstance(error, errors.HfHubHTTPError):
        return _explain_http_status(error.response.status_code)
    if isinstance(error, errors.HTTPError | errors.FileMetadataError):  # HTTPError is the HTTP client's base class
        return f"{constants.ENDPOINT} is unreachable ({get_first_line(error)}). Check your connection"
    if isinstance(error, OSError) and error.strerror:
        return f"the cache {constants.HF_HUB_CACHE} cannot be written ({error.strerror}). Change HF_HUB_CACHE"
    return f"{get_first_line(error).rstrip('.')}. Try again"


def _explain_http_status(status: int) -> str:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return (
            f"{constants.ENDPOINT} denied access (HTTP {status}). "
            "Check that your token (`hf auth whoami`) and any proxy or mirror allow this model"
        )
    return f"{constants.ENDPOINT} returned HTTP {status}. Check the name and try again later"


@contextmanager
def _override_hub_settings() -> Iterator[None]:
    """Disable the hub client's telemetry, logging and progress bars, and limit its timeouts.

    The client offers these only as process-wide settings, so they are restored on exit.
    """
    hub_logger = logging.getLogger("huggingface_hub")
    with _SETTINGS_LOCK, disable_progress_bars():
        overrides = {
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_ETAG_TIMEOUT": min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS),
            "HF_HUB_DOWNLOAD_TIMEOUT": min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS),
        }
        original_values = {name: getattr(constants, name) for name in overrides}
        log_level = hub_logger.level
        vars(constants).update(overrides)
        hub_logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            vars(constants).update(original_values)
            hub_logger.setLevel(log_level)
