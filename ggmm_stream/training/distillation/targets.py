"""What the teacher makes of each clean voice, at several speeds. Each speed counts as another person."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, normalize

from ggmm_stream.extractors.network import STRIDE
from ggmm_stream.features.mel import FRAME, HOP
from ggmm_stream.training.acoustics import at_speed
from ggmm_stream.training.corpus import Voice
from ggmm_stream.training.distillation.teacher import Teacher

log = logging.getLogger(__name__)

SPEEDS = (0.84, 0.89, 0.945, 1.0, 1.06, 1.12, 1.19)
LONGEST_S = 60  # of one voice
N_EMBEDDING = 192
N_FRAME_TARGETS = 160
LEVELS = 24  # of a byte, to one deviation of a frame target
BLOCK = 16  # steps between local embeddings: about half a second. A step is STRIDE frames
BLOCK_SAMPLES = BLOCK * STRIDE * HOP
LOCAL_BLOCKS = 5  # that each local embedding covers
SAMPLE_VOICES = 400  # from which the frame targets' projection is found


@dataclass(frozen=True, eq=False)
class Targets:
    """Person p is voice p // len(SPEEDS) at speed p % len(SPEEDS)."""

    people: np.ndarray  # (people, N_EMBEDDING): a unit vector for all of their speech
    local: np.ndarray  # (blocks, N_EMBEDDING): one for the speech around each block
    frames: np.ndarray  # (blocks * BLOCK, N_FRAME_TARGETS), int8: the teacher's last frame layers at each step
    edges: np.ndarray  # person p has the blocks edges[p]:edges[p + 1]


def make_targets(voices: Sequence[Voice], teacher: Teacher) -> Targets:
    sample = voices[:: -(-len(voices) // SAMPLE_VOICES)]
    rows = torch.cat([torch.cat(teacher.steps(_whole_blocks(voice.excerpt(4, 0.5))), 1) for voice in sample]).float()
    scales = 1 / (rows.std(dim=0) + 0.3 * rows.std(dim=0).mean())  # so that no few units rule
    frame_centre, axes = _half_whitening(rows * scales, N_FRAME_TARGETS)
    projection, frame_offset = LEVELS * scales[:, None] * axes, LEVELS * frame_centre @ axes

    def hear(person: int) -> tuple[Tensor, Tensor]:
        voice, speed = voices[person // len(SPEEDS)], SPEEDS[person % len(SPEEDS)]
        fourth, fifth = teacher.steps(_whole_blocks(at_speed(voice.excerpt(LONGEST_S, 0), speed)))
        projected = (torch.cat([fourth, fifth], 1) @ projection.to(fifth.dtype)).float() - frame_offset
        return projected.round().clamp(-127, 127).to(torch.int8), _embeddings(fifth, teacher)

    log.info("network: the teacher hears %d voices at %d speeds", len(voices), len(SPEEDS))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        frames, embeddings = zip(*pool.map(hear, range(len(voices) * len(SPEEDS))), strict=True)
    people, local = [own[0] for own in embeddings], [own[1:] for own in embeddings]
    centre, axes = _half_whitening(torch.stack(people), N_EMBEDDING)
    return Targets(
        people=normalize((torch.stack(people) - centre) @ axes).numpy(),
        local=torch.cat([normalize((own - centre) @ axes).half() for own in local]).numpy(),
        frames=torch.cat(frames).numpy(),
        edges=np.cumsum([0, *map(len, local)]),
    )


def _whole_blocks(samples: np.ndarray) -> np.ndarray:
    """Cut `samples`, or repeat the very shortest, so that their frames fill a whole number of blocks."""
    overlap = FRAME - HOP
    return np.resize(samples, max((len(samples) - overlap) // BLOCK_SAMPLES, 1) * BLOCK_SAMPLES + overlap)


def _embeddings(fifth: Tensor, teacher: Teacher) -> Tensor:
    """Return the embedding of all the frames, and then one for the frames around each block."""
    blocks = fifth.float().unflatten(0, (-1, BLOCK))
    moments = []
    for moment in (blocks.mean(dim=1), blocks.square().mean(dim=1)):
        around = avg_pool1d(moment.T, LOCAL_BLOCKS, 1, LOCAL_BLOCKS // 2, count_include_pad=False).T
        moments.append(torch.cat([moment.mean(dim=0, keepdim=True), around]))
    return normalize(teacher.embeddings(*moments))


def _half_whitening(rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the mean, and the leading axes, each divided by the root of its deviation. The mean variance becomes 1."""
    variances, axes = torch.linalg.eigh(torch.cov(rows.T).double())
    deviations = variances[-size:].clamp(min=1e-6 * float(variances[-1])).sqrt()
    axes = axes[:, -size:] * axes[:, -size:].sum(dim=0).sign()  # the sign is otherwise arbitrary
    return rows.mean(dim=0), (axes / (deviations * deviations.mean()).sqrt()).float()
