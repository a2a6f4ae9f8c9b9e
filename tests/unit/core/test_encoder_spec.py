from hyperpersona_dgl.core.encoder_spec import EncoderSpec

SPEC = EncoderSpec("a/b", "c", "1-2", "sentence", 8, False, 128, "de")
STORED_SPEC = {
    "name": "a/b",
    "revision": "c",
    "layers": "1-2",
    "context": "sentence",
    "width": 8,
    "lowercase": False,
    "window": 128,
    "language": "de",
}


def test_from_dict_reads_stored_keys():
    assert EncoderSpec.from_dict(STORED_SPEC) == SPEC


def test_to_dict_writes_stored_keys_in_order():
    assert list(SPEC.to_dict().items()) == list(STORED_SPEC.items())
