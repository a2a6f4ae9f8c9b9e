"""The model that fine-tunes the encoder's top layers."""
