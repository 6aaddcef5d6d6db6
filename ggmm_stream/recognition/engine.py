"""The background model, the method and the calibrations that a Config asks for."""

from typing import Any

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.config import Config
from ggmm_stream.features.cepstra import BANDS, TELEPHONE, WIDE, Band
from ggmm_stream.features.front_end import windows_of
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.packing import pack
from ggmm_stream.scoring.adapted import Adapted
from ggmm_stream.scoring.background import load_model
from ggmm_stream.scoring.calibration import Calibration
from ggmm_stream.scoring.embedder import Embedder
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.methods import Method
from ggmm_stream.scoring.panel import Entry, Panel, entry_for
from ggmm_stream.scoring.paper import Paper
from ggmm_stream.scoring.second_opinion import SecondOpinion
from ggmm_stream.scoring.speech import Heard, speech_in
from ggmm_stream.speakers.gallery import Gallery, Speaker

MIN_MODEL_S = 2.5  # of speech in a band; less makes a model that strangers match by chance


class Engine:
    def __init__(self, config: Config) -> None:
        self.model = load_model(config.model)
        stored, checksum = self.model.part(config.method)
        self.tag = f"{config.method}-{checksum:08x}"  # of all that speakers' models are built on
        self._calibrations = _calibrations(stored)
        self.methods: dict[Band, Method] = {
            band: Paper(Mixture(**stored[band.name]["everyone"])) if config.method == "paper" else Adapted()
            for band in BANDS
        }
        self.second_opinion = None
        self.calibrated = True  # or else only a site's own calibration lets it name anyone
        if config.embedding_model:
            embedder = Embedder(config.embedding_model)
            stored, checksum = self.model.part("second-opinion")
            self.calibrated = embedder.has(stored[WIDE.name]["signature"])
            self.tag = f"embedding-{checksum:08x}{'' if self.calibrated else embedder.digest()}"
            self._fused_calibrations = _calibrations(stored)
            centre = stored[WIDE.name]["centre"] if self.calibrated else np.zeros_like(embedder.signature)
            self.second_opinion = SecondOpinion(embedder, centre)
            self.methods = dict.fromkeys(BANDS, self.second_opinion)

    def is_fused(self, evidence: Evidence) -> bool:
        return self.second_opinion is not None and self.second_opinion.was_asked(evidence)

    def calibration(self, evidence: Evidence) -> Calibration:
        return (self._fused_calibrations if self.is_fused(evidence) else self._calibrations)[evidence.band]

    def enrol(self, recordings: list[np.ndarray]) -> dict[str, Entry]:
        """Return a speaker's entry for each band, by its name. Telephone recordings give none for the wide band."""
        speech = speech_in(recordings, self.model)
        heard = {
            WIDE: Evidence([part for part in speech if part.background.band is WIDE]),
            TELEPHONE: Evidence(speech).against(self.model.backgrounds[TELEPHONE]),
        }
        return {b.name: entry_for(e, self.methods[b]) for b, e in heard.items() if e.seconds >= MIN_MODEL_S}

    def build_cache(self, gallery: Gallery, speaker: Speaker) -> bytes:
        """Enrol a stored speaker, keep the packed entries in the gallery, and return them."""
        data = pack(self.enrol(gallery.recordings(speaker)))
        gallery.write_cache(speaker, self.tag, data)
        return data

    def warm_up(self) -> None:
        """Compile or load every kernel that a decision needs, so that the first real window is not late."""
        noise = np.random.default_rng(0).normal(0, 1e-3, 2 * RATE)
        noise[: RATE // 2] *= 100
        evidence = Evidence([Heard(windows_of(noise)[0], self.model.backgrounds[WIDE])] * 2)
        trial = Panel([entry_for(evidence, self.methods[WIDE])], self.methods[WIDE]).trial(evidence)
        self.calibration(evidence).scores(trial)


def _calibrations(stored: Any) -> dict[Band, Calibration]:
    return {band: Calibration(**stored[band.name]["calibration"]) for band in BANDS}
