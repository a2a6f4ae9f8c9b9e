"""Unrelated random texts, and the edits that make near-duplicates of them."""

import numpy as np
import pytest

PROMPT = "Please describe in your own words how you have been feeling over the past two weeks, and why that may be: "


def make_random_texts(text_count, word_count, seed=0):
    word_numbers = np.random.default_rng(seed).integers(5_000, size=(text_count, word_count))
    return [" ".join(f"w{number}" for number in numbers) for numbers in word_numbers]


def insert_word(text):
    words = text.split()
    words.insert(len(words) // 2, "really")
    return " ".join(words)


def misspell_words(text):
    return " ".join(word + "x" * (index % 20 == 7) for index, word in enumerate(text.split()))


# Each is a text's number of words, and a function that edits it.
EDITS = [
    *(pytest.param(count, insert_word, id=f"insert-{count}") for count in (4, 7, 8, 20, 100, 300)),
    *(pytest.param(count, misspell_words, id=f"misspell-{count}") for count in (15, 60, 300)),
    pytest.param(25, lambda text: f"{text}. Thanks for reading!", id="append"),
    pytest.param(200, lambda text: text[: len(text) // 3], id="truncate"),
]
