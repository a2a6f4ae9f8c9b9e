from dataclasses import replace
from pathlib import Path

import pytest

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.encoder.resolution import derive_encoder_spec, resolve_encoder_spec
from hyperpersona_dgl.exceptions import OptionError

DEFAULT, PAPER, BEST, MULTILINGUAL = NAMED_ENCODERS.values()
FIRST_FORMAT_SPEC = replace(BEST, name="roberta-large", layers="21-24", lowercase=True)
GERMAN_SPEC = replace(PAPER, language="de", context="isolated")


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [(None, DEFAULT), ("intfloat/e5-small-v2", DEFAULT), ("bert-base-uncased", PAPER), ("Paper", PAPER)],
)
def test_resolve_encoder_spec_named_encoder(encoder, expected):
    assert resolve_encoder_spec(None, encoder=encoder) == expected


def test_named_encoders_settings():
    assert (DEFAULT.layers, PAPER.layers, BEST.layers, BEST.lowercase) == ("6-8", "9-12", "17-20", False)


def test_resolve_encoder_spec_other_language_uses_multilingual():
    assert resolve_encoder_spec(None, language="DE-at") == replace(MULTILINGUAL, language="de")


@pytest.mark.parametrize(("encoder", "expected"), [("best", BEST), ("intfloat/e5-small-v2", DEFAULT)])
def test_resolve_encoder_spec_ignores_empty_directory(encoder, expected):
    Path(encoder).mkdir(parents=True)
    assert resolve_encoder_spec(None, encoder=encoder) == expected


@pytest.mark.parametrize("encoder", [None, "roberta-large", "FacebookAI/roberta-large"])
def test_resolve_encoder_spec_keeps_stored_layers(encoder):
    assert resolve_encoder_spec(FIRST_FORMAT_SPEC, encoder=encoder) == FIRST_FORMAT_SPEC


@pytest.mark.parametrize("encoder", [None, "paper", "bert-base-uncased"])
def test_resolve_encoder_spec_accepts_stored_options(encoder):
    assert resolve_encoder_spec(PAPER, encoder=encoder, language="en") == PAPER


@pytest.mark.parametrize("options", [{"encoder": "best"}, {"layers": 11}, {"context": "sentence"}, {"language": "de"}])
def test_resolve_encoder_spec_rejects_conflict(options):
    with pytest.raises(OptionError, match="cannot be mixed"):
        resolve_encoder_spec(FIRST_FORMAT_SPEC, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"language": "Klingon"}, "Unknown language .* de, "), ({"layers": "0-2"}, "first layer is 1")],
)
def test_resolve_encoder_spec_rejects_invalid_option(options, message):
    with pytest.raises(OptionError, match=message):
        resolve_encoder_spec(None, **options)


def test_derive_encoder_spec_keeps_omitted_options():
    assert derive_encoder_spec(GERMAN_SPEC, context="sentence") == replace(GERMAN_SPEC, context="sentence")


def test_derive_encoder_spec_new_encoder_keeps_only_language():
    assert derive_encoder_spec(GERMAN_SPEC, encoder="multilingual") == replace(MULTILINGUAL, language="de")


def test_derive_encoder_spec_other_language_replaces_default():
    assert derive_encoder_spec(DEFAULT, language="de") == replace(MULTILINGUAL, language="de")
