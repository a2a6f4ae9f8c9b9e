"""Inference: model selection, the leakage check, and predictions for stored or new text."""
