"""A site's own calibration, as the gallery keeps it."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.gallery import Gallery, Speaker

REDO = "run `ggmm-stream calibrate` again"


def fingerprint(tag: str, speakers: Iterable[Speaker]) -> str:
    """Return a digest of all that a calibration was measured with."""
    return hashlib.sha256(" ".join([tag, *sorted(speaker.revision for speaker in speakers)]).encode()).hexdigest()


@dataclass(frozen=True)
class SiteCalibration:
    shift: float  # added to the default threshold
    fingerprint: str

    def save(self, gallery: Gallery, site: str) -> None:
        gallery.write_calibration(site, json.dumps(asdict(self)).encode())

    @staticmethod
    def effect(gallery: Gallery, site: str, current: str) -> tuple[float, str]:
        """Return the shift that applies now, and what the user should know of it."""
        try:
            data = gallery.read_calibration(site)
            stored = json.loads(data) if data is not None else {"shift": 0.0, "fingerprint": current}
        except (GgmmError, ValueError):
            stored = None
        match stored:
            case {"shift": float(shift), "fingerprint": measured_with} if math.isfinite(shift):
                if measured_with == current:
                    return shift, ""
                stale = f"the speakers or the model changed since {site!r} was calibrated"
                return max(shift, 0), f"{stale}, so the stricter of its threshold and the default applies; {REDO}"
        return 0.0, f"the calibration of {site!r} is damaged, so the default threshold applies; {REDO}"
