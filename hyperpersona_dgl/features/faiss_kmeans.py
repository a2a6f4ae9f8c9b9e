"""Run FAISS's spherical k-means. Only the process of a `FaissHost` imports this module."""

from collections.abc import Sequence

import faiss
import numpy as np

from hyperpersona_dgl.utils.arrays import Array

_ITERATION_COUNT = 40  # by then almost no sentence changes its topic


class KMeans:
    """Spherical k-means, as the callable that a `FaissHost` serves."""

    def __call__(self, points: Array, initial_centroids: Sequence[Array]) -> Array:
        """Run once from each initialization, and return the best run's unit centroids (clusters, components)."""
        objectives = []
        solutions = []
        for centroids in initial_centroids:
            kmeans = faiss.Kmeans(
                points.shape[1],
                len(centroids),
                niter=_ITERATION_COUNT,
                spherical=True,
                min_points_per_centroid=1,
                max_points_per_centroid=len(points),
            )
            objectives.append(kmeans.train(points, init_centroids=centroids))
            solutions.append(np.asarray(kmeans.centroids))
        return solutions[np.argmax(objectives)]
