"""The inner loops of the generalized Gaussian (GG) mixture, in float32.

Every cost here is the term |z|^rho with z = (x - mean) / scale. It is computed as exp2(rho * log2|z|) from bit casts
and short polynomials, which vectorises where libm's pow does not. The relative error is under 1e-4.
"""

import numpy as np
from numpy import float32, int32

from ggmm_stream.jit import kernel

NEGLIGIBLE = float32(1e-5)  # a responsibility too small to be worth a pass over the dimensions
CEILING = float32(1e3)  # above any log density
NEAR_ZERO = float32(1e-4)  # keeps |z|^(rho - 2) finite
LANES = 8  # floats in an AVX2 vector
UNIT = float32(2**23)  # a float's bits, read as an integer, are nearly (its log2 + 127) units
# The shorter polynomials of `_quick_log_joint`, in a mantissa m from 1 to 2, lowest power first.
QUICK_LOG = tuple(map(float32, (-1.5128548, 3.070091, -2.1206753, 0.6451424, -0.0816158)))  # log2(m) - (m - 1)
QUICK_EXP = tuple(map(float32, (0.4521343, 0.4777728, -0.0080064, 0.0780245)))  # 2^(m - 1)


@kernel
def _log2(x: float32) -> float32:
    bits = float32(x).view(int32)
    exponent = int32(bits - int32(0x3F3504F3)) >> int32(23)  # leaves a mantissa in [sqrt(1/2), sqrt(2))
    m = int32(bits - (int32(exponent) << int32(23))).view(float32) - float32(1)
    tail = float32(0.4866867) + m * (float32(-0.3945793) + m * float32(0.2526621))
    return float32(int32(exponent)) + m * (float32(1.442578) + m * (float32(-0.7202416) + m * tail))


@kernel
def _clamped(x: float32, low: float32, high: float32) -> float32:
    """For positive bounds. Such floats order as their bits do, and an integer clamp is far cheaper."""
    return int32(min(max(float32(x).view(int32), float32(low).view(int32)), float32(high).view(int32))).view(float32)


@kernel
def _exp2(y: float32) -> float32:
    shifted = _clamped(y + float32(127), float32(27), float32(227))  # or the exponent wraps round
    whole = int32(shifted)
    f = shifted - float32(whole)
    tail = float32(0.2412803) + f * (float32(0.0522422) + f * float32(0.0134268))
    return int32(whole << int32(23)).view(float32) * (float32(1) + f * (float32(0.6930448) + f * tail))


@kernel
def _power(size: float32, shape: float32) -> float32:
    return _exp2(shape * _log2(size))


@kernel
def log_joint(
    columns: np.ndarray, means: np.ndarray, inv_scales: np.ndarray, shapes: np.ndarray, log_norms: np.ndarray
) -> np.ndarray:
    """Return log(weight * density), (components, frames), for frames given as `columns`, (dims, frames)."""
    joint = np.empty((len(means), columns.shape[1]), float32)
    for m in range(len(means)):
        row = joint[m]
        row[:] = log_norms[m]
        for d in range(len(columns)):
            x, mean, inv_scale, shape = columns[d], means[m, d], inv_scales[m, d], shapes[m, d]
            for t in range(len(row)):
                row[t] -= _power(abs(x[t] - mean) * inv_scale, shape)
    return joint


@kernel
def to_responsibilities(joint: np.ndarray) -> np.ndarray:
    """Normalise `joint` over its components, in place, and return each frame's log-likelihood."""
    peak, total = joint[0].copy(), np.zeros(joint.shape[1], float32)
    for m in range(len(joint)):
        for t in range(len(peak)):
            peak[t] = joint[m, t] if joint[m, t] > peak[t] else peak[t]
    for m in range(len(joint)):
        for t in range(len(peak)):
            joint[m, t] = _exp2((joint[m, t] - peak[t]) * float32(np.log2(np.e)))
            total[t] += joint[m, t]
    for m in range(len(joint)):
        for t in range(len(peak)):
            joint[m, t] /= total[t]
    for t in range(len(peak)):
        peak[t] += _log2(total[t]) * float32(np.log(2))
    return peak


@kernel
def _mantissa(bits: int32) -> float32:
    return int32(int32(bits & int32(0x007FFFFF)) | int32(0x3F800000)).view(float32)


@kernel
def _quick_log_joint(
    columns: np.ndarray, means: np.ndarray, inv_scales: np.ndarray, shapes: np.ndarray, log_norms: np.ndarray
) -> np.ndarray:
    """`log_joint` in under half the time. A term errs by up to 4e-4, but either way, so a sum errs by under 1e-4."""
    n_dims, n_frames = columns.shape
    joint, units = np.empty((len(means), n_frames), float32), np.empty((n_dims, n_frames), float32)
    offsets = np.empty(n_dims, float32)
    l0, l1, l2, l3, l4 = QUICK_LOG
    e0, e1, e2, e3 = QUICK_EXP
    for c in range(len(means)):
        for d in range(n_dims):
            offsets[d] = (shapes[c, d] * (_log2(inv_scales[c, d]) + l0 - float32(127)) + float32(127)) * UNIT
        for d in range(n_dims):
            mean, shape, gain = means[c, d], shapes[c, d], shapes[c, d] * UNIT
            k0, k1, k2, k3, k4 = offsets[d], gain * l1, gain * l2, gain * l3, gain * l4
            for t in range(n_frames):
                bits = float32(abs(columns[d, t] - mean)).view(int32)
                m = _mantissa(bits)
                units[d, t] = float32(bits) * shape + (k0 + m * (k1 + m * (k2 + m * (k3 + m * k4))))
        joint[c] = log_norms[c]
        for d in range(n_dims):
            for t in range(n_frames):
                bits = int32(_clamped(units[d, t], float32(27) * UNIT, float32(227) * UNIT))
                m = _mantissa(bits)
                joint[c, t] -= int32(bits & int32(0x7F800000)).view(float32) * (e0 + m * (e1 + m * (e2 + m * e3)))
    return joint


@kernel
def total_log_likelihoods(
    columns: np.ndarray,
    means: np.ndarray,
    inv_scales: np.ndarray,
    shapes: np.ndarray,
    log_norms: np.ndarray,
    edges: np.ndarray,
) -> np.ndarray:
    """Sum the frames' log-likelihoods under each of many mixtures; mixture i has components edges[i]:edges[i + 1]."""
    n_dims, n_frames = columns.shape
    padded = np.zeros((n_dims, n_frames + -n_frames % LANES), float32)  # or the last few would be done singly
    for d in range(n_dims):
        for t in range(n_frames):
            padded[d, t] = columns[d, t]
    totals = np.empty(len(edges) - 1, float32)
    for i in range(len(totals)):
        a, b = edges[i], edges[i + 1]
        joint = _quick_log_joint(padded, means[a:b], inv_scales[a:b], shapes[a:b], log_norms[a:b])
        totals[i] = to_responsibilities(joint)[:n_frames].sum()
    return totals


@kernel
def weighted_moments(
    frames: np.ndarray, weights: np.ndarray, means: np.ndarray, inv_scales: np.ndarray, shapes: np.ndarray
) -> np.ndarray:
    """Return five means, (5, components, dims), over `frames` weighted by `weights`, (components, frames).

    They are of |z|^rho, sign(z) |z|^(rho - 1), |z|^(rho - 2), |z| and z^2: all that the M-step needs.
    """
    n_components, n_dims = means.shape
    moments = np.zeros((5, n_components, n_dims))
    terms = np.empty(n_dims, float32)
    for m in range(n_components):
        sums, total = np.zeros((5, n_dims)), 1e-30
        for t in range(len(frames)):
            weight = weights[m, t]
            if weight < NEGLIGIBLE:
                continue
            total += weight
            for d in range(n_dims):
                size = abs(frames[t, d] - means[m, d]) * inv_scales[m, d] + NEAR_ZERO
                terms[d] = weight * _power(size, shapes[m, d] - float32(2))
            for d in range(n_dims):
                z = (frames[t, d] - means[m, d]) * inv_scales[m, d]
                sums[0, d] += terms[d] * z * z
                sums[1, d] += terms[d] * z
                sums[2, d] += terms[d]
                sums[3, d] += weight * abs(z)
                sums[4, d] += weight * z * z
        moments[:, m] = sums / total
    return moments


@kernel
def mean_gradients(
    frames: np.ndarray,
    rough: np.ndarray,
    reach: float,
    softness: float,
    n_aligning: int,
    means: np.ndarray,
    inv_scales: np.ndarray,
    shapes: np.ndarray,
    log_norms: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each component's sum of g, its sums of g sign(z) |z|^(rho - 1), and the total log-likelihood.

    The responsibility g comes from the first `n_aligning` dimensions, to which `log_norms` must belong, with the log
    joint divided by `softness`. Only components whose `rough` log joint, (frames, components), is within `reach` of
    the frame's best get the exact GG term.
    """
    n_components, n_dims = means.shape
    counts, sums = np.zeros(n_components, float32), np.zeros((n_components, n_dims), float32)
    chosen, joint = np.empty(n_components + 1, np.uint32), np.empty(n_components, float32)
    # The chosen components lie end to end, so that one long loop does all their powers.
    z, exponents = np.empty((n_components, n_dims), float32), np.empty((n_components, n_dims), float32)
    slopes = np.empty((n_components, n_dims), float32)
    all_z, all_exponents, all_slopes = z.ravel(), exponents.ravel(), slopes.ravel()
    to_log2 = float32(np.log2(np.e) / softness)
    log_likelihood = 0.0
    for t in range(len(frames)):
        bar, n = _largest(rough[t]) - float32(reach), 0
        for m in range(n_components):
            chosen[np.uint32(n)] = m
            n += rough[t, m] >= bar
        for k in range(n):
            c = chosen[k]
            for d in range(n_dims):
                z[k, d] = (frames[t, d] - means[c, d]) * inv_scales[c, d]
            for d in range(n_dims):
                exponents[k, d] = shapes[c, d] - float32(1)
        for i in range(n * n_dims):
            all_slopes[i] = all_exponents[i] * _log2(abs(all_z[i]))
        for i in range(n * n_dims):  # apart, because a core overlaps few turns of a long loop
            all_slopes[i] = np.copysign(_exp2(all_slopes[i]), all_z[i])
        peak = float32(-np.inf)
        for k in range(n):
            distance = float32(0)
            for d in range(n_aligning):
                distance += slopes[k, d] * z[k, d]
            joint[k] = (log_norms[chosen[k]] - distance) * to_log2
            peak = max(peak, joint[k])
        total = float32(0)
        for k in range(n):
            joint[k] = _exp2(joint[k] - peak)
            total += joint[k]
        for k in range(n):
            c, responsibility = chosen[k], joint[k] / total
            counts[c] += responsibility
            for d in range(n_dims):
                sums[c, d] += responsibility * slopes[k, d]
        log_likelihood += (peak + _log2(total)) / to_log2
    return counts, sums, log_likelihood


@kernel
def _largest(values: np.ndarray) -> float32:
    """Positive floats order as their bits do, and an integer minimum vectorises where a float one does not."""
    least = int32(0x7F000000)
    for i in range(len(values)):
        least = min(least, float32(CEILING - values[i]).view(int32))
    return CEILING - int32(least).view(float32)
