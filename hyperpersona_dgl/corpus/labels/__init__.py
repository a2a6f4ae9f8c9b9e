"""Find, parse and join the labels of a corpus."""
