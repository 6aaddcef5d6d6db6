"""Hierarchical clustering, which chooses a mixture's size and first values."""

import numpy as np
from scipy.cluster import hierarchy

from ggmm_stream.mixture.density import Mixture

MAX_FRAMES = 2000  # linkage is quadratic in frames
MIN_CLUSTER = 10  # frames; fewer give no usable deviation


def hierarchical_start(frames: np.ndarray, max_components: int, floor: np.ndarray) -> Mixture:
    """Cut Ward's tree into at most `max_components` clusters; each that is large enough starts one component.

    `floor` is the least deviation in each dimension.
    """
    sample = frames[:: -(-len(frames) // MAX_FRAMES)].astype(float)
    tree = hierarchy.linkage(sample / floor, "ward")
    labels = hierarchy.fcluster(tree, max_components, "maxclust")
    clusters = [sample[labels == label] for label in np.unique(labels)]
    clusters = [cluster for cluster in clusters if len(cluster) >= MIN_CLUSTER] or [sample]
    return Mixture.gaussian(
        np.full(len(clusters), 1 / len(clusters)),
        np.array([cluster.mean(axis=0) for cluster in clusters]),
        np.maximum([cluster.std(axis=0) for cluster in clusters], floor),
    )
