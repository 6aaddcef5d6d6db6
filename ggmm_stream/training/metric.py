"""Finds the directions of a supervector that tell little of the voice."""

import numpy as np

from ggmm_stream.extractors.supervector import Metric, Rows, direction
from ggmm_stream.features.mfcc import Band
from ggmm_stream.mixture.statistics import Statistics

N_NUISANCE, NUISANCE_POWER = 112, 0.35  # in which one voice moves from site to site and from word to word
N_COMMON, COMMON_POWER = 32, 0.5  # which whole groups share, such as sex and age


def fit_metric(statistics: list[list[Statistics]], band: Band, rng: np.random.Generator) -> Metric:
    """`statistics` has the same number of hearings for each voice."""
    falling = np.linspace(1, 0.45, band.n_cepstra, dtype=np.float32)  # rooms blur the fine cepstra most
    emphasis = np.r_[falling[: band.n_coarse], np.full(band.n_coarse, 0.8, np.float32), falling[band.n_coarse :]]
    grouped = np.array([[direction(s.counts, s.gradients, emphasis) for s in voice] for voice in statistics])
    centre = grouped.mean(axis=(0, 1))
    vectors = (grouped - centre).reshape(-1, len(centre))

    within = (grouped - grouped.mean(axis=1, keepdims=True)).reshape(vectors.shape)
    nuisance, nuisance_cut = _principal(within, N_NUISANCE, NUISANCE_POWER, rng)
    coordinates = vectors @ nuisance.T
    common, common_cut = _principal(vectors - coordinates * nuisance_cut @ nuisance, N_COMMON, COMMON_POWER, rng)

    # The two cuts, one after the other, are the map I - D' P D. Its inner product is I - D' damping D.
    directions = np.vstack([nuisance, common])
    overlap, cuts = directions @ directions.T, np.diag(np.r_[nuisance_cut, common_cut])
    cuts[N_NUISANCE:, :N_NUISANCE] = -common_cut[:, None] * overlap[N_NUISANCE:, :N_NUISANCE] * nuisance_cut
    damping = cuts + cuts.T - cuts.T @ overlap @ cuts
    return Metric(emphasis, centre, Rows.of(directions), damping)


def _principal(rows: np.ndarray, count: int, power: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading directions of `rows`, by a randomised SVD, and the share to cut from each."""
    basis = rows.T @ rng.standard_normal((len(rows), count + 40), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(rows.T @ (rows @ np.linalg.qr(basis)[0]))[0]
    _, lengths, turn = np.linalg.svd(rows @ basis, full_matrices=False)
    return turn[:count] @ basis.T, 1 - (lengths[count - 1] / lengths[:count]) ** (2 * power)
