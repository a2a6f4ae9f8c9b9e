"""Turn text into vectors: segmentation, token windows and the encoder. This package does not import DGL."""
