"""Describe what an ingest has understood: the role of each column, and the first documents as they would be stored."""

import json
from collections.abc import Mapping

import pandas as pd

from hyperpersona_dgl.corpus.columns.covariates import COVARIATE_ROLE
from hyperpersona_dgl.sync.plan import IngestPlan
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count

# These keep the preview of a wide table, or of many files, to about one screen.
_MAX_SOURCES = 3
_MAX_COVARIATES = 30
_MAX_DOCUMENTS = 3
_MAX_FIELDS = 12  # labels or covariates of one document
_MAX_NAME_LENGTH = 40
_MAX_TEXT_LENGTH = 200


def format_preview(column_roles: Mapping[str, Mapping[str, str]], plan: IngestPlan) -> str:
    """Return the preview as lines of text. `column_roles` has each column's role, by source."""
    sources_by_roles: dict[str, list[str]] = {}
    for source, roles in column_roles.items():
        sources_by_roles.setdefault(_format_roles(roles), []).append(source)
    sections = [f"Columns of {format_list(sources, 3, None)}:\n{roles}" for roles, sources in sources_by_roles.items()]
    if len(sections) > _MAX_SOURCES:
        sections[_MAX_SOURCES:] = [f"Not shown: {pluralize_count(len(sections) - _MAX_SOURCES, 'other layout')}."]
    sections += _format_documents(plan)
    return "\n" + "\n\n".join(sections) + "\n"


def _format_roles(roles: Mapping[str, str]) -> str:
    """Return one line for each column, with its role."""
    covariates = [column for column, role in roles.items() if role == COVARIATE_ROLE]
    omitted_columns = set(covariates[_MAX_COVARIATES:])
    width = min(max(map(len, roles), default=0), _MAX_NAME_LENGTH)
    lines = [
        f"  {_shorten(column, _MAX_NAME_LENGTH):<{width}}  {role}"
        for column, role in roles.items()
        if column not in omitted_columns
    ]
    if omitted_columns:
        lines.append(f"  and {pluralize_count(len(omitted_columns), 'more covariate')}")
    return "\n".join(lines)


def _format_documents(plan: IngestPlan) -> list[str]:
    """Return a section for each of the first new documents or, if there are none, of those whose labels change."""
    if plan.new_documents.empty:
        doc_ids = plan.labels["doc_id"].drop_duplicates().head(_MAX_DOCUMENTS)
        return [f"Stored document {doc_id}:\n  labels  {_format_labels(plan, doc_id)}" for doc_id in doc_ids]
    sections = []
    for document in plan.new_documents.head(_MAX_DOCUMENTS).itertuples():
        covariates = [
            "=".join(_shorten(part, _MAX_NAME_LENGTH) for part in item) for item in json.loads(document.meta).items()
        ]
        lines = [
            f"Document {_shorten(document.doc_id, _MAX_TEXT_LENGTH)}:",
            f"  author  {_shorten(document.author_id, _MAX_TEXT_LENGTH)}",
            f"  text    {_shorten(document.text, _MAX_TEXT_LENGTH)}",
            f"  labels  {_format_labels(plan, document.doc_id)}",
            f"  meta    {format_list(covariates, _MAX_FIELDS, max_length=None) or 'none'}",
        ]
        sections.append("\n".join(lines))
    return sections


def _format_labels(plan: IngestPlan, doc_id: str) -> str:
    """Return one document's labels, with classes by name."""
    classes_by_trait = dict(zip(plan.traits["trait"], plan.traits["classes"], strict=True))
    labels = []
    for label in plan.labels[plan.labels["doc_id"] == doc_id].itertuples():
        classes = classes_by_trait[label.trait]
        if pd.isna(label.value):
            labels.append(f"{label.trait} is removed")
        elif pd.api.types.is_list_like(classes) and len(classes):
            labels.append(f"{label.trait}={classes[int(label.value)]}")
        else:
            labels.append(f"{label.trait}={label.value:.10g}")
    return _escape_line_breaks(format_list(labels, _MAX_FIELDS)) or "none"


def _shorten(text: str, max_length: int) -> str:
    """Return `text` on one line. A long one keeps its start and its end, where a stray footer would be."""
    if len(text) > max_length:
        part_length = (max_length - len(" ... ")) // 2
        text = f"{text[:part_length]} ... {text[-part_length:]}"
    return _escape_line_breaks(text)


def _escape_line_breaks(text: str) -> str:
    return " ⏎ ".join(text.splitlines())
