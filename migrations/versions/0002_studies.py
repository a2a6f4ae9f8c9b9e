"""Add survey rows, trait kinds, tombstones, training records and language features."""

import hashlib
import json
import re
import secrets
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from alembic import context, op
from safetensors.numpy import save

revision = "0002"
down_revision = "0001"

# A user's own table may have the name of a new view. It then keeps the name, and the view is not made.
_SCHEMA = """
alter table _documents add column row_id varchar;
alter table _documents add column question varchar;
alter table _documents add column origin varchar;
alter table _runs add column record blob;
alter table _predictions add column probabilities double[];
alter table _author_predictions add column probabilities double[];
drop table _joined;

create table _traits (
    trait varchar not null, kind varchar not null, classes varchar[], low double, high double, reversal varchar
);
create table _withdrawn (digest bigint not null);
create table _outdated (run_id integer not null, trait varchar not null, reason varchar not null);
create table _row_predictions (
    run_id integer not null, model varchar not null, row_id varchar not null, trait varchar not null,
    score double, label varchar, role varchar not null, n_words integer not null, note varchar, probabilities double[]
);
create table _features (doc_id varchar not null, source varchar not null, name varchar not null, value double);
create table _feature_sources (source varchar not null, name varchar not null, definition json not null, arrays blob);

create view if not exists answers as select doc_id, row_id, author_id, question from _documents;
create view if not exists traits as select trait, kind, classes, low, high from _traits;
create view if not exists categories as
    select doc_id, trait, classes[value::integer + 1] as category from _labels join _traits using (trait)
    where kind = 'categorical';
create view if not exists all_row_predictions as
    select run_id, row_id, trait, score, label, role, n_words
    from _row_predictions semi join _runs using (run_id, model);
create view if not exists row_predictions as
    select run_id, row_id, trait, score, label, role, n_words
    from _row_predictions semi join _runs using (run_id, model) semi join current_runs using (run_id, trait);
create view if not exists features as select doc_id, source, name, value from _features
"""

# The answers of one row have the ids ROW:QUESTION. Those of a later wave under the same id end in ~DIGEST, which
# differs from answer to answer, so the nth such answer to each question is taken to come from one row.
_BACKFILL_ROWS = """
update _documents set row_id = derived.row_id, question = meta->>'question' from (
    select doc_key, case
        when not answer then doc_id
        when first_id = doc_id then base_row_id
        else base_row_id || '~'
            || printf('%08x', 1 + count(*) filter (first_id <> doc_id) over (partition by first_id order by doc_key))
    end as row_id
    from (
        select doc_key, doc_id, regexp_replace(doc_id, '~[0-9a-f]{8}$', '') as first_id,
            coalesce(ends_with(first_id, ':' || (meta->>'question')), false) as answer,
            left(first_id, -1 - length(meta->>'question')) as base_row_id
        from _documents
    )
) derived where _documents.doc_key = derived.doc_key
"""
_BACKFILL_TRAITS = """
insert into _traits (trait, kind)
select trait, if(bool_and(value in (0, 1)), 'binary', 'continuous') from _labels group by trait
"""
_SELECT_TRAINING_DOCUMENTS = """
select author_id, text,
    coalesce(run_folds.fold, min(run_folds.fold) over (partition by author_id)) as fold
from _documents left join (from _folds where run_id = ?) run_folds using (doc_id)
qualify count(run_folds.fold) over (partition by author_id) > 0 order by doc_key
"""


def upgrade() -> None:
    """Extend the schema, and derive the new data of an existing store."""
    execute = op.get_bind().exec_driver_sql
    for statement in [*_SCHEMA.split(";"), _BACKFILL_ROWS, _BACKFILL_TRAITS]:
        execute(statement)
    if context.config.attributes["width"] is None:  # a new store gets its settings from the code that makes it
        _upgrade_settings(execute)
        _upgrade_runs(execute)


def _upgrade_settings(execute: Any) -> None:
    encoder = json.loads(execute("select value::varchar from _settings where name = 'encoder'").scalar())
    execute("delete from _settings where name in ('encoder', 'joined')")
    for name, value in (("encoder", _complete_encoder_spec(encoder)), ("salt", secrets.token_hex(16))):
        execute("insert into _settings values (?, ?)", (name, json.dumps(value)))


def _complete_encoder_spec(encoder: dict[str, Any]) -> dict[str, Any]:
    """Add the settings that format 0001 implied: lower case, English, and windows of 256 tokens."""
    return encoder | {"lowercase": True, "window": 256, "language": "en"}


def _upgrade_runs(execute: Any) -> None:
    """Give each trained run a record of the documents that it learned from and that are still stored."""
    for run_id, recipe in execute("select run_id, config->>'recipe' from _runs where kind = 'train'").all():
        rows = execute(_SELECT_TRAINING_DOCUMENTS, (run_id,)).all()
        authors, texts, folds = ([row[index] for row in rows] for index in range(3))
        if recipe == "paper":  # its members, which have fold 0, were tested on folds 0 and 1
            folds = [0 if fold == 1 else fold for fold in folds]
        record = save(_build_training_record(authors, texts, folds, secrets.token_hex(16)))
        execute("update _runs set record = ? where run_id = ?", (record, run_id))


# The rest of this file is the training record as format 0002 defines it. It repeats the package's digest functions
# on purpose: a revision must write the same bytes in every release, whatever later happens to those functions.
_SHINGLE_SIZE = 6
_SHINGLE_SAMPLING_INTERVAL = 4
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _normalize_id(author_id: str) -> str:
    key = unicodedata.normalize("NFKC", author_id).strip().casefold()
    match = re.fullmatch(r"(\d+)\.0+", key)
    return match[1] if match else key


def _split_normalized_words(text: str) -> list[str]:
    text = re.sub("[\u0300-\u036f'\u2019\u200b-\u200d\ufeff]", "", unicodedata.normalize("NFKD", text).casefold())
    return re.findall(r"[^\W_]+", text) or text.split()


def _hash_values(values: Iterable[str], salt: str) -> np.ndarray:
    key = salt.encode()
    digests = (hashlib.blake2b(value.encode(errors="replace"), digest_size=8, key=key).digest() for value in values)
    return np.frombuffer(b"".join(digests), "<i8")


def _mix_hashes(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    product = (hashes ^ values) * _HASH_MULTIPLIER
    return product ^ (product >> np.uint64(32))


def _hash_shingles(words: Sequence[str], salt: str) -> np.ndarray:
    if len(words) < _SHINGLE_SIZE:
        return np.zeros(0, np.int64)
    word_hashes = np.fromiter(map(zlib.crc32, " ".join(words).encode(errors="replace").split()), np.uint64)
    shingle_count = len(word_hashes) - _SHINGLE_SIZE + 1
    hashes = np.zeros(shingle_count, np.uint64)
    for offset in range(_SHINGLE_SIZE):
        hashes = _mix_hashes(hashes, word_hashes[offset : offset + shingle_count])
    sampled_hashes = np.unique(hashes[hashes % _SHINGLE_SAMPLING_INTERVAL == 0])
    return _mix_hashes(sampled_hashes, _hash_values([""], salt).view(np.uint64)).view(np.int64)


def _build_training_record(
    author_ids: Sequence[str], texts: Sequence[str], folds: Sequence[int], salt: str
) -> dict[str, np.ndarray]:
    """Return the sorted, distinct (digest, fold) pairs of the documents' authors, texts and shingles."""
    word_lists = [_split_normalized_words(text) for text in texts]
    words_by_author: dict[tuple[str, int], list[str]] = {}
    for author_id, fold, words in zip(author_ids, folds, word_lists, strict=True):
        words_by_author.setdefault((author_id, fold), []).extend(words)
    shingles = [_hash_shingles(words, salt) for words in words_by_author.values()]
    shingle_folds = np.repeat([fold for _, fold in words_by_author], [len(hashes) for hashes in shingles])
    tables = {
        "author": (_hash_values(map(_normalize_id, author_ids), salt), folds),
        "text": (_hash_values(map("".join, word_lists), salt), folds),
        "passage": (np.concatenate([np.zeros(0, np.int64), *shingles]), shingle_folds),
    }
    arrays = {"salt": np.frombuffer(salt.encode(), np.uint8)}
    for name, (digests, digest_folds) in tables.items():
        pairs = np.unique(np.column_stack([digests, np.asarray(digest_folds, np.int64)]), axis=0)
        arrays[f"{name}.digests"] = np.ascontiguousarray(pairs[:, 0])
        arrays[f"{name}.folds"] = pairs[:, 1].astype(np.int8)
    return arrays
