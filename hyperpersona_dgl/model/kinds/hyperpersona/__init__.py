"""The default model: a graph transformer blended with a ridge head."""
