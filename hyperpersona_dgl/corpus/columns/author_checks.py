"""Check the authors that were detected without the `author_column` option."""

import statistics
from collections import Counter
from collections.abc import Sequence

from hyperpersona_dgl.corpus.columns.author import SMALL_GROUP_SIZE
from hyperpersona_dgl.utils.messages import format_option

_MAX_ROW_FRACTION = 0.2  # of all rows; a prolific poster in a large corpus has fewer
_MAX_SIZE_RATIO = 10  # to the median of the other authors; diarists differ by less


def describe_dominant_author(column: str, author_ids: Sequence[str]) -> str | None:
    """Return a question if so many rows share one author that `column` may hold an account or a placeholder."""
    row_counts = Counter(filter(None, author_ids))
    if not row_counts:
        return None
    (author_id, row_count), *other_counts = row_counts.most_common()
    typical_count = statistics.median([count for _, count in other_counts] or [1])
    if row_count < max(SMALL_GROUP_SIZE, _MAX_ROW_FRACTION * len(author_ids), _MAX_SIZE_RATIO * typical_count):
        return None
    return (
        f"{row_count:,} of {len(author_ids):,} rows have the same {column}, {author_id[:60]}. If one person wrote "
        f"them, give {format_option('author_column', column)}. Otherwise name another column with that option, "
        f"empty this value with {format_option('query')} and nullif, or give {format_option('no_author_column', True)}."
    )
