"""A store as a whole: its creation, format check, settings and write lock."""

import logging
import os
import secrets
import shutil
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hyperpersona_dgl import migrations
from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.exceptions import OptionError, StoreError
from hyperpersona_dgl.storage import settings
from hyperpersona_dgl.storage.connection import Session, make_invalid_store_error, make_read_only_error, open_session
from hyperpersona_dgl.storage.locking import hold_write_lock, retry_file_operation
from hyperpersona_dgl.storage.private_files import remove_abandoned_spill_files
from hyperpersona_dgl.storage.settings import StoreSettings
from hyperpersona_dgl.utils.atomic_write import remove_registered_temp_files
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

# The inode, modification time and size of the store's file and of its write-ahead log, where they exist.
type FileSignature = list[tuple[int, int, int]]

_MIN_FILE_BYTES = 4096  # the size of DuckDB's file header
_SALT_BYTES = 16  # 128 bits cannot be guessed


class Store:
    """A study's DuckDB file and its sidecar files. No connection is held between transactions.

    Parameters
    ----------
    path : str or path-like
        The DuckDB file, which need not exist yet.
    allow_incomplete_copy : bool, default=False
        Whether to open a copy that `reencode` has not finished.

    Attributes
    ----------
    path : Path
        The resolved path.
    temp_registry_directory : Path
        Where exports record their temporary files, so that those of a killed process can be removed.
    """

    def __init__(self, path: str | os.PathLike[str], *, allow_incomplete_copy: bool = False) -> None:
        self._allow_incomplete_copy = allow_incomplete_copy
        self.path = Path(path).expanduser().resolve()
        # These directories are emptied without confirmation, so their names are ones that no user would choose.
        self.temp_registry_directory = self.path.with_name(f".{self.path.name}.hp-drafts")
        self._replacement_directory = self.path.with_name(f".{self.path.name}.hp-replacement")
        self._migrated_copy_path: Path | None = None
        self._validated_signature: FileSignature | None = None
        self._writer_thread_id: int | None = None
        self._cached_settings: tuple[FileSignature, StoreSettings] | None = None

    @property
    def index_directory(self) -> Path:
        """The directory of the search indexes."""
        return self.get_sidecar_path("index")

    def exists(self) -> bool:
        """Return whether anything exists at the store's path."""
        return self.path.exists()

    def is_read_only(self) -> bool:
        """Return whether this user cannot change the file, or cannot create the lock and the log beside it."""
        return not all(os.access(path, os.W_OK) for path in (self.path, self.path.parent) if path.exists())

    def get_sidecar_path(self, suffix: str) -> Path:
        """Return the store's path with `.suffix` appended."""
        return Path(f"{self.path}.{suffix}")

    def get_file_signature(self) -> FileSignature:
        """Return a value that changes whenever the store does. It is empty if there is no store."""
        signature = []
        for path in (self.path, self.get_sidecar_path("wal")):
            with suppress(FileNotFoundError):
                status = path.stat()
                signature.append((status.st_ino, status.st_mtime_ns, status.st_size))
        return signature

    def create(self, encoder: dict[str, Any], levels: tuple[str, ...], salt: str | None = None) -> None:
        """Create an empty store for the encoder spec `encoder`. `salt` is the secret in its digests of people."""
        values = {
            settings.STORE_ID_KEY: generate_store_id(),
            settings.ENCODER_KEY: encoder,
            settings.LEVELS_KEY: levels,
            settings.SALT_KEY: salt or generate_salt(),
            settings.DOCUMENT_COUNTER_KEY: 0,
            settings.RUN_COUNTER_KEY: 0,
        }
        with self.replace_atomically() as temp_path, open_session(temp_path, write=True) as session:
            migrations.upgrade(session.connection, encoder["width"])
            settings.write_settings(session, values)

    @contextmanager
    def open(self, *, write: bool = False, isolated: bool = False) -> Iterator[Session]:
        """Open one short transaction, as `open_session` does. A store of an older format is migrated first."""
        if not self.exists():
            raise StoreError(
                f"There is no store at {self.path}. Create one with `hp ingest FILE`, or give a store's path with "
                f"{format_option('store')}."
            )
        if self._validated_signature != self.get_file_signature():
            self._ensure_current_format()
        if write and (self._migrated_copy_path or self.is_read_only()):
            raise make_read_only_error(self.path)
        with open_session(self._migrated_copy_path or self.path, write=write, isolated=isolated) as session:
            yield session
        self._validated_signature = self.get_file_signature()

    def read_settings(self) -> StoreSettings:
        """Return the store's settings, which are cached until the store changes.

        Raises
        ------
        StoreError
            If the path is not a store. Call this before `acquire_write_lock`, which creates files beside the path.
        """
        if not self._cached_settings or self._cached_settings[0] != self.get_file_signature():
            with self.open() as session:
                self._cached_settings = (self.get_file_signature(), settings.fetch_settings(session))
        return self._cached_settings[1]

    def require_level(self, level: str) -> None:
        """Raise `OptionError` unless the store has vectors at `level`. Only the word level can be absent."""
        if level not in self.read_settings().levels:
            raise OptionError(
                f"This store was created with {format_option('levels', 'doc,sent')}, so it has no word vectors. "
                "To use words, ingest into another store without that option."
            )

    @contextmanager
    def acquire_write_lock(self, command: str, *, wait: bool = True) -> Iterator[bool]:
        """Become the only command that changes the store. Others may read between its transactions.

        Parameters
        ----------
        command : str
            The command's name, which is shown to those that wait.
        wait : bool
            Whether to wait for another writer, up to the lock timeout.

        Yields
        ------
        bool
            True, or without `wait` False if another command holds the lock or the store is read-only.
        """
        if self._writer_thread_id == threading.get_ident():
            yield True
            return
        if not self.path.parent.is_dir():
            raise StoreError(f"There is no directory {self.path.parent} to keep the store in.")
        if self.is_read_only():
            if wait:
                raise make_read_only_error(self.path)
            yield False
            return
        lock_path = self.get_sidecar_path("lock")
        with hold_write_lock(lock_path, self.get_sidecar_path("holder"), command, wait=wait) as is_acquired:
            if not is_acquired:
                yield False
                return
            self._remove_abandoned_files()
            self._writer_thread_id = threading.get_ident()
            try:
                yield True
            finally:
                self._writer_thread_id = None

    @contextmanager
    def replace_atomically(self) -> Iterator[Path]:
        """Yield the path for a new DuckDB file, which replaces the store if the block succeeds."""
        self._replacement_directory.mkdir(mode=0o700, exist_ok=True)
        temp_path = self._replacement_directory / self.path.name
        try:
            yield temp_path
            with open_session(temp_path, write=True) as session:
                session.execute("checkpoint")
            temp_path.chmod(0o600)
            self._move_into_place(temp_path)
        finally:
            shutil.rmtree(self._replacement_directory, ignore_errors=True)

    def remove_index_files(self) -> None:
        """Remove the search indexes and their temporary files. Other files in the directory stay."""
        patterns = [*(f"{level}.npz" for level in NODE_LEVELS), ".*.draft.npz"]
        for pattern in patterns:
            for path in list(self.index_directory.glob(pattern)):
                retry_file_operation(partial(path.unlink, missing_ok=True), path)
        with suppress(OSError):
            self.index_directory.rmdir()

    def _move_into_place(self, temp_path: Path) -> None:
        """Rename `temp_path` to the store's path, unless a program changes the store while the rename waits."""
        retry_file_operation(partial(self.get_sidecar_path("wal").unlink, missing_ok=True), self.path)
        expected_signature = self.get_file_signature()

        def replace_unchanged_file() -> None:
            if self.get_file_signature() != expected_signature:
                raise StoreError(
                    f"Another program changed {self.path} while this command waited for it, so this command changed "
                    "nothing. Close that program and run the command again."
                )
            temp_path.replace(self.path)

        retry_file_operation(replace_unchanged_file, self.path)

    def _remove_abandoned_files(self) -> None:
        """Remove the temporary files of killed commands, which may hold participants' text."""
        shutil.rmtree(self._replacement_directory, ignore_errors=True)
        remove_registered_temp_files(self.temp_registry_directory)
        remove_abandoned_spill_files(self.path)

    def _ensure_current_format(self) -> None:
        """Migrate a store of an older format, and reject one of a newer format or an incomplete copy."""
        revision = self._read_revision()
        current_revision = migrations.REVISIONS[-1]
        if revision not in migrations.REVISIONS:
            raise StoreError(
                f"{self.path} has format {revision}, from a newer release; this release reads formats up to "
                f"{current_revision}. Upgrade hp. The store was left unchanged."
            )
        self._migrated_copy_path = None
        if revision == current_revision:
            return
        try:
            if self.is_read_only():
                self._migrated_copy_path = self._create_temporary_copy()
            with open_session(self._migrated_copy_path or self.path, write=True) as session:
                migrations.upgrade(session.connection)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(
                f"{self.path} could not be migrated from format {revision} to {current_revision} ({cause}). "
                "It was left unchanged."
            ) from error

    def _read_revision(self) -> str:
        if not self.path.is_file() or self.path.stat().st_size < _MIN_FILE_BYTES:
            raise make_invalid_store_error(self.path)
        with open_session(self.path) as session:
            if not session.has_table("_format"):
                raise make_invalid_store_error(self.path)
            revision = session.execute("select version_num from _format").scalar()
            is_incomplete_copy = revision in migrations.REVISIONS and (
                settings.INCOMPLETE_COPY_KEY in settings.fetch_setting_values(session)
            )
        if is_incomplete_copy and not self._allow_incomplete_copy:
            raise StoreError(
                f"{self.path} is an unfinished copy, which may lack documents. To finish it, run the `hp reencode` "
                "command that began it again; or remove the file."
            )
        return revision

    def _create_temporary_copy(self) -> Path:
        """Copy a read-only store, which cannot be migrated in place. The copy is removed with this object."""
        logger.info(f"{self.path} is read-only and has an older format, so a temporary copy of it is read.")
        directory = Path(tempfile.mkdtemp(prefix="hyperpersona-"))
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        for path in (self.path, self.get_sidecar_path("wal")):
            if path.exists():
                shutil.copyfile(path, directory / path.name)
        return directory / self.path.name


def generate_salt() -> str:
    """Return a new random salt, as hexadecimal text."""
    return secrets.token_hex(_SALT_BYTES)


def generate_store_id() -> str:
    """Return a new random value for `StoreSettings.store_id`."""
    return uuid.uuid4().hex
