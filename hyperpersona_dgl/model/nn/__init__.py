"""The graph transformer, and the training of networks."""
