"""Read SPSS, Stata and SAS data files."""

from pathlib import Path

from hyperpersona_dgl.readers.dataframe import check_text_size, format_cell, read_dataframe
from hyperpersona_dgl.readers.limits import check_limit, check_shape, get_max_row_count
from hyperpersona_dgl.readers.table import Table

# The name of the pyreadstat function for each suffix.
PYREADSTAT_FUNCTIONS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_stat_package_file(path: Path, encoding: str | None) -> Table:
    """Read a data file with its value labels. Its variable labels become the table's question texts."""
    import pyreadstat

    name = str(path)
    suffix = path.suffix.lower()
    read_file = getattr(pyreadstat, PYREADSTAT_FUNCTIONS[suffix])

    _, metadata = read_file(name, metadataonly=True, encoding=encoding)
    row_count = metadata.number_rows or 0
    check_shape(row_count, metadata.number_columns or 0, name)
    if suffix == ".zsav":
        check_limit(row_count * sum(metadata.variable_storage_width.values()), "bytes when unpacked", name)

    # An .xpt file does not state its number of rows, so reading stops at the first row past the limits.
    row_limit = 0 if row_count else get_max_row_count(metadata.number_columns or 0) + 1
    frame, metadata = read_file(name, encoding=encoding, row_limit=row_limit)
    check_shape(len(frame), len(frame.columns), name)
    check_text_size(frame, name)
    table = read_dataframe(frame, name)
    table.set_question_texts((column, metadata.column_names_to_labels.get(column)) for column in table.columns)
    for column, value_labels in metadata.variable_value_labels.items():
        table.value_labels[column] = {format_cell(code): label for code, label in value_labels.items()}
    return table
