"""Hierarchical clustering, which chooses a mixture's size and first values."""

import numpy as np
from scipy.cluster import hierarchy

from ggmm_stream.mixture.density import Mixture, deviation_per_scale

MAX_FRAMES = 2000  # linkage is quadratic in frames
MIN_CLUSTER = 10  # frames; fewer give no usable deviation


def ward_clusters(frames: np.ndarray, max_clusters: int, min_gain: float) -> list[np.ndarray]:
    """Go down Ward's tree for as long as a split explains `min_gain` of the frames' variance.

    Features are not standardised: the plain distance between cepstra is the distance between log spectra.
    """
    sample = frames[:: -(-len(frames) // MAX_FRAMES)].astype(float)
    if len(sample) < 2 * MIN_CLUSTER:
        return [sample]
    tree = hierarchy.linkage(sample, "ward")
    gains = tree[:, 2] ** 2  # twice what each merge adds to the sum of squares
    count = min(1 + np.count_nonzero(gains > min_gain * gains.sum()), max_clusters)
    labels = hierarchy.fcluster(tree, count, "maxclust")
    clusters = [sample[labels == label] for label in np.unique(labels)]
    return [cluster for cluster in clusters if len(cluster) >= MIN_CLUSTER] or [sample]


def start_from(clusters: list[np.ndarray], floor: np.ndarray, shape: float) -> Mixture:
    """Return one component for each cluster, with equal weights, and deviations of at least `floor`."""
    means = np.array([cluster.mean(axis=0) for cluster in clusters])
    deviations = np.maximum([cluster.std(axis=0) for cluster in clusters], floor)
    shapes = np.full(means.shape, float(shape))
    return Mixture(np.full(len(means), 1 / len(means)), means, deviations / deviation_per_scale(shapes), shapes)
