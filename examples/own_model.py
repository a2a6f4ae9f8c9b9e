"""Train a model of your own on a store's graphs: `python examples/own_model.py hyperpersona.duckdb N`."""

import sys

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

from hyperpersona_dgl import Study

dataset = Study(sys.argv[1]).dataset(sys.argv[2])
features = torch.stack([graph.nodes["word"].data["vector"].mean(0) for graph, _ in dataset])
scores = cross_val_score(
    LogisticRegression(max_iter=1000), features, dataset.labels[:, 0], groups=dataset.groups, cv=GroupKFold(5)
)
print(f"accuracy {scores.mean():.3f}")
