"""Compares voices, to keep two people out of one name and to find one person under two."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ggmm_stream.features.mfcc import TELEPHONE, WIDE
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.scoring.model import Model
from ggmm_stream.scoring.normalisation import usual_similarity
from ggmm_stream.scoring.speaker_models import ScoreTable, SpeakerModels
from ggmm_stream.scoring.speech import Speech

Parts = Sequence[SegmentFeatures]

LEAST_WINDOW_S = 0.8  # of speech; less says too little of the voice
HALF_SURE_S = 1.5
# Two groups of one recording's windows are two voices if they are under half as alike as each is within itself. On the
# training speakers that finds 96 in 100 pairs of people, and splits 3 in 100 recordings, most of them truly mixed.
TWO_VOICES = 0.5
# Another day or device changes a voice as much as that. So recordings are of two people only if the one scores under
# what this share of strangers would reach against the other.
OTHER_VOICE_RATE = 0.15
LOOKALIKE_RATE = 0.02
MOST_COMPARED = 60  # windows


def foreign_windows(model: Model, parts: Parts) -> set[SegmentFeatures]:
    """Return the windows of one recording that are not in its main voice."""
    kept = [part for part in parts if part.segment.active_s >= LEAST_WINDOW_S]
    similarities, places, foreign = _similarities(model, kept), np.arange(len(kept)), set()
    while len(places) > 2:
        ratio, is_minor = _best_split(similarities[np.ix_(places, places)], [kept[place] for place in places])
        if ratio >= TWO_VOICES:
            break
        foreign |= {kept[place] for place in places[is_minor]}
        places = places[~is_minor]
    return foreign


def bordering(parts: Parts, foreign: set[SegmentFeatures]) -> set[SegmentFeatures]:
    """Return the windows beside another voice. Voices do not change on the grid, so those may hold both."""
    return {part for pair in pairwise(parts) if not foreign.isdisjoint(pair) for part in pair} - foreign


def foreign_recordings(model: Model, recordings: Sequence[Parts]) -> set[SegmentFeatures]:
    """Return the windows of several recordings that are not in their main voice."""
    kept, foreign = [part for parts in recordings for part in parts if part.segment.active_s >= LEAST_WINDOW_S], set()
    while len(recordings) > 1 and len(kept) > 3:
        sample = kept[:: -(-len(kept) // MOST_COMPARED)]
        is_minor = _best_split(_similarities(model, sample), sample, least=2)[1]
        minor, major = (Speech(np.array(sample)[chosen]) for chosen in (is_minor, ~is_minor))
        if may_be_one_voice(model, major.parts, minor):
            break
        fusion = model.fusions[WIDE if major.band is minor.band is WIDE else TELEPHONE]
        nearer = (p for p in kept if fusion.similarity(Speech([p]), minor) > fusion.similarity(Speech([p]), major))
        foreign |= {*minor.parts, *nearer}
        kept = [part for part in kept if part not in foreign]
    return foreign


def claim_against(model: Model, enrolled: Parts, speech: Speech) -> ScoreTable | None:
    """Score speech as a claim to be whoever spoke `enrolled`. Return None if either is too short to say."""
    voice = model.enrol(enrolled)
    return SpeakerModels(model, {"them": voice}).score(speech, "them") if voice and speech.parts else None


def may_be_one_voice(model: Model, enrolled: Parts, speech: Speech) -> bool:
    table = claim_against(model, enrolled, speech)
    return not table or table.score >= table.norm.threshold(1, OTHER_VOICE_RATE)


def lookalike(speakers: SpeakerModels, speech: Speech, but: str = "") -> str | None:
    """Return the speaker as whom this speech would pass, if there is one."""
    if not (speech.parts and set(speakers.names) - {but} and speakers.model.is_calibrated):
        return None
    nearest = next(
        name for place in np.argsort(-speakers.score(speech).scores) if (name := speakers.names[place]) != but
    )
    table = SpeakerModels(speakers.model, {nearest: speakers.voices[nearest]}).score(speech)
    return nearest if table.score > table.norm.threshold(len(speakers.names), LOOKALIKE_RATE) else None


def _similarities(model: Model, parts: Parts) -> np.ndarray:
    """Return how alike each two windows are, against what their lengths lead one to expect."""
    windows, matrix = [Speech([part]) for part in parts], np.zeros((len(parts), len(parts)))
    fusion = model.fusions[WIDE if all(window.band is WIDE for window in windows) else TELEPHONE]
    for i, j in zip(*np.triu_indices(len(parts), 1), strict=True):
        usual = usual_similarity(windows[i].seconds, windows[j].seconds, HALF_SURE_S)
        matrix[i, j] = matrix[j, i] = fusion.similarity(windows[i], windows[j]) / usual
    return matrix


def _best_split(similarities: np.ndarray, parts: Parts, least: int = 1) -> tuple[float, np.ndarray]:
    """Try each cut along the first principal axis, and choose the one whose two groups are least alike.

    Return their similarity as a share of that within the groups, and which windows are in the one with less speech.
    """
    centred = similarities + np.diag(similarities.max(axis=1))
    centred -= centred.mean(axis=0) + centred.mean(axis=1)[:, None] - centred.mean()
    ranks = np.linalg.eigh(centred)[1][:, -1].argsort().argsort()

    def ratio(group: np.ndarray) -> float:
        same = group[:, None] == group
        return float(similarities[~same].mean() / max(similarities[same].sum() / (same.sum() - len(group)), 1e-3))

    group = min((ranks < size for size in range(least, len(parts) - least + 1)), key=ratio)
    seconds = np.array([part.segment.active_s for part in parts])
    return ratio(group), group if seconds[group].sum() < seconds[~group].sum() else ~group
