"""The works that the report's methods paragraph may cite."""

from hyperpersona_dgl.core.encoder_spec import EncoderSpec

# By the text that cites each, in alphabetical order.
_REFERENCES = {
    "Angelopoulos et al., 2023": "Angelopoulos, A. N., Bates, S., Fannjiang, C., Jordan, M. I., & Zrnic, T. (2023). "
    "Prediction-powered inference. Science, 382(6671), 669-674.",
    "Benjamini and Hochberg, 1995": "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B, 57(1), 289-300.",
    "Devlin et al., 2019": "Devlin, J., Chang, M.-W., Lee, K., & Toutanova, K. (2019). BERT: Pre-training of deep "
    "bidirectional transformers for language understanding. Proceedings of NAACL-HLT, 4171-4186.",
    "Heydari and Ramezani, 2026": "Heydari, S., & Ramezani, M. (2026). HyperPersona: A multi-level hypergraph "
    "framework for text-based automatic personality prediction. arXiv:2605.17355.",
    "Liu et al., 2019": "Liu, Y., et al. (2019). RoBERTa: A robustly optimized BERT pretraining approach. "
    "arXiv:1907.11692.",
    "Pennebaker and King, 1999": "Pennebaker, J. W., & King, L. A. (1999). Linguistic styles: Language use as an "
    "individual difference. Journal of Personality and Social Psychology, 77(6), 1296-1312.",
    "Reimers and Gurevych, 2020": "Reimers, N., & Gurevych, I. (2020). Making monolingual sentence embeddings "
    "multilingual using knowledge distillation. Proceedings of EMNLP, 4512-4525.",
    "Rubin, 1981": "Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), 130-134.",
    "Spearman, 1910": "Spearman, C. (1910). Correlation calculated from faulty data. British Journal of Psychology, "
    "3(3), 271-295.",
    "Wang et al., 2022": "Wang, L., et al. (2022). Text embeddings by weakly-supervised contrastive pre-training. "
    "arXiv:2212.03533.",
}
_CITATION_BY_ENCODER = {
    "intfloat/e5-small-v2": "Wang et al., 2022",
    "google-bert/bert-base-uncased": "Devlin et al., 2019",
    "FacebookAI/roberta-large": "Liu et al., 2019",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "Reimers and Gurevych, 2020",
}


def get_encoder_citation(encoder: EncoderSpec) -> str | None:
    """Return the in-text citation of one of the named encoders, or None for any other."""
    return _CITATION_BY_ENCODER.get(encoder.name)


def list_references(methods: str) -> list[str]:
    """Return the reference of each work that the rendered methods paragraph cites."""
    return [reference for citation, reference in _REFERENCES.items() if citation in methods]
