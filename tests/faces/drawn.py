"""Films of drawn faces whose mouths follow the sample's speech, and a detector that knows where they are."""

from fractions import Fraction
from functools import cache
from typing import NamedTuple

import av
import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from how2.processing.faces.detector import Detection
from how2.processing.faces.poses import MEAN_FACE, Pose
from how2.processing.media.audio import stream_audio
from tests.videos import SAMPLE

WIDTH, HEIGHT, RATE = 320, 192, 16_000
# Where the mouths are, and a face's box from its mouth.
LEFT, RIGHT, BOX = 80 + 140j, 240 + 140j, np.array([-56, -110, 112, 156])
# The model finds a face under each red square of this side that fills a cell of its grid.
CELL = 32


@cache
def speech():
    return np.concatenate(list(stream_audio(SAMPLE / "boil-an-egg.mp4")))


@cache
def _loudness():
    frames = speech()[: len(speech()) // 160 * 160].reshape(-1, 160).astype(float)
    level = gaussian_filter1d(np.sqrt(frames.std(axis=1)), 2)
    return level / level.max()


def opening(time):
    """How far the speaker's mouth is open at a time of the speech, from 0 to 1."""
    return np.interp(time, (np.arange(len(_loudness())) + 0.5) / 100, _loudness())


def mumbling(time):
    """A mouth that says something else."""
    return opening(time * 1.3 + 11)


class Face(NamedTuple):
    mouth: complex
    opening: float
    person: int = 0
    scale: complex = 1
    # From rounded at -1 to spread at 1.
    width: float = 0


@cache
def _skin(person):
    noise = gaussian_filter(np.random.default_rng(person).normal(size=(200, 200)), 4)
    skin = (150 + 25 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    for x in (73, 127):
        cv2.circle(skin, (x, 66), 5, 40, -1, cv2.LINE_AA)
    return skin


def draw(faces):
    """An RGB picture. A face's skin is its person's own, and its mouth is at (100, 130) of it."""
    picture = np.full((HEIGHT, WIDTH), 90, np.uint8)
    for face in faces:
        skin = _skin(face.person).copy()
        for colour, lip in ((100, 4), (20, 0)):
            centre, axes = (
                (1600, round(16 * (130 + 5 * face.opening))),
                (round(352 + 80 * face.width), round(16 * (8 * face.opening + lip))),
            )
            cv2.ellipse(skin, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA, shift=4)
        scale = complex(face.scale)
        corner = face.mouth - scale * (65 + 100j)
        matrix = np.array([[scale.real, -scale.imag, corner.real], [scale.imag, scale.real, corner.imag]])
        cv2.warpAffine(
            skin[30:185, 35:165], matrix, (WIDTH, HEIGHT), picture, borderMode=cv2.BORDER_TRANSPARENT
        )
    rgb = np.dstack([picture] * 3)
    for face in faces:
        if face.mouth in (LEFT, RIGHT):
            rgb[:CELL, int(face.mouth.real) - CELL // 2 :][:, :CELL] = 255, 0, 0
    return rgb


def detections(faces, jitter=0):
    return [
        Detection(
            Pose.of_landmarks(face.scale * MEAN_FACE + face.mouth + jitter),
            BOX * abs(face.scale) + [face.mouth.real, face.mouth.imag, 0, 0],
        )
        for face in faces
    ]


def write_film(path, faces_at, seconds, rate=25, turned=False, squeezed=False):
    """The sample's speech under `faces_at(time)`. It may be stored on its side, or with wide pixels."""
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "16"})
        audio = output.add_stream("aac", RATE, layout="mono")
        video.width, video.height = (HEIGHT, WIDTH) if turned else (WIDTH // (1 + squeezed), HEIGHT)
        if turned:
            video.set_display_rotation(90)
        if squeezed:
            video.codec_context.sample_aspect_ratio = Fraction(2)
        for number in range(round(seconds * rate)):
            rgb = draw(faces_at(number / rate))
            rgb = cv2.resize(
                np.rot90(rgb, -turned), (video.width, video.height), interpolation=cv2.INTER_AREA
            )
            output.mux(video.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        sound = av.AudioFrame.from_ndarray(speech()[None, : round(seconds * RATE)], layout="mono")
        sound.sample_rate, sound.pts = RATE, 0
        output.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
    return path


def write_model(path):
    """A network with YuNet's outputs. Where a cell is red, it gives the box and landmarks of a drawn face."""
    mouth = CELL / 2 + LEFT.imag * 1j
    points = np.insert(MEAN_FACE, 2, -30j) + mouth
    centre = mouth + complex(*(BOX[:2] + BOX[2:] / 2))
    constants = {
        "cls": [0],
        "obj": [1],
        "bbox": [centre.real / CELL, centre.imag / CELL, *np.log(BOX[2:] / CELL)],
        "kps": points.view(float) / CELL,
    }
    nodes, weights, outputs = [], [], []
    for kind, bias in constants.items():
        for stride in (8, 16, 32):
            name, kernel = f"{kind}_{stride}", np.zeros((len(bias), 3, stride, stride), np.float32)
            if name == f"cls_{CELL}":
                kernel[0, 2], kernel[0, 1] = 1 / 255 / CELL**2, -1 / 255 / CELL**2
            arrays = {
                "w": kernel,
                "b": np.array(bias, np.float32),
                "s": np.array([1, -1, len(bias)], np.int64),
            }
            weights += [numpy_helper.from_array(array, name + key) for key, array in arrays.items()]
            nodes += [
                helper.make_node(
                    "Conv",
                    ["input", f"{name}w", f"{name}b"],
                    [f"{name}c"],
                    strides=[stride] * 2,
                    kernel_shape=[stride] * 2,
                ),
                helper.make_node("Transpose", [f"{name}c"], [f"{name}t"], perm=[0, 2, 3, 1]),
                helper.make_node("Reshape", [f"{name}t", f"{name}s"], [name]),
            ]
            outputs.append(
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "cells", len(bias)])
            )
    # As in the model on the hub, the input's stated size is fixed.
    picture = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, 640, 640])
    graph = helper.make_graph(nodes, "drawn", [picture], outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)]), path)
    return path
