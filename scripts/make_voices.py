"""Synthesise the speech that the demo and the tests use. See ggmm_stream/demo/README.md for the credits.

    pip install av huggingface_hub piper-tts soxr
    python scripts/make_voices.py

Piper draws its own random numbers, so each run gives slightly different audio.
"""

import json
from pathlib import Path

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "ggmm_stream/demo"
TESTS = ROOT / "tests/voices"
RATE = 16_000
BIT_RATE = 32_000
BETWEEN_SENTENCES_S = 0.15
BETWEEN_TURNS_S = 1.5

MODELS = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
ENROLMENT = {
    "ljspeech": """Every morning I walk along the river before the shops have opened. The baker usually waves from
        behind his window, and a few geese follow me as far as the bridge. In winter the path is frozen and I
        choose the longer way through the orchard. It gives me just enough time to plan the day, and to enjoy
        a little fresh air.""",
    "john": """My workshop is a narrow room at the back of the garage. I keep the chisels in a wooden box, and the
        jars of screws on a shelf above the vice. Last year I built a kitchen table, which wobbles only a little.
        This autumn I hope to finish a pair of chairs, if the weather stays dry and the glue behaves.""",
    "cori": """The night train leaves the coast at a quarter past nine. I always book a seat by the window, although
        there is nothing much to see after dark. A steward brings tea and ginger biscuits, and the carriage grows
        quiet. By sunrise we are among the hills, and the first village has usually begun to stir. From the
        station it is only a short climb to my sister's cottage.""",
}
SPEECH = {
    "ljspeech": """Could you tell me whether the parcel has arrived yet? It should be a flat brown box with a yellow
        label on one side. I ordered six metres of blue cotton and a new pair of scissors, and they promised to send
        them on Thursday. If nobody was at home, the driver may have left it with the neighbours across the road.
        I shall knock on their door this evening, once the children have finished their supper and gone upstairs
        to read. With luck I can start cutting the curtains tomorrow, and have them hanging before our guests
        arrive at the end of the month.""",
    "john": """We set off early, while the harbour was still covered in fog. The engine coughed twice and then settled
        down to a steady rhythm. About a mile from the shore, the wind changed and the sky cleared all at once. My
        brother caught four mackerel before lunch, and I caught nothing but an old rope. We came back on the evening
        tide, tired and hungry, and agreed to try again on the first calm weekend in June. Next time I shall
        bring a thicker jacket, a better map and many more sandwiches.""",
    "cori": """The museum has moved its collection of clocks to the second floor. Some of them are more than three
        hundred years old, and nearly all of them still keep good time. A caretaker winds each one by hand on Monday
        mornings, which takes him until lunch. Visitors like to gather there just before noon, when the whole room
        begins to chime. Afterwards there is soup in the courtyard, and a small shop that sells postcards.
        The garden behind it is open until dusk, and in spring the old pear trees are worth the journey by
        themselves. Do ask at the desk if you would like a guide.""",
}
CONVERSATION = (
    ("ljspeech", "Good morning! I have brought the drawings for the new greenhouse, and a flask of coffee as well."),
    ("john", "Wonderful, put them on the big table. I will fetch my glasses, and we can go through the measurements."),
    ("cori", "Excuse me, I am looking for the post office. Somebody told me that it was at the end of this street."),
    ("ljspeech", "It is just round the corner, on the left, next to the chemist."),
)


def load(model: str) -> PiperVoice:
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in ("", ".json")))


def pause(seconds: float) -> np.ndarray:
    return np.zeros(round(seconds * RATE), np.float32)


def say(voice: PiperVoice, text: str) -> np.ndarray:
    pieces = []
    for sentence in voice.synthesize(" ".join(text.split())):
        pieces += [
            soxr.resample(sentence.audio_float_array / 2, sentence.sample_rate, RATE),
            pause(BETWEEN_SENTENCES_S),
        ]
    return np.concatenate(pieces[:-1])


def save(path: Path, samples: np.ndarray) -> None:
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(path, "w") as file:
        stream = file.add_stream("libopus", rate=RATE, layout="mono", bit_rate=BIT_RATE)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    print(f"{path.relative_to(ROOT)}: {len(samples) / RATE:.1f} s")


def save_conversation(voices: dict[str, PiperVoice]) -> None:
    samples, turns = pause(0), []
    for name, text in CONVERSATION:
        start = len(samples)
        samples = np.concatenate([samples, say(voices[name], text)])
        turns.append({"voice": name, "start_s": round(start / RATE, 2), "end_s": round(len(samples) / RATE, 2)})
        samples = np.concatenate([samples, pause(BETWEEN_TURNS_S)])
    save(DEMO / "conversation.opus", samples)
    (DEMO / "conversation.json").write_text(json.dumps(turns, indent=2) + "\n")


def main() -> None:
    voices = {name: load(model) for name, model in MODELS.items()}
    for name, voice in voices.items():
        save((TESTS if name == "cori" else DEMO) / f"{name}-enrolment.opus", say(voice, ENROLMENT[name]))
        save(TESTS / f"{name}-speech.opus", say(voice, SPEECH[name]))
    save_conversation(voices)


if __name__ == "__main__":
    main()
