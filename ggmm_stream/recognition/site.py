"""A site's own calibration, as the gallery keeps it."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.gallery import Gallery, Speaker

_REDO = "run `ggmm-stream calibrate` again"


def fingerprint(tag: str, speakers: Iterable[Speaker]) -> str:
    """Return a digest of all that a calibration is measured with."""
    return hashlib.sha256(" ".join([tag, *sorted(speaker.revision for speaker in speakers)]).encode()).hexdigest()


def save_shift(gallery: Gallery, site: str, shift: float, measured_with: str) -> None:
    gallery.write_calibration(site, json.dumps({"shift": shift, "fingerprint": measured_with}).encode())


@dataclass(frozen=True)
class SiteCalibration:
    shift: float = 0.0  # added to the default threshold
    is_current: bool = False
    notice: str = ""  # what the user should know

    @classmethod
    def load(cls, gallery: Gallery, site: str, current: str) -> "SiteCalibration":
        try:
            if (data := gallery.read_calibration(site)) is None:
                return cls()
            stored = json.loads(data)
        except (GgmmError, ValueError):
            stored = None
        match stored:
            case {"shift": float(shift), "fingerprint": measured_with} if math.isfinite(shift):
                if measured_with == current:
                    return cls(shift, is_current=True)
                stale = f"the speakers or the model changed since {site!r} was calibrated"
                return cls(max(shift, 0), notice=f"{stale}, so the threshold is the default or higher; {_REDO}")
        return cls(notice=f"the calibration of {site!r} is damaged, so the default threshold applies; {_REDO}")
