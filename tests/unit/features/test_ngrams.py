import numpy as np

from hyperpersona_dgl.features.ngrams import count_phrases
from hyperpersona_dgl.features.tokenizer import tokenize_texts


def test_count_phrases_finds_collocations_within_punctuation():
    rng = np.random.default_rng(0)
    filler = [f"w{index}" for index in range(30)]
    texts = [" ".join([*rng.choice(filler, 40), "new york city. so, on", *rng.choice(filler, 9)]) for _ in range(60)]
    phrases = count_phrases(tokenize_texts([*texts, "only mine " * 30]), np.arange(61), min_authors=10)
    assert sorted(phrases.names) == ["new york", "new york city", "york city"]
    assert phrases.counts.sum(axis=0).tolist() == [60, 60, 60]
