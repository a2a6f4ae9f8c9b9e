"""The pretrained graph transformer, the digests of its training texts, and the measures that it provides."""
