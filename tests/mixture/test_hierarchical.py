import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import AgglomerativeClustering

from ggmm_stream.mixture.hierarchical import MAX_FRAMES, start_from, ward_clusters


def blobs(count, size=60):
    return np.repeat(12 * np.eye(10)[:count], size, axis=0) + np.random.default_rng(count).normal(
        size=(count * size, 10)
    )


@pytest.mark.parametrize("count", [2, 5, 9])
def test_the_cut_finds_how_many_groups_there_are(count):
    start = start_from(ward_clusters(blobs(count), 24, 0.03), np.full(10, 0.1), shape=1.3)
    assert_allclose(start.weights, np.full(count, 1 / count))
    assert_allclose(start.means[start.means.argmax(axis=1).argsort()], 12 * np.eye(10)[:count], atol=0.5)
    assert_allclose(start.deviations, 1, atol=0.35)
    assert (start.shapes == 1.3).all()


def test_clusters_are_those_of_scikit_learn():
    frames = np.random.default_rng(0).normal(size=(500, 4)) * [5, 1, 1, 1]
    labels = AgglomerativeClustering(6, linkage="ward").fit_predict(frames)
    assert {c.tobytes() for c in ward_clusters(frames, 6, 0)} == {frames[labels == k].tobytes() for k in range(6)}


def test_a_few_stray_frames_start_no_component():
    frames = np.vstack([blobs(3), np.full((3, 10), 40)])
    assert sorted(map(len, ward_clusters(frames, 4, 0))) == [60, 60, 60]


def test_a_long_recording_is_sampled_from_end_to_end():
    clusters = ward_clusters(blobs(4, size=50_000), 24, 0.03)
    assert len(clusters) == 4 and sum(map(len, clusters)) <= MAX_FRAMES
