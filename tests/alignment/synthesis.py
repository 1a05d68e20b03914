"""Speech that eSpeak NG synthesises. It runs in a process of its own, since eSpeak's state is global."""

import ctypes
import subprocess
import sys

import espeakng_loader
import numpy as np

RATE = 22_050
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


def speak(voice, texts):
    """Return the texts' samples with pauses around them, and the seconds at which each starts and ends."""
    random, pieces, spans = np.random.default_rng(0), [np.zeros(RATE)], []
    for text in texts:
        speech = subprocess.run([sys.executable, __file__, voice], input=text.encode(), capture_output=True)
        samples = np.frombuffer(speech.stdout, np.int16)
        loud, start = np.flatnonzero(abs(samples) > 300), sum(map(len, pieces))
        pieces += [samples[loud[0] : loud[-1]], np.zeros(RATE // 2)]
        spans.append((start / RATE, (start + len(pieces[-2])) / RATE))
    whole = np.concatenate(pieces)
    return (whole + random.normal(0, 20, len(whole))) / 2**15, np.array(spans)


@_CALLBACK
def _write(address, count, events):
    sys.stdout.buffer.write(ctypes.string_at(address, 2 * count) if address else b"")
    return 0


if __name__ == "__main__":
    library, text = ctypes.CDLL(espeakng_loader.get_library_path()), sys.stdin.buffer.read()
    library.espeak_Initialize(2, 0, espeakng_loader.get_data_path().encode(), 0)
    library.espeak_SetSynthCallback(_write)
    library.espeak_SetVoiceByName(sys.argv[1].encode())
    library.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, 1, 0, 1, None, None)
