"""Dictionaries and corpora for the tests of language features."""

from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl.features.lexicon_readers import read_dictionary
from hyperpersona_dgl.features.tokenizer import tokenize_texts

SAMPLE_DIC = "%\n1\tself\n2\tsad\n3\thedge\n%\ni\t1\ni'm\t1\ndon't\t3\ncr*\t2\ncream\t3\nkind of\t3\nkind\t2\n:(\t2\n"
THEMES = [
    "pasta soup bread onions cheese garlic salad rice",
    "football tennis goal coach match team stadium referee",
    "rent loan salary bills debt taxes savings bank",
    "doctor nurse fever hospital medicine surgery cough pills",
]


def score_texts(content, *texts, name="mine.dic", encoding="utf-8"):
    """Write a dictionary file, and return each category's scores for the texts."""
    Path(name).write_bytes(content.encode(encoding))
    dictionary = read_dictionary(name)
    scores = dictionary.compute_scores(tokenize_texts(texts))
    return pd.DataFrame(scores, columns=dictionary.categories).round(6).to_dict("list")


def make_themed_corpus(document_count):
    """Return documents of four sentences, each document about one of `THEMES`."""
    rng = np.random.default_rng(0)
    openings = ["I keep thinking about", "We talked about", "She wrote about"]

    def make_sentence(theme):
        opening = rng.choice(openings)
        first, second, third = rng.choice(THEMES[theme].split(), 3)
        return f"{opening} {first}, {second} and {third}."

    themes = np.arange(document_count) % len(THEMES)
    texts = [" ".join(make_sentence(theme) for _ in range(4)) for theme in themes]
    return pd.DataFrame({"id": [f"d{index:03}" for index in range(document_count)], "text": texts, "theme": themes})
