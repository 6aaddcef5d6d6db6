"""Builds the parts of a model folder. Each part of each band has its own seed, so any can be rebuilt alone."""

import logging
import math
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ggmm_stream.extractors.base import Arrays
from ggmm_stream.extractors.network import Backend, Network
from ggmm_stream.extractors.paper import fit_speaker, paper_features
from ggmm_stream.extractors.second_opinion import Embedder
from ggmm_stream.features.mfcc import BANDS, Band
from ggmm_stream.packing import pack, unpack
from ggmm_stream.scoring.model import Background
from ggmm_stream.scoring.model_files import ModelFiles
from ggmm_stream.training.augmentation import AugmentedCorpus, Augmenter
from ggmm_stream.training.cohort import fit_backend
from ggmm_stream.training.corpus import Corpus, Voice
from ggmm_stream.training.normalisation import fit_calibration
from ggmm_stream.training.people import unheard_people
from ggmm_stream.training.trials import TrialSimulator
from ggmm_stream.training.ubm import train_background

log = logging.getLogger(__name__)

SCENES = {"adapted": 200, "paper": 40, "second-opinion": 40}  # for each calibration: fewer where a speaker costs more
ENOUGH_HELD_OUT = 400  # speakers; fewer get fewer scenes
CENTRE_VOICES = 200
EVERYONE_FRAMES = 50_000

Build = Callable[[Band, np.random.Generator], Any]


@dataclass(frozen=True)
class Recipe:
    output: Path
    seed: int
    n_components: int
    embedding_model: Path | None
    teacher: Path | None
    n_examples: int  # that the network is trained on
    refine: bool  # whether it starts from the shipped one


def train(folder: Path, recipe: Recipe, parts: Sequence[str]) -> None:
    """Build `parts` in order."""
    recipe.output.mkdir(parents=True, exist_ok=True)
    files = ModelFiles(recipe.output)
    log.info("reading %s", folder)
    global _corpus, _people
    _corpus, _people = Corpus.read(folder), {}
    if not (recipe.teacher or files.path("network").exists()):
        files.write("network", ModelFiles().read("network"))
    for part in parts:
        if part == "network":
            layers = unpack(pack(_train_network(recipe)))
            files.write(part, _for_each_band(partial(_fit_backend, layers), recipe.seed, part) | {"layers": layers})
        elif part == "background":
            files.write(part, _for_each_band(partial(_train_background, recipe), recipe.seed, part))
        else:
            _people = _people or unheard_people(_corpus, Background(files))
            bands = _for_each_band(partial(_calibrate, recipe, part), recipe.seed, part)
            files.write(part, bands | {"basis": files.basis(part)})
        log.info("wrote %s", files.path(part))


# These are inherited by the forked workers, which spares sending them gigabytes.
_corpus: Corpus
_people: dict[Voice, int]


def _for_each_band(build: Build, seed: int, part: str) -> Arrays:
    with ProcessPoolExecutor(len(BANDS), multiprocessing.get_context("fork")) as pool:
        builds = {band.name: pool.submit(_packed, build, seed, part, index) for index, band in enumerate(BANDS)}
        return {name: unpack(future.result()) for name, future in builds.items()}


def _packed(build: Build, seed: int, part: str, band_index: int) -> bytes:
    band = BANDS[band_index]
    return pack(build(band, np.random.default_rng([seed, *f"{part} {band.name}".encode()])))


def _train_background(recipe: Recipe, band: Band, rng: np.random.Generator) -> Arrays:
    return train_background(_corpus, band, rng, recipe.n_components)


def _train_network(recipe: Recipe) -> Arrays:
    from ggmm_stream.training.distillation.loop import distil  # only this needs PyTorch

    assert recipe.teacher
    start = ModelFiles().read("network")["layers"] if recipe.refine else None
    return distil(_corpus, recipe.teacher, recipe.output, n_examples=recipe.n_examples, seed=recipe.seed, start=start)


def _fit_backend(layers: Arrays, band: Band, rng: np.random.Generator) -> Backend:
    return fit_backend(_corpus, Network(layers), band, rng)


def _calibrate(recipe: Recipe, method: str, band: Band, rng: np.random.Generator) -> Arrays:
    """Return what a method's file holds for one band: what its extractors need, and the calibration."""
    stored, embedder = {}, None
    if method == "paper":
        frames = AugmentedCorpus(_corpus, band, rng).frames(EVERYONE_FRAMES, lambda each: paper_features(each, band))
        stored = unpack(pack({"everyone": fit_speaker(frames)}))
    if method == "second-opinion":
        assert recipe.embedding_model
        embedder = Embedder(recipe.embedding_model)
        voices = _corpus.voices[:: -(-len(_corpus.voices) // CENTRE_VOICES)]
        centre = np.mean([embedder(voice.excerpt(2, 0.5), band) for voice in voices], axis=0)
        stored = {"signature": embedder.signature, "centre": centre}
    log.info("%s: calibrating %s on %d held-out speakers", band.name, method, len(_people))
    background = Background(ModelFiles(recipe.output))
    fusion = background.fusion(method, band, stored, embedder)
    simulator = TrialSimulator(_people, Augmenter(_corpus, rng), background.vad, fusion)
    count = math.ceil(SCENES[method] * min(len(_corpus.held_out) / ENOUGH_HELD_OUT, 1))
    sound, broken = list(simulator.scenes(count)), list(simulator.broken_scenes(count // 2 + 10))
    return stored | {"calibration": fit_calibration(sound, broken, rng)}
