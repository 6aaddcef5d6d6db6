"""The background model, the method and its calibration that a Config asks for."""

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.config import Config
from ggmm_stream.features.cepstra import BANDS, TELEPHONE, WIDE, Band
from ggmm_stream.features.front_end import windows_of
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.recognition.adapted import Adapted
from ggmm_stream.recognition.background import load_model
from ggmm_stream.recognition.calibration import Calibration
from ggmm_stream.recognition.evidence import Evidence
from ggmm_stream.recognition.methods import Method
from ggmm_stream.recognition.panel import Entry, Panel, entry_for
from ggmm_stream.recognition.paper import Paper
from ggmm_stream.recognition.speech import Heard, speech_in

MIN_MODEL_S = 2.5  # of speech in a band; less makes a model that strangers match by chance


class Engine:
    def __init__(self, config: Config) -> None:
        self.model = load_model(config.model)
        stored, checksum = self.model.part(config.method)
        self.tag = f"{config.method}-{self.model.checksum:08x}{checksum:08x}"
        self.methods: dict[Band, Method] = {
            band: Paper(Mixture(**stored[band.name]["everyone"])) if config.method == "paper" else Adapted()
            for band in BANDS
        }
        self._calibrations = {band: Calibration.load(stored[band.name]["calibration"]) for band in BANDS}

    def calibration(self, evidence: Evidence) -> Calibration:
        return self._calibrations[evidence.band]

    def enrol(self, recordings: list[np.ndarray]) -> dict[str, Entry]:
        """Return a speaker's entry for each band, by its name. Telephone recordings give none for the wide band."""
        speech = speech_in(recordings, self.model)
        heard = {
            WIDE: Evidence([part for part in speech if part.background.band is WIDE]),
            TELEPHONE: Evidence(speech).against(self.model.backgrounds[TELEPHONE]),
        }
        return {b.name: entry_for(e, self.methods[b]) for b, e in heard.items() if e.seconds >= MIN_MODEL_S}

    def warm_up(self) -> None:
        """Compile or load every kernel that a decision needs, so that the first real window is not late."""
        rng = np.random.default_rng(0)
        bursts = rng.normal(0, 0.1, 2 * RATE) * (np.arange(2 * RATE) % RATE < RATE // 2) + rng.normal(0, 1e-3, 2 * RATE)
        evidence = Evidence([Heard(windows_of(bursts)[0], self.model.backgrounds[WIDE])])
        Panel({"": entry_for(evidence, self.methods[WIDE])}, self.methods[WIDE]).trial(evidence)
