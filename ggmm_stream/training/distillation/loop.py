"""The training run. It saves its state every few minutes, and the same command resumes it."""

import logging
import zlib
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, normalize

from ggmm_stream.extractors.base import Arrays
from ggmm_stream.training.augmentation import Augmenter
from ggmm_stream.training.corpus import Corpus
from ggmm_stream.training.distillation.examples import GROUP, Batch, Examples
from ggmm_stream.training.distillation.optimiser import Optimiser
from ggmm_stream.training.distillation.student import Student
from ggmm_stream.training.distillation.targets import LEVELS, SPEEDS, Targets, make_targets
from ggmm_stream.training.distillation.teacher import Teacher

log = logging.getLogger(__name__)

BATCH, BATCHES_PER_STEP = 64, 3  # a larger batch would not stay in the processor's cache
STEPS_PER_SAVE = 250
LEARNING_RATE = 0.006
WARM_UP_STEPS = 30
FRAME_WEIGHTS = (30, 4)  # at the start and at the end: the frames teach quickly, but the embedding is what counts
SOFTMAX_WEIGHT, SOFTMAX_SCALE, N_RIVALS = 0.1, 25, 4096

_DTYPE = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def distil(corpus: Corpus, teacher: Path, output: Path, *, n_examples: int, seed: int, start: Arrays | None) -> Arrays:
    """Train a network from the layers `start`, or from random weights, and return its layers."""
    torch.set_num_threads(1)  # the products are too small to gain from more
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    work = output / "network-training" / _digest(corpus, teacher)
    work.mkdir(parents=True, exist_ok=True)
    targets, student = _targets(corpus, teacher, work), Student()
    optimiser, done = Optimiser(student), 0
    if (checkpoint := work / f"{'refined' if start else 'fresh'}-{seed}.pt").exists():
        done, state = torch.load(checkpoint)
        optimiser.load_state_dict(state)
    elif start:
        student.load(start)

    examples = Examples(Augmenter(corpus, np.random.default_rng([seed, done, bool(start)])), targets)
    people, n_steps, recent = torch.tensor(targets.people), -(-n_examples // (BATCH * BATCHES_PER_STEP)), []
    first_weight, last_weight = FRAME_WEIGHTS[bool(start)], FRAME_WEIGHTS[1]
    for step in range(done + 1, n_steps + 1):
        progress = step / n_steps
        weights = torch.tensor([1, first_weight * (last_weight / first_weight) ** progress, SOFTMAX_WEIGHT, 1])
        for _ in range(BATCHES_PER_STEP):
            losses = _losses(student, examples.batch(BATCH), people)
            (weights @ losses).backward()
            recent.append(losses.detach().numpy())
        optimiser.step(LEARNING_RATE * min(step / WARM_UP_STEPS, 1.01 - progress))
        if step % STEPS_PER_SAVE == 0 or step == n_steps:
            torch.save((step, optimiser.state_dict()), work / "partial")
            (work / "partial").replace(checkpoint)
            seen, (cosine, frames, softmax, _) = step * BATCH * BATCHES_PER_STEP, np.mean(recent, axis=0)
            log.info(
                "network: %d examples; losses: cosine %.4f, frames %.4f, softmax %.3f", seen, cosine, frames, softmax
            )
            recent.clear()
    return student.export()


def _digest(corpus: Corpus, teacher: Path) -> str:
    """Name the work after what it is made from, so that no other run takes it up."""
    voices = [(voice.name, len(voice.pcm)) for voice in corpus.voices]
    return f"{zlib.crc32(repr((voices, SPEEDS)).encode() + teacher.read_bytes()):08x}"


def _targets(corpus: Corpus, teacher: Path, work: Path) -> Targets:
    """They take minutes to make and gigabytes to hold, so they are kept on disk."""
    paths = [work / f"{field.name}.npy" for field in fields(Targets)]
    if not paths[-1].exists():
        made = make_targets(corpus.voices, Teacher(teacher, _DTYPE))
        for path, array in zip(paths, vars(made).values(), strict=True):
            np.save(path, array)
    return Targets(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))


def _losses(student: Student, batch: Batch, people: Tensor) -> Tensor:
    """Return four losses: of the embedding, of the frames, of telling people apart, and of a shared site."""
    with torch.autocast("cpu", enabled=torch.bfloat16 == _DTYPE):
        embeddings, narrow, wide = student(torch.from_numpy(batch.inputs))
        half = slice(int(torch.randint(2, ())), None, 2)  # neighbouring steps teach much the same
        frames = student.narrow_head(narrow[:, half]) + student.wide_head(wide[:, half])
    ours, teachers = normalize(embeddings.float()), normalize(torch.from_numpy(batch.embeddings).float())
    cosine = 1 - (ours * teachers).sum(dim=1).mean()
    frame = mse_loss(frames.float(), torch.from_numpy(batch.frames[:, half]) / LEVELS)

    who, rivals = torch.from_numpy(batch.people), torch.randint(len(people), (N_RIVALS,))
    own = SOFTMAX_SCALE * (ours * people[who]).sum(dim=1, keepdim=True)
    same_voice = rivals // len(SPEEDS) == who[:, None] // len(SPEEDS)
    others = (SOFTMAX_SCALE * ours @ people[rivals].T).masked_fill(same_voice, -SOFTMAX_SCALE)
    softmax = (torch.cat([own, others], dim=1).logsumexp(dim=1) - own[:, 0]).mean()

    # People who share a site must be no more alike than the teacher finds them when clean.
    ours, teachers = ours.unflatten(0, (-1, GROUP)), teachers.unflatten(0, (-1, GROUP))
    site = (ours @ ours.mT - teachers @ teachers.mT).relu().square().mean()
    return torch.stack([cosine, frame, softmax, site])
