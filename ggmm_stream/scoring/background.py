"""The background model: what all voices have in common, in each band."""

import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import Any

from ggmm_stream.errors import GgmmError
from ggmm_stream.features.cepstra import BANDS, Band
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.statistics import Aligner
from ggmm_stream.packing import unpack
from ggmm_stream.scoring.network import Network
from ggmm_stream.scoring.voiceprint import Metric, Rows

SOFTNESS = 1.5  # neighbouring features are not independent, so plain responsibilities are too sure
REACH = 6.0  # nats below a frame's best component; those further off would get under 2% of its share


def aligner_for(mixture: Mixture, band: Band) -> Aligner:
    """Frames are shared out by the coarse spectrum, which says what is spoken; the fine one says more of who speaks."""
    return Aligner(mixture, 2 * band.n_coarse, SOFTNESS, REACH)


@dataclass(frozen=True, eq=False)
class Background:
    band: Band
    mixture: Mixture
    detector: Network  # positive for speech
    metric: Metric

    @cached_property
    def align(self) -> Aligner:
        return aligner_for(self.mixture, self.band)


@dataclass(frozen=True, eq=False)
class Model:
    """A folder that `train-background` wrote."""

    folder: Path
    backgrounds: dict[Band, Background]
    checksum: int  # tags everything that is built on it

    def part(self, name: str) -> tuple[Any, int]:
        """Return another file of the folder, and its checksum."""
        stored, checksum = _read(self.folder, name)
        if any(stored[band.name]["background"] != self.checksum for band in BANDS):
            remedy = f"run train-background --only {name}"
            raise GgmmError(f"{part_path(self.folder, name)} was calibrated on another background; {remedy}")
        return stored, checksum


@cache
def load_model(folder: Path | None = None) -> Model:
    folder = folder or Path(str(resources.files("ggmm_stream.models")))
    stored, checksum = _read(folder, "background")
    return Model(folder, {band: _background(band, **stored[band.name]) for band in BANDS}, checksum)


def part_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.msgpack"


def _read(folder: Path, name: str) -> tuple[Any, int]:
    path = part_path(folder, name)
    try:
        data = path.read_bytes()
        return unpack(data), zlib.crc32(data)
    except (OSError, ValueError) as error:
        raise GgmmError(f"cannot read the model {path} ({error}); reinstall, or run train-background again") from error


def _background(band: Band, mixture: Any, detector: Any, metric: Any) -> Background:
    metric["directions"] = Rows(**metric["directions"])
    return Background(band, Mixture(**mixture), Network(**detector), Metric(**metric))
