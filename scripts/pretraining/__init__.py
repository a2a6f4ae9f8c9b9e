"""The steps of scripts/pretrain.py, from the open corpora to the weights that the package ships."""
