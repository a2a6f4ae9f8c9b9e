"""Add composites, multi-label groups and coding samples, and normalize the data that format 0001 left."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from alembic import op
from safetensors.numpy import load, save

revision = "0003"
down_revision = "0002"

type Execute = Callable[..., Any]

# `composite_items` names a composite's questionnaire items, with a leading "-" on a reversed one, and `alpha` is their
# Cronbach's alpha. `label_group` names the multi-label column that a binary trait was expanded from.
# `_samples` lists the documents drawn for coding. Its `strategy` is "uncertain", "random", or "precoded" for a random
# draw of a document that was already coded.
# `_inherited_records` has the training records of the store that `reencode` copied this one from.
_SCHEMA = """
create table _inherited_records (weights_sha256 varchar not null, record blob not null);
alter table _runs add column outcomes json;
alter table _traits add column composite_items varchar[];
alter table _traits add column alpha double;
alter table _traits add column label_group varchar;
create table _samples (sample_id integer not null, doc_id varchar not null, strategy varchar not null)
"""

# A user's own table or view may have this name, and then stays.
_SELECT_TRAITS_VIEW = """
select 1 from duckdb_views() where database_name = current_database() and schema_name = 'main' and view_name = 'traits'
    and sql ilike '%AS SELECT trait, kind, classes, low, high FROM _traits;'
"""
_REPLACE_TRAITS_VIEW = """
create or replace view traits as
    select trait, kind, classes, low, high, composite_items, alpha, label_group from _traits
"""

# Format 0001 did not record whether N was negated emotional stability, but negated scores are never positive.
_BACKFILL_REVERSAL = """
update _traits set reversal = if(
    trait = 'N' and coalesce((select min(value) < 0 and max(value) <= 0 from _labels where trait = 'N'), false),
    'negated', 'not'
) where reversal is null
"""

# Format 0001 took a missing-value marker in the author column for one person's name.
_MISSING_VALUE_MARKERS = [
    "", "na", "n/a", "nan", "null", "none", ".", "-", "#n/a", "#name?", "#value!", "#ref!", "#div/0!", "#num!",
    "#null!", "#spill!", "#calc!", "#nv", "#wert!", "#bezug!", "#zahl!", "#nom?", "#valeur!", "#n/d", "#¿nombre?",
    "#¡valor!", "#n/b", "#naam?", "#waarde!", "[removed]", "[deleted]", "<na>", "\\n", "[ removed by reddit ]",
]  # fmt: skip
# Each such row becomes an author, named by its id. A row of format 0001 has a null origin, or "first" or "later".
_SELECT_UNNAMED_DOCUMENTS = """
create temporary table _unnamed as
select doc_id, author_id as old_author_id, regexp_replace(row_id, '~[0-9a-f]{8}$', '') as new_author_id
from _documents
where list_contains(?::varchar[], lower(author_id)) and coalesce(origin, 'first') in ('first', 'later')
    and old_author_id <> new_author_id
"""
# A score pooled over a marker describes nobody. A trained run recomputes an author's scores on demand.
_SEPARATE_UNNAMED_AUTHORS = """
delete from _author_predictions where author_id in (select unnest([old_author_id, new_author_id]) from _unnamed);
update _documents set author_id = new_author_id from _unnamed where _documents.doc_id = _unnamed.doc_id;
drop table _unnamed
"""

# Format 0001 kept nothing of a deleted document, so the record that revision 0002 derived for a run may lack authors.
_SELECT_RUNS_WITH_DELETIONS = """
select run_id, record, (config->>'documents')::integer from _runs
where kind = 'train' and (config->'outcomes') is null
    and (config->>'documents')::integer > (select count(distinct doc_id) from _folds where run_id = _runs.run_id)
"""
_UNRECORDED_NOTE = "in-sample if this author was deleted before the store was upgraded; train again to be sure"


def upgrade() -> None:
    """Apply the revision. Every step is a no-op on the empty tables of a new store."""
    execute = op.get_bind().exec_driver_sql
    for statement in _SCHEMA.split(";"):
        execute(statement)
    if execute(_SELECT_TRAITS_VIEW).first():
        execute(_REPLACE_TRAITS_VIEW)
    _backfill_run_outcomes(execute)
    _mark_incomplete_records(execute)
    execute(_BACKFILL_REVERSAL)
    execute(_SELECT_UNNAMED_DOCUMENTS, (_MISSING_VALUE_MARKERS,))
    for statement in _SEPARATE_UNNAMED_AUTHORS.split(";"):
        execute(statement)


def _backfill_run_outcomes(execute: Execute) -> None:
    """Fill `_runs.outcomes` from `config`, which users can query and which therefore stays unchanged."""
    for run_id, config_json in execute("select run_id, config::varchar from _runs").all():
        config = json.loads(config_json)
        outcomes = config.get("outcomes") or _derive_outcomes(config["traits"], config["binary"])
        execute("update _runs set outcomes = ? where run_id = ?", (json.dumps(outcomes), run_id))


def _mark_incomplete_records(execute: Execute) -> None:
    """Mark each training record that lacks deleted authors, and its run's scores of people who may be those authors."""
    for run_id, record, document_count in execute(_SELECT_RUNS_WITH_DELETIONS).all():
        arrays = load(record)
        if len(arrays["author.digests"]) >= document_count:  # the deletions came after the record was derived
            continue
        marked_record = save(arrays | {"incomplete": np.ones(1, np.uint8)})
        execute("update _runs set record = ? where run_id = ?", (marked_record, run_id))
        execute(
            "insert into _outdated select run_id, unnest(traits), 'deleted' from _runs where run_id = ? "
            "except from _outdated",
            (run_id,),
        )
        for table_name in ("_predictions", "_row_predictions", "_author_predictions"):
            execute(
                f"update {table_name} set role = 'unchecked', note = coalesce(note, ?) "
                "where run_id = ? and role = 'new'",
                (_UNRECORDED_NOTE, run_id),
            )


def _derive_outcomes(traits: list[str], binary_flags: list[bool]) -> list[dict[str, Any]]:
    """Describe the traits of a format 0001 run, which recorded only whether each was binary."""
    defaults: dict[str, Any] = {"classes": [], "low": None, "high": None, "unit": "author"}
    return [
        {"name": trait, "kind": "binary" if is_binary else "continuous", **defaults}
        for trait, is_binary in zip(traits, binary_flags, strict=True)
    ]
