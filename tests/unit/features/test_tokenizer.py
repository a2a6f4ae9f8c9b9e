from hyperpersona_dgl.features.tokenizer import tokenize_texts

TEXTS = ["I DON’T owe 1,000.50 :) see https://a.example/b?c=1", "", "'Cafe\u0301'—नमस्ते 我很好 😀"]


def decode_tokens(tokens):
    return [tokens.vocabulary[token_id] for token_id in tokens.ids]


def test_tokenize_texts_keeps_contractions_numbers_and_urls_whole():
    expected = ["i", "don't", "owe", "1,000.50", ":)", "see", "https://a.example/b?c=1"]
    assert decode_tokens(tokenize_texts(TEXTS))[:7] == expected


def test_tokenize_texts_handles_other_scripts():
    assert decode_tokens(tokenize_texts(TEXTS))[7:] == ["'", "café", "'", "—", "नमस्ते", "我", "很", "好", "😀"]


def test_word_counts_exclude_symbols_and_punctuation():
    assert tokenize_texts(TEXTS).word_counts.tolist() == [6, 0, 5]
