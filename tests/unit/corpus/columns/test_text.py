"""Detection of the text column."""

from tests.support.corpora import get_column, read_sources


def test_find_text_columns_prefers_varied_prose_to_prompt_and_numbers():
    rows = "".join(f"Write about your day,I saw {count} birds today,{count}\n" for count in range(6))
    corpus = read_sources("prompt,Q7,response\n" + rows)
    assert get_column(corpus, "text")[0] == "I saw 0 birds today"
