"""An 8-bit CPU backend for BERT-like encoders."""
