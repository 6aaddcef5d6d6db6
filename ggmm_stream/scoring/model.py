"""All that is trained: the VAD, the extractors of each method, and the normalisation of their scores."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.config import Config
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.extractors.channel import ChannelExtractor
from ggmm_stream.extractors.network import Backend, Network, NetworkExtractor
from ggmm_stream.extractors.paper import PaperExtractor
from ggmm_stream.extractors.second_opinion import Embedder, SecondOpinion
from ggmm_stream.extractors.supervector import Metric, Rows, SupervectorExtractor
from ggmm_stream.features.mfcc import BANDS, TELEPHONE, WIDE, Band
from ggmm_stream.features.segmenter import segments_of
from ggmm_stream.features.ubm import SegmentFeatures, Ubm
from ggmm_stream.features.vad import Classifier, Vad
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.scoring.fusion import FusedScorer, Fusion
from ggmm_stream.scoring.model_files import ModelFiles
from ggmm_stream.scoring.normalisation import Calibration
from ggmm_stream.scoring.speech import Speech

MIN_MODEL_S = 2.5  # of speech in a band; less makes a model that strangers match by chance


class Background:
    """The trained parts, on which every method builds."""

    def __init__(self, files: ModelFiles) -> None:
        self._files, stored = files, files.read("background")
        self.vad = Vad(
            {band: Ubm(band, Mixture(**stored[band.name]["ubm"])) for band in BANDS},
            {band: Classifier(**stored[band.name]["vad"]) for band in BANDS},
        )
        self.supervectors = {band: SupervectorExtractor(band, _metric(**stored[band.name]["metric"])) for band in BANDS}
        self._channels = {band: ChannelExtractor(band, **stored[band.name]["channel"]) for band in BANDS}

    @cached_property
    def networks(self) -> dict[Band, NetworkExtractor]:
        stored = self._files.read("network")
        network = Network(stored["layers"])
        return {band: NetworkExtractor(band, network, Backend.of(stored[band.name])) for band in BANDS}

    def fusion(self, method: str, band: Band, stored: Arrays, embedder: Embedder | None = None) -> Fusion:
        """Return a method's extractors. `stored` is what that method's own file holds for the band."""
        supervector, channel = self.supervectors[band], self._channels[band]
        if method == "paper":
            return Fusion(band, [PaperExtractor(band, Mixture(**stored["everyone"]))], [supervector], channel)
        network = self.networks[band]
        second_opinion = [SecondOpinion(band, embedder, stored["centre"])] if embedder else []
        return Fusion(band, [supervector, network, *second_opinion], [supervector, network], channel)


class Model:
    """One method, ready to score."""

    def __init__(self, folder: Path | None, method: str, embedding_model: Path | None) -> None:
        files = ModelFiles(folder)
        background, embedder = Background(files), Embedder(embedding_model) if embedding_model else None
        usual = files.read_calibration(method)
        full = files.read_calibration("second-opinion") if embedder else usual
        # With an embedding model of unknown kind, only a site's own calibration lets anyone be named.
        self.is_calibrated = not embedder or embedder.has(full[WIDE.name]["signature"])
        self.tag = f"{'embedding' if embedder else method}-{files.checksum():08x}"  # of all that a cache is built on
        if embedder and not self.is_calibrated:
            self.tag += embedder.digest()
            for band in BANDS:
                full[band.name]["centre"] = np.zeros_like(embedder.signature)
        self.vad, self.supervectors = background.vad, background.supervectors
        self.fusions = {band: background.fusion(method, band, full[band.name], embedder) for band in BANDS}
        self.has_costly_extractor = any(each.is_costly for each in self.fusions[WIDE].extractors)
        self._usual = {band: Calibration.of(**usual[band.name]["calibration"]) for band in BANDS}
        self._full = {band: Calibration.of(**full[band.name]["calibration"]) for band in BANDS}

    def calibration(self, band: Band, speech: Speech) -> Calibration:
        """Return the one that was measured for the extractors that hear this speech."""
        return (self._full if speech.in_full else self._usual)[band]

    def is_one_voice(self, a: Speech, b: Speech) -> bool:
        """Say whether two stretches of speech, one just after the other, may be the same person's."""
        band = a.band if a.band is b.band else TELEPHONE
        return self.fusions[band].similarity(a, b) >= self._usual[band].least_similarity(a.seconds, b.seconds)

    def enrol(self, parts: Sequence[SegmentFeatures]) -> Arrays:
        """Return a speaker's model in each band, by the band's name. Telephone recordings give none for the wide."""
        heard = {WIDE: Speech(part for part in parts if part.segment.band is WIDE), TELEPHONE: Speech(parts)}
        return {b.name: self.fusions[b].enrol(speech) for b, speech in heard.items() if speech.seconds >= MIN_MODEL_S}

    def warm_up(self) -> None:
        """Compile or load every kernel that a decision needs, so that the first real one is not late."""
        noise = np.random.default_rng(0).normal(0, 1e-3, 2 * RATE)
        noise[: RATE // 2] *= 100
        speech, fusion = Speech([SegmentFeatures(segments_of(noise)[0], self.vad.ubms)] * 2), self.fusions[WIDE]
        FusedScorer(fusion, [fusion.enrol(speech)]).trial(speech)


def load_model(config: Config) -> Model:
    return _loaded(config.model, config.method, config.embedding_model)


@cache
def _loaded(folder: Path | None, method: str, embedding_model: Path | None) -> Model:
    model = Model(folder, method, embedding_model)
    model.warm_up()
    return model


def _metric(directions: Arrays, **arrays: np.ndarray) -> Metric:
    return Metric(directions=Rows(**directions), **arrays)
