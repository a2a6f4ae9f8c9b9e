"""Read JSON and JSON Lines, including records that are nested inside others, as in the pages of an API."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.cell_types import classify_cell
from hyperpersona_dgl.readers.column_names import TEXT_COLUMN_NAMES, normalize_name
from hyperpersona_dgl.readers.dataframe import format_cell
from hyperpersona_dgl.readers.limits import check_limit, check_shape
from hyperpersona_dgl.readers.table import Table, build_table_from_columns
from hyperpersona_dgl.readers.text_file import TextFile
from hyperpersona_dgl.utils.formatting import quote_value

type _Record = dict[str, Any]
type _NumberedRecord = tuple[int, _Record]  # the number is that of the line or top-level item

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
# Added to nested turns: the file's stem and the number of the record that holds them, which is their conversation.
OUTER_RECORD_COLUMN = "outer record"
_SPEAKER_FIELD_PREFIXES = ("speaker", "role", "who", "from", "sender")
_SAMPLE_SIZE = 200  # records from which the nesting is inferred
_MAX_DEPTH = 4  # wrapper levels around the records; Reddit's listings have three
# A field with a text column's name outranks one that merely holds prose, even `_MAX_DEPTH` levels deeper.
_NAMED_TEXT_SCORE = 2.0
_PROSE_SCORE = 1.0
_DEPTH_DISCOUNT = 0.9  # per level, so that the shallower of two equal candidates wins


class _TextLocation(NamedTuple):
    """The best evidence of texts in a list of records."""

    score: float
    wrapper_field: str | None  # the field that leads to the texts, or None if they are at this level


def read_json(file: TextFile, text_names: Collection[str]) -> Table:
    """Read JSON Lines, an array of objects, or one object. Nested fields become columns such as `user.id`.

    `text_names` has the normalized names from the `text_column` option, if any. They identify the records to read.
    """
    name = str(file.path)
    if _is_json_lines(file):
        check_limit(file.count_lines() - 1, "rows", name)
        position_unit = "line"
        records = _validate_records(_parse_lines(file), name, position_unit)
    else:
        position_unit = "item"
        records = _validate_records(_parse_document(file), name, position_unit)

    wrapper_fields = []
    for _ in range(_MAX_DEPTH):
        sample = [record for _, record in records[:_SAMPLE_SIZE]]
        field = _locate_texts(sample, text_names, _MAX_DEPTH).wrapper_field
        if not field:
            break
        wrapper_fields.append(field)
        if len(records) > 1 and any(_holds_turns(record.get(field)) for record in sample):
            for number, (_, record) in enumerate(records, start=1):
                record[OUTER_RECORD_COLUMN] = f"{file.path.stem}-{number}"
        _check_unwrapped_size(records, field, name)
        records = [(position, child) for position, record in records for child in _unwrap_record(record, field)]

    table = _build_record_table(name, records, position_unit)
    if wrapper_fields:
        table.add_note(f"read the records inside {'.'.join(wrapper_fields)}.")
    return table


def _is_json_lines(file: TextFile) -> bool:
    """Return whether the file has one value per line. The suffix is unreliable, so the first line decides."""
    first_line = next((line.strip() for line in file if line.strip()), "")
    return not first_line.startswith("[") and not first_line.endswith(("{", "[", ","))


def _parse_lines(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Yield the line number and value of each nonempty line."""
    name = str(file.path)
    for line_number, line in enumerate(file, start=1):
        if line.strip():
            yield line_number, _parse_json(line.rstrip(), name, line_number)


def _parse_document(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Iterate over the numbered items of a top-level array. Any other value is a single item."""
    value = _parse_json("".join(file), str(file.path), 1)
    return enumerate(value if isinstance(value, list) else [value], start=1)


def _parse_json(text: str, source_name: str, first_line_number: int) -> Any:
    """Parse `text`, or raise an `InputError` with the line number in the file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source_name}, line {first_line_number + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}). Write one object on each line, or one list of objects."
        ) from None


def _validate_records(values: Iterable[tuple[int, Any]], source_name: str, position_unit: str) -> list[_NumberedRecord]:
    """Return numbered values as a list, or raise an `InputError` for the first that is not an object."""
    records = []
    for position, value in values:
        if not isinstance(value, dict):
            raise InputError(
                f"{source_name}, {position_unit} {position}: {quote_value(format_cell(value))} is not an object "
                'like {"text": "Hi"}.'
            )
        records.append((position, value))
    return records


def _locate_texts(records: list[_Record], text_names: Collection[str], max_depth: int) -> _TextLocation:
    """Search `records`, and up to `max_depth` levels below them, for the level that holds the texts."""
    best_location = _TextLocation(0.0, None)
    children_by_field: dict[str, list[_Record]] = {}
    for record in records:
        for field, value in record.items():
            if isinstance(value, dict | list):
                children_by_field.setdefault(field, []).extend(_list_child_records(value)[:_SAMPLE_SIZE])
            elif isinstance(value, str) and normalize_name(field) in (text_names or TEXT_COLUMN_NAMES):
                return _TextLocation(_NAMED_TEXT_SCORE, None)
            elif isinstance(value, str) and not text_names and classify_cell(value) == "prose":
                best_location = _TextLocation(_PROSE_SCORE, None)
    if max_depth == 0:
        return best_location
    for field, children in children_by_field.items():
        score = _DEPTH_DISCOUNT * _locate_texts(children[:_SAMPLE_SIZE], text_names, max_depth - 1).score
        if score > best_location.score:
            best_location = _TextLocation(score, field)
    return best_location


def _holds_turns(value: Any) -> bool:
    """Return whether `value` is an array of objects that name a speaker."""
    children = _list_child_records(value)[:_SAMPLE_SIZE] if isinstance(value, list) else []
    return any(field.lower().startswith(_SPEAKER_FIELD_PREFIXES) for child in children for field in child)


def _list_child_records(value: Any) -> list[_Record]:
    """Return the objects in an array, or a single object as a list."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def _select_outer_fields(record: _Record, wrapper_field: str) -> _Record:
    """Return the fields that the inner records inherit. One that contains an array describes the page, and not them."""
    return {field: value for field, value in record.items() if field != wrapper_field and not _contains_array(value)}


def _check_unwrapped_size(records: list[_NumberedRecord], wrapper_field: str, source_name: str) -> None:
    """Raise a `LimitError` if copying the outer fields to each inner record would exceed a limit."""
    row_count = cell_count = character_count = 0
    for _, record in records:
        child_count = len(_list_child_records(record.get(wrapper_field))) or 1
        row_count += child_count
        if child_count > 1:
            for path, value in _flatten_record(_select_outer_fields(record, wrapper_field)):
                cell_count += child_count
                character_count += child_count * (len(path) + len(format_cell(value)))
                check_limit(character_count, "bytes when unpacked", source_name)
    check_limit(row_count, "rows", source_name)
    check_limit(cell_count, "cells", source_name)


def _unwrap_record(record: _Record, wrapper_field: str) -> list[_Record]:
    """Return the records in ``record[wrapper_field]``, each extended with the other fields of `record`."""
    outer_fields = _select_outer_fields(record, wrapper_field)
    merged_records = []
    for child in _list_child_records(record.get(wrapper_field)):
        inherited = {f"outer.{field}" if field in child else field: value for field, value in outer_fields.items()}
        merged_records.append(child | inherited)
    return merged_records or [outer_fields]


def _contains_array(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_contains_array, value.values()))
    return isinstance(value, list)


def _flatten_record(record: _Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and value of each field that is not itself an object."""
    for field, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{field}.")
        else:
            yield prefix + field, value


def _build_record_table(name: str, records: list[_NumberedRecord], position_unit: str) -> Table:
    """Build a table with a column for each field that any record has, in order of first appearance."""
    flat_records = []
    fields: _Record = {}  # an ordered set; its values are not used
    for _, record in records:
        is_nested = dict in map(type, record.values())
        flat_record = dict(_flatten_record(record)) if is_nested else record
        flat_records.append(flat_record)
        fields |= flat_record
        check_shape(len(flat_records), len(fields), name)
    columns = [[format_cell(record.get(field)) for record in flat_records] for field in fields]
    positions = [position for position, _ in records]
    return build_table_from_columns(name, list(fields), columns, positions, position_unit)
