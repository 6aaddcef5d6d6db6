"""A site's own calibration, as the gallery keeps it: a line of JSON, and then the models of some strangers' voices."""

from dataclasses import dataclass, field

import msgspec

from ggmm_stream.errors import GgmmError
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.packing import pack, unpack
from ggmm_stream.scoring.speaker_models import SpeakerModels
from ggmm_stream.speakers.gallery import Gallery

_REDO = "run `ggmm-stream calibrate` again"


@dataclass(frozen=True)
class SiteCalibration:
    """The first release kept only the shift."""

    shift: float  # added to the default threshold
    model: str = ""  # its tag
    false_accept_rate: float = 0.0
    revisions: frozenset[str] = frozenset()  # of the speakers' speech against which the strangers were tried
    voices: list[Arrays] = field(default_factory=list)

    def save(self, gallery: Gallery, site: str) -> None:
        head = {key: value for key, value in vars(self).items() if key != "voices"}
        voices = pack({str(number): voice for number, voice in enumerate(self.voices)})
        gallery.write_calibration(site, msgspec.json.encode(head) + b"\n" + voices)

    @classmethod
    def load(cls, gallery: Gallery, site: str, model: str) -> "SiteCalibration | None":
        """Voices that another model made are left out."""
        if (data := gallery.read_calibration(site)) is None:
            return None
        head, _, packed = data.partition(b"\n")
        try:
            stored = msgspec.json.decode(head, type=cls)
            stored.voices.extend(unpack(packed).values() if stored.model == model else [])
        except (msgspec.DecodeError, ValueError) as error:
            raise GgmmError(f"the calibration of {site!r} is damaged; {_REDO}, or with --reset") from error
        return stored


@dataclass(frozen=True, eq=False)
class Site:
    """All that the speech of one input is judged against."""

    speakers: SpeakerModels
    shift: float = 0.0
    measured: frozenset[str] = frozenset()  # the speakers for whom a lower threshold was shown to be safe
    fault: str = ""  # why nobody can be named here
    notice: str = ""  # what else the user should know

    @classmethod
    def of(
        cls, name: str, speakers: SpeakerModels, revisions: dict[str, str], rate: float, stored: SiteCalibration | None
    ) -> "Site":
        """A raised threshold always stays. A lowered one holds for the revisions of speech that were measured."""
        is_current = stored and (stored.model, stored.false_accept_rate) == (speakers.model.tag, rate)
        if not (is_current or speakers.model.is_calibrated):
            return cls(speakers, fault="this embedding model is not calibrated; run `ggmm-stream calibrate`")
        if not stored:
            return cls(speakers)
        speakers = speakers.beside(stored.voices)
        if is_current:
            return cls(speakers, stored.shift, frozenset(n for n in revisions if revisions[n] in stored.revisions))
        stale = f"the model or false_accept_rate changed since {name!r} was calibrated"
        return cls(
            speakers, max(stored.shift, 0), notice=f"{stale}, so the threshold is the default or higher; {_REDO}"
        )

    def shift_for(self, name: str, site_fit: float) -> float:
        """A lower threshold holds only for speech that sounds as if it came from where the strangers were recorded."""
        return self.shift if self.shift >= 0 else self.shift * site_fit * (name in self.measured)
