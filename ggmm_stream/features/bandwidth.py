"""Whether sound has treble of its own. Telephone audio often arrives upsampled, so the sample rate cannot tell."""

import numpy as np

from ggmm_stream.features.mel import CENTRES_HZ, FRAMES_PER_S, HOP, N_FFT

TREBLE_HZ = 4500
LEAST_TREBLE = 10**-4.0  # a line has less than this share of its energy in the treble,
MOST_CLICKS = 8  # but for this many frames a second, at clicks and dropouts
OVER_HISS = 2.0  # treble counts only this far above its noise floor,
CLEAR_SOUND = 30.0  # unless the sound as a whole is less than this far above the noise, as in a loud room
MIRROR_FRAMES = 6
MIRROR_CORRELATION = 0.4  # real treble gives about 0, and a mirror image 0.9

_TREBLE = (CENTRES_HZ > TREBLE_HZ).astype(np.float32)
_TAPER = np.hanning(N_FFT).astype(np.float32)
_MIRRORED_BINS = np.arange(N_FFT // 16, 3 * N_FFT // 16)  # 1 to 3 kHz, which come back as 7 to 5 kHz


def has_treble(samples: np.ndarray, energies: np.ndarray, noise: np.ndarray, active: np.ndarray) -> bool:
    """False if the treble is missing, is only hiss, or only mirrors the band below it. Some frames must be active."""
    treble, n_active = energies @ _TREBLE * active, np.count_nonzero(active)
    level = (active.astype(np.float32) @ energies).sum() / n_active
    hiss = OVER_HISS * (noise @ _TREBLE) if level > CLEAR_SOUND * noise.sum() else 0
    n_bright = np.count_nonzero(treble > max(LEAST_TREBLE * level, hiss))
    return bool(n_bright > MOST_CLICKS * n_active / FRAMES_PER_S) and not _is_mirrored(samples, treble)


def _is_mirrored(samples: np.ndarray, treble: np.ndarray) -> bool:
    """Upsampling from 8 kHz without a filter repeats the fine structure of the spectrum, reflected about 4 kHz."""
    centres = treble.argpartition(-MIRROR_FRAMES)[-MIRROR_FRAMES:] * HOP
    frames = samples.take(centres[:, None] + np.arange(-N_FFT // 2, N_FFT // 2), mode="clip")
    logs = np.log(abs(np.fft.rfft(frames * _TAPER)) + 1e-12)
    low, high = (np.diff(logs[:, bins]).ravel() for bins in (_MIRRORED_BINS, N_FFT // 2 - _MIRRORED_BINS))
    return bool(low @ high > MIRROR_CORRELATION * np.sqrt((low @ low) * (high @ high)))
