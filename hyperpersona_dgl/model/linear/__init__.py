"""Ridge regression and TF-IDF features."""
