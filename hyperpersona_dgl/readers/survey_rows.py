"""Drop the rows of a survey export that are not participants' responses."""

from hyperpersona_dgl.readers.table import Table

# Qualtrics' Status is a bit field, whose five flags include 1 for a preview, 2 for a test and 8 for spam.
_FLAGGED_STATUS_CODES = {str(status) for status in range(1, 32) if status & (1 | 2 | 8)}
_FLAGGED_STATUS_LABELS = {"spam", "survey preview spam", "imported spam", "offline survey preview"}
_QUALTRICS_COLUMN_NAMES = ("ipaddress", "distributionchannel", "startdate", "recordeddate", "finished")


def drop_survey_previews(table: Table) -> None:
    """Drop Qualtrics' previews, test responses and spam from `table`."""
    markers_by_name = {"distributionchannel": {"preview", "test"}, "status": {"survey preview", "survey test"}}
    # In any other table, a status of 1 or "spam" is data.
    if _is_qualtrics_export(table):
        markers_by_name["status"] |= _FLAGGED_STATUS_CODES | _FLAGGED_STATUS_LABELS
    keep_mask = [True] * len(table.positions)
    for name, markers in markers_by_name.items():
        for column in table.find_columns([name]):
            for row_index, cell in enumerate(table.columns[column]):
                if cell.strip().lower() in markers:
                    keep_mask[row_index] = False
    table.filter_rows(keep_mask, "of survey previews, tests or spam")


def _is_qualtrics_export(table: Table) -> bool:
    """Return whether `table` has a ResponseId column, and either a row of questions or another Qualtrics column."""
    if not table.find_columns(["responseid"]):
        return False
    return bool(table.question_texts or table.find_columns(_QUALTRICS_COLUMN_NAMES))
