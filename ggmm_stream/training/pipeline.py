"""Builds the parts of a model folder. Each part of each band has its own seed, so any can be rebuilt alone."""

import logging
import math
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ggmm_stream.features.cepstra import BANDS, Band
from ggmm_stream.packing import pack, unpack
from ggmm_stream.scoring.adapted import Adapted
from ggmm_stream.scoring.background import Background, load_model, part_path
from ggmm_stream.scoring.embedder import Embedder
from ggmm_stream.scoring.methods import Method
from ggmm_stream.scoring.paper import Paper, fit_speaker, paper_features
from ggmm_stream.scoring.second_opinion import SecondOpinion
from ggmm_stream.scoring.speech import Heard
from ggmm_stream.training.background import train_background
from ggmm_stream.training.calibration import fit_calibration
from ggmm_stream.training.corpus import Corpus
from ggmm_stream.training.scenes import Stage
from ggmm_stream.training.studio import Studio

log = logging.getLogger(__name__)

# Small and large scenes for each calibration: fewer where a speaker costs more.
SCENES = {"adapted": (192, 4), "paper": (48, 1), "second-opinion": (32, 1)}
FULL_CAST = 400  # held-out speakers; fewer get fewer scenes
CENTRE_VOICES = 200
EVERYONE_FRAMES = 50_000


@dataclass(frozen=True)
class Recipe:
    output: Path
    seed: int
    n_components: int
    embedding_model: Path | None

    def build(self, part: str, corpus: Corpus, band: Band) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, *f"{part} {band.name}".encode()])
        if part == "background":
            built = train_background(corpus, band, rng, self.n_components)
            return {"mixture": built.mixture, "detector": built.detector, "metric": built.metric}
        model = load_model(self.output)
        method, stored = self._method(part, corpus, model.backgrounds[band], rng)
        log.info("%s: calibrating %s on %d held-out speakers", band.name, part, len(corpus.held_out))
        counts = (math.ceil(count * min(len(corpus.held_out) / FULL_CAST, 1)) for count in SCENES[part])
        scenes = list(Stage(corpus, model.backgrounds[band], method, rng).scenes(*counts))
        return stored | {"background": model.checksum, "calibration": fit_calibration(scenes, rng)}

    def _method(
        self, part: str, corpus: Corpus, background: Background, rng: np.random.Generator
    ) -> tuple[Method, dict]:
        """Return the method to calibrate, and what must be stored beside its calibration."""
        if part == "paper":
            studio = Studio(corpus, background.band, rng)
            frames = studio.frames(EVERYONE_FRAMES, lambda window: paper_features(Heard(window, background)))
            everyone = fit_speaker(frames)
            return Paper(everyone), {"everyone": everyone}
        if part == "second-opinion":
            assert self.embedding_model
            embedder = Embedder(self.embedding_model)
            voices = corpus.voices[:: -(-len(corpus.voices) // CENTRE_VOICES)]
            centre = np.mean([embedder(voice.excerpt(2, 0.5)) for voice in voices], axis=0)
            return SecondOpinion(embedder, centre), {"signature": embedder.signature, "centre": centre}
        return Adapted(), {}


def train(folder: Path, recipe: Recipe, parts: Sequence[str]) -> None:
    """Build `parts` in order, with a process for each band."""
    recipe.output.mkdir(parents=True, exist_ok=True)
    log.info("reading %s", folder)
    global _corpus
    _corpus = Corpus.read(folder)
    for part in parts:
        with ProcessPoolExecutor(len(BANDS), multiprocessing.get_context("fork")) as pool:
            builds = {band.name: pool.submit(_build, recipe, part, index) for index, band in enumerate(BANDS)}
            data = pack({name: unpack(build.result()) for name, build in builds.items()})
        path = part_path(recipe.output, part)
        scratch = path.with_suffix(".partial")
        scratch.write_bytes(data)
        scratch.replace(path)
        log.info("wrote %s", path)


_corpus: Corpus  # inherited by the forked workers, which spares sending them gigabytes


def _build(recipe: Recipe, part: str, band_index: int) -> bytes:
    return pack(recipe.build(part, _corpus, BANDS[band_index]))
