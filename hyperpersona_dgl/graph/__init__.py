"""Encoded documents as graphs: DGL heterographs, batches of them, and HyperNetX hypergraphs."""
