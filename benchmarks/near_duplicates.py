"""Measure how the search for near-duplicates grows: `python benchmarks/near_duplicates.py [TEXT_COUNT]`.

Each text is a shared prompt and 10 to 60 random words. A tenth are sent again with a word added. The second size is
four times the first, so a time ratio of 4 is linear growth, and 16 is quadratic.
"""

import sys
import time

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.leakage_groups import assign_leakage_groups

PROMPT = "Describe in your own words how you have been feeling over the past two weeks:"
ZIPF_EXPONENT = 1.2  # gives word frequencies like those of real text
DEFAULT_TEXT_COUNT = 10_000


def make_documents(text_count: int) -> pd.DataFrame:
    """Return `text_count` unrelated texts, followed by near-duplicates of the first tenth."""
    rng = np.random.default_rng(0)
    word_lists = [[f"w{rank}" for rank in rng.zipf(ZIPF_EXPONENT, size)] for size in rng.integers(10, 61, text_count)]
    word_lists += [[*words[:5], "really", *words[5:]] for words in word_lists[: text_count // 10]]
    doc_ids = list(map(str, range(len(word_lists))))
    texts = [" ".join([PROMPT, *words]) for words in word_lists]
    return pd.DataFrame({"doc_id": doc_ids, "author_id": doc_ids, "unit": range(len(texts)), "text": texts})


def measure_grouping(text_count: int) -> float:
    """Print the CPU time, the share of near-duplicates found and the number of false links, and return the time."""
    documents = make_documents(text_count)
    start_time = time.process_time()
    groups = assign_leakage_groups(documents)
    seconds = time.process_time() - start_time
    recall = np.mean(groups[: text_count // 10] == groups[text_count:])
    false_link_count = text_count - len(set(groups[:text_count]))
    print(f"{len(documents):,} texts: {seconds:.2f} s, recall {recall:.3f}, {false_link_count} false links")
    return seconds


def main(text_count: int) -> None:
    """Print the results at both sizes, and the ratio of their times."""
    assign_leakage_groups(make_documents(100))  # imports what the measured calls need
    seconds = measure_grouping(text_count)
    print(f"time ratio: {measure_grouping(4 * text_count) / seconds:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_TEXT_COUNT)
