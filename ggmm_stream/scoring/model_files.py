"""A model's folder, as `train-background` writes it. Each file knows what it was built on."""

import zlib
from importlib import import_module, resources
from pathlib import Path
from typing import Any

from ggmm_stream.errors import GgmmError
from ggmm_stream.packing import pack, unpack

SHIPPED = Path(str(resources.files("ggmm_stream.models")))
SCORE_SHAPING_MODULES = (
    *("features.mel", "features.activity", "features.bandwidth", "features.mfcc", "features.segment"),
    *("features.segmenter", "features.endpointer", "features.ubm", "features.vad"),
    *("scoring.speech", "scoring.fusion", "scoring.normalisation", "extractors.channel"),
    *("extractors.supervector", "extractors.network", "extractors.paper", "extractors.second_opinion"),
)


class ModelFiles:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or SHIPPED
        self._data: dict[str, bytes] = {}  # of the parts read so far

    def path(self, part: str) -> Path:
        return self.folder / f"{part}.safetensors"

    def read(self, part: str) -> dict[str, Any]:
        try:
            self._data[part] = self._data.get(part) or self.path(part).read_bytes()
            return unpack(self._data[part])
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            remedy = "reinstall" if self.folder == SHIPPED else "run train-background again"
            raise GgmmError(f"cannot read the model {self.path(part)} ({cause}); {remedy}") from error

    def write(self, part: str, contents: Any) -> None:
        scratch = self.path(part).with_suffix(".partial")
        scratch.write_bytes(pack(contents))
        scratch.replace(self.path(part))
        self._data.pop(part, None)

    def basis(self, method: str) -> dict[str, int]:
        """Return a checksum of each thing that a method's calibration depends on."""
        parts = ["background"] if method == "paper" else ["background", "network"]
        for part in set(parts) - self._data.keys():
            self.read(part)
        return {part: zlib.crc32(self._data[part]) for part in parts} | _constants()

    def read_calibration(self, part: str) -> dict[str, Any]:
        """Refuse a calibration that was measured with other trained parts, or by code with other constants."""
        stored = self.read(part)
        if changed := [name for name, now in self.basis(part).items() if stored["basis"].get(name, now) != now]:
            remedy = f"run train-background --only {part}"
            raise GgmmError(f"{self.path(part)} was calibrated with another {changed[0]}; {remedy}")
        return stored

    def checksum(self) -> int:
        """Return one checksum of the calibrations read, which hold those of their bases, and of the constants."""
        calibrations = [data for part, data in sorted(self._data.items()) if part not in ("background", "network")]
        return zlib.crc32(b"".join(calibrations) + repr(sorted(_constants().items())).encode())


def _constants() -> dict[str, int]:
    """Gather every constant, so that nobody has to remember to list a new one. Arrays derive from the others."""
    return {
        f"{module}.{name}": zlib.crc32(_spelt(value).encode())
        for module in SCORE_SHAPING_MODULES
        for name, value in vars(import_module(f"ggmm_stream.{module}")).items()
        if name.isupper() and not hasattr(value, "shape")
    }


def _spelt(value: object) -> str:
    return f"{value:.8g}" if isinstance(value, float) else repr(value)  # the last digits differ between machines
