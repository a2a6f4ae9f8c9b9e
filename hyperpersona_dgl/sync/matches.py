"""Hold the one-to-one matching between one source's rows and the existing rows."""

from collections.abc import Sequence

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.sync.responses import ResponseRow
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy, RowComparison
from hyperpersona_dgl.sync.row_index import RowIndex

# Many rows may share a short answer. They are tried in order, which tables usually keep, so a few are enough.
MAX_CANDIDATES = 12
MIN_ROWS_FOR_PATTERN = 5  # fewer rows may agree by chance


class RowMatches:
    """A partial one-to-one matching of incoming rows to existing rows.

    Attributes
    ----------
    incoming_rows : list of ResponseRow
        All rows of the source.
    by_incoming_row : dict
        The comparison of each matched incoming row with its existing row.
    version_origins : list of str
        The origins of the existing tables of which the source is another version, best supported first.
    duplicates : list of RowComparison
        Matches that were rejected because most of the source's texts are stored under other ids.
    ambiguous_rows : list of ResponseRow
        Incoming rows whose id stands for several waves that match equally well.
    """

    def __init__(self, incoming_rows: list[ResponseRow], index: RowIndex, policy: ConflictPolicy) -> None:
        self.incoming_rows = incoming_rows
        self.index = index
        self.policy = policy
        self.by_incoming_row: dict[ResponseRow, RowComparison] = {}
        self.version_origins: list[str] = []
        self.duplicates: list[RowComparison] = []
        self.ambiguous_rows: list[ResponseRow] = []
        self._matched_existing_rows: set[ResponseRow] = set()
        # By the `id` of a list in the index: how many of its leading rows are matched, so that none is scanned twice.
        self._scan_offsets: dict[int, int] = {}

    def add(self, comparison: RowComparison) -> None:
        """Match the two rows of `comparison`."""
        self.by_incoming_row[comparison.incoming] = comparison
        self._matched_existing_rows.add(comparison.existing)

    def remove(self, comparison: RowComparison) -> None:
        """Undo a match."""
        del self.by_incoming_row[comparison.incoming]
        self._matched_existing_rows.discard(comparison.existing)
        self._scan_offsets.clear()

    def is_available(self, existing: ResponseRow) -> bool:
        """Return whether an existing row is still unmatched."""
        return existing not in self._matched_existing_rows

    def select_unmatched(self, incoming_rows: Sequence[ResponseRow]) -> list[ResponseRow]:
        """Return those of `incoming_rows` that have no match."""
        return [row for row in incoming_rows if row not in self.by_incoming_row]

    def select_candidates(self, indexed_rows: Sequence[ResponseRow]) -> list[ResponseRow]:
        """Return up to `MAX_CANDIDATES` of the first unmatched rows in one of the index's lists."""
        offset = self._scan_offsets.get(id(indexed_rows), 0)
        while offset < len(indexed_rows) and not self.is_available(indexed_rows[offset]):
            offset += 1
            self._scan_offsets[id(indexed_rows)] = offset
        return [row for row in indexed_rows[offset : offset + MAX_CANDIDATES] if self.is_available(row)]

    def compare(self, incoming: ResponseRow, existing: ResponseRow) -> RowComparison:
        """Return a comparison of two rows, without matching them."""
        return RowComparison(incoming, existing, self.index, self.policy)

    def compare_by_id(self, incoming: ResponseRow) -> list[RowComparison]:
        """Compare `incoming` with the unmatched rows that have its id, in another spelling only if none has its own."""
        rows = list(dict.fromkeys(self.index.rows_by_id.get(normalize_id(incoming.base_id), ())))
        exact_rows = [row for row in rows if row.base_id == incoming.base_id]
        comparisons = [self.compare(incoming, row) for row in exact_rows or rows if self.is_available(row)]
        return [comparison for comparison in comparisons if comparison.has_same_id]
