"""The first format: private tables, whose names start with an underscore, and the public views."""

from alembic import context, op

revision = "0001"
down_revision = None

_SCHEMA = """
create table _settings (name varchar not null, value json not null);

create table _documents (
    doc_key bigint not null, doc_id varchar not null, author_id varchar not null, text varchar not null,
    text_hash varchar not null, n_sentences integer not null, n_words integer not null,
    n_tokens integer not null, precision varchar not null, vector float[{width}] not null, meta json not null
);
create table _sentences (
    node_key bigint not null, doc_key bigint not null, doc_id varchar not null, sentence_no integer not null,
    text varchar not null, start_char integer not null, end_char integer not null, n_words integer not null,
    n_tokens integer not null, weight float not null, vector float[{width}] not null
);
create table _words (
    node_key bigint not null, doc_key bigint not null, doc_id varchar not null, sentence_no integer not null,
    word_no integer not null, text varchar not null, start_char integer not null, end_char integer not null,
    weight float not null, scale float not null, codes tinyint[{width}] not null
);
create table _joined (
    doc_key bigint not null, author_id varchar not null, members varchar not null,
    n_sentences integer not null, n_words integer not null, n_tokens integer not null,
    vector float[{width}] not null, arrays blob not null
);
create index _documents_by_key on _documents (doc_key);
create index _sentences_by_key on _sentences (node_key);
create index _words_by_key on _words (node_key);
create table _labels (doc_id varchar not null, trait varchar not null, value double not null);

create table _runs (
    run_id integer not null, created_at timestamp not null, kind varchar not null, model varchar not null,
    config json not null, traits varchar[] not null, experiment boolean not null, weights blob
);
create table _folds (run_id integer not null, doc_id varchar not null, repeat integer not null, fold integer not null);
create table _predictions (
    run_id integer not null, model varchar not null, doc_id varchar not null, trait varchar not null,
    score double, label varchar, role varchar not null, note varchar
);
create table _author_predictions (
    run_id integer not null, model varchar not null, author_id varchar not null, trait varchar not null,
    score double, label varchar, role varchar not null, n_words integer not null, note varchar
);
create table _metrics (
    run_id integer not null, model varchar not null, trait varchar not null, metric varchar not null,
    value double, low double, high double, n integer not null
);
create table _finished_folds (job varchar not null, number integer not null, scores blob not null);

create view documents as
    select doc_id, author_id, text, n_sentences, n_words, vector, meta from _documents;
create view sentences as
    select doc_id, sentence_no, text, start_char, end_char, vector, weight from _sentences;
create view words as
    select doc_id, sentence_no, word_no, text, start_char, end_char,
        list_transform(codes, lambda code: code * scale)::float[{width}] as vector, weight
    from _words;
create view labels as select doc_id, trait, value from _labels;
create view runs as select run_id, created_at, kind, model, config from _runs;
create view folds as select run_id, doc_id, repeat, fold from _folds;
create view metrics as select run_id, model, trait, metric, value, low, high, n from _metrics;
create view current_runs as
    select trait, arg_max(run_id, (not experiment, run_id)) as run_id
    from (select unnest(traits) as trait, run_id, experiment from _runs where kind = 'train') group by trait;
create view all_predictions as
    select run_id, doc_id, trait, score, label, role from _predictions semi join _runs using (run_id, model);
create view predictions as select * from all_predictions semi join current_runs using (run_id, trait);
create view baseline_predictions as
    select run_id, model, doc_id, trait, score, label, role from _predictions anti join _runs using (run_id, model);
create view all_author_predictions as
    select run_id, author_id, trait, score, label, role, n_words
    from _author_predictions semi join _runs using (run_id, model);
create view author_predictions as
    select * from all_author_predictions semi join current_runs using (run_id, trait)
"""


def upgrade() -> None:
    """Create the schema for vectors of the configured `width`."""
    for statement in _SCHEMA.format(width=int(context.config.attributes["width"])).split(";"):
        op.get_bind().exec_driver_sql(statement)
