"""The two ONNX networks of diarization: pyannote's segmentation model, and a speaker embedding model."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import How2Error, first_sentence
from how2.common.hub import fetch_model, find_onnx_model
from how2.common.neural import onnx_session
from how2.records import SAMPLE_RATE

if TYPE_CHECKING:
    import onnxruntime

Floats = NDArray[np.float32]

CAMPPLUS = "csukuangfj/speaker-embedding-models"
_CAMPPLUS_FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
_CAMPPLUS_REVISION = "0743f301363dec56491a490f6d6cbc9d67f9a3bf"
_PYANNOTE = "onnx-community/pyannote-segmentation-3.0"
_PYANNOTE_FILE = "onnx/model.onnx"
_PYANNOTE_REVISION = "733a93b6473d019a773298e08cefa686894b1854"

# The embedding model reads this many Kaldi filter banks, and all times are counted in their frames.
MEL_BANDS = 80
FRAMES_PER_SECOND = 100
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND
# Shorter speech is repeated up to this length, as the embedding model's convolutions need some context.
_MIN_EMBEDDED_FRAMES = 50

# The hop and the receptive field of the segmentation model's output frames, in samples.
_PYANNOTE_HOP, _PYANNOTE_FIELD = 270, 991
# Its powerset classes: which of a window's three local speakers are active in each.
_POWERSET = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], bool)


class SegmentationNetwork:
    """pyannote's segmentation model, on one thread."""

    def __init__(self) -> None:
        self._segmentation = _session(find_segmentation_model())

    def activity(self, samples: Floats) -> NDArray[np.bool_]:
        """Return which local speakers are active in up to 10 s of samples, as 10 ms frames x 3."""
        padded = np.pad(samples, (0, max(SAMPLE_RATE - len(samples), 0)))
        classes = _run(self._segmentation, padded[np.newaxis]).argmax(axis=1)
        centres = (np.arange(len(samples) // FRAME_SAMPLES) + 0.5) * FRAME_SAMPLES
        nearest = np.rint((centres - _PYANNOTE_FIELD / 2) / _PYANNOTE_HOP).astype(int)
        return _POWERSET[classes[nearest.clip(0, len(classes) - 1)]]


class SpeakerNetworks(SegmentationNetwork):
    """Both networks, each on one thread."""

    def __init__(self, embedding_model: str) -> None:
        """Load them. `embedding_model` is an ONNX file, a folder that holds one, or a name on the hub."""
        self.embedding_file = find_embedding_model(embedding_model)
        self._embedding = _session(self.embedding_file)
        super().__init__()
        try:
            self.embed(np.eye(MEL_BANDS, dtype=np.float32))
        # ONNX Runtime's errors have no common base class.
        except Exception as error:
            raise How2Error(
                f"{embedding_model} is no speaker model that how2 can use. It must take batch x frames x "
                f"{MEL_BANDS} filter banks and give a vector, as those of 3D-Speaker and WeSpeaker do."
            ) from error

    def embed(self, filter_banks: Floats) -> Floats:
        """Return the embedding of one speaker's frames x 80 filter banks, with zero mean and unit length."""
        frames = np.resize(filter_banks, (max(len(filter_banks), _MIN_EMBEDDED_FRAMES), MEL_BANDS))
        embedding = _run(self._embedding, frames - frames.mean(axis=0))
        if embedding.ndim != 1:
            raise ValueError("The model gives more than one vector.")
        # Some exports of CAM++ end in a ReLU, which changes their cosines. With it, all have one scale.
        embedding = np.maximum(embedding, 0)
        embedding -= embedding.mean()
        return embedding / max(np.linalg.norm(embedding), np.finfo(np.float32).tiny)


def find_segmentation_model() -> Path:
    """Return the segmentation model's file, which is downloaded if need be."""
    return fetch_model(_PYANNOTE, [_PYANNOTE_FILE], _PYANNOTE_REVISION) / _PYANNOTE_FILE


def find_embedding_model(name: str) -> Path:
    """Return the file of a model given as a path, as `owner/model` or as `owner/model/file.onnx`."""
    if name == CAMPPLUS:
        return fetch_model(name, [_CAMPPLUS_FILE], _CAMPPLUS_REVISION) / _CAMPPLUS_FILE
    return find_onnx_model(name, "speaker model")


def _session(path: Path) -> "onnxruntime.InferenceSession":
    try:
        # Only fatal errors are printed, as the others are raised. Every input has another length, and a
        # memory plan would be kept for each.
        return onnx_session(path, log_severity_level=4, enable_mem_pattern=False)
    except Exception as error:
        raise How2Error(f"{path} cannot be read as an ONNX model: {first_sentence(error)}") from error


def _run(session: "onnxruntime.InferenceSession", values: Floats) -> Floats:
    """Return a network's last output for a batch of one."""
    return session.run(None, {session.get_inputs()[0].name: values[np.newaxis]})[-1][0]
