"""Windows, their times, their pooling, and the streaming of a video through a model."""

import threading

import numpy as np
import pytest

from how2.common.errors import Unusable
from how2.processing.features.pooling import pool_spans
from how2.processing.features.visual import extract
from how2.processing.media.wav import write_wav
from tests.features.pictures import FrameNumbers, counting, noise, write_video


def test_windows_do_not_overlap_and_the_tail_is_dropped(tmp_path):
    vectors, times, _ = extract(FrameNumbers(), counting(tmp_path, 63))
    np.testing.assert_array_equal(vectors, np.arange(48).reshape(3, 16))
    np.testing.assert_allclose(times, [[0, 0.64], [0.64, 1.28], [1.28, 1.92]])


@pytest.mark.parametrize(("samples", "expected"), [(1, [24]), (2, [20, 28]), (4, [18, 22, 26, 30])])
def test_an_image_model_sees_evenly_spaced_frames(tmp_path, samples, expected):
    vectors, *_ = extract(FrameNumbers(samples), counting(tmp_path, 32))
    assert vectors[1].tolist() == expected


def test_times_follow_a_variable_frame_rate(tmp_path):
    shown = [0.04 * n for n in range(16)] + [2 + 0.2 * n for n in range(17)]
    _, times, _ = extract(FrameNumbers(), counting(tmp_path, 33, shown))
    np.testing.assert_allclose(times, [[0, 2], [2, 5.2]])


def test_a_video_under_16_frames_is_stretched_to_one_window(tmp_path):
    vectors, times, _ = extract(FrameNumbers(), counting(tmp_path, 4))
    assert vectors.tolist() == [[0] * 4 + [1] * 4 + [2] * 4 + [3] * 4]
    np.testing.assert_allclose(times, [[0, 0.16]])


def test_the_next_batch_and_no_more_is_decoded_during_inference(tmp_path):
    class Patient(FrameNumbers):
        def __init__(self):
            super().__init__(1)
            self.pictures, self.seen, self.progress = 0, [], threading.Condition()

        def preprocess(self, frame):
            with self.progress:
                self.pictures += 1
                self.progress.notify()
            return super().preprocess(frame)

        def encode(self, pixels):
            with self.progress:
                self.progress.wait_for(lambda: self.pictures >= min(2 * len(self.seen) + 4, 8), timeout=20)
                self.seen.append(self.pictures)
            return super().encode(pixels)

    encoder = Patient()
    extract(encoder, counting(tmp_path, 8 * 16), threads=2)
    assert encoder.seen == [4, 6, 8, 8]


@pytest.mark.parametrize(("threads", "decodes_here"), [(2, False), (1, True)])
def test_one_thread_means_no_decoding_thread(tmp_path, threads, decodes_here):
    class Spy(FrameNumbers):
        def preprocess(self, frame):
            decoders.add(threading.current_thread())
            return super().preprocess(frame)

    decoders = set()
    extract(Spy(), counting(tmp_path, 48), threads)
    assert (decoders == {threading.current_thread()}) == decodes_here


def test_an_unchanged_picture_is_not_encoded_again(tmp_path):
    class Counter(FrameNumbers):
        def encode(self, pixels):
            encoded.extend(pixels)
            return super().encode(pixels)

    encoded, slides = [], noise(2)
    dotted = slides[1].copy()
    dotted[20, 20] += 128
    pictures = np.repeat([slides[0], slides[0], slides[1], slides[1], dotted, slides[0]], 16, axis=0)
    vectors, *_ = extract(Counter(1), write_video(tmp_path / "slides.mkv", pictures))
    assert len(encoded) == 4 and vectors[:, 0].tolist() == pictures[::16, 0, 0, 0].tolist()


def test_a_file_without_pictures_is_unusable(tmp_path):
    write_wav(tmp_path / "sound.wav", np.zeros(1600, np.int16))
    (tmp_path / "page.mp4").write_text("<html>")
    for name, reason in [("sound.wav", "no_picture"), ("page.mp4", "unreadable")]:
        with pytest.raises(Unusable) as raised:
            extract(FrameNumbers(), tmp_path / name)
        assert raised.value.reason == reason


@pytest.mark.parametrize(
    ("span", "expected"),
    [((1.2, 1.4), 20), ((0.5, 1.5), 15), ((0.75, 2), 18), ((0, 9), 30), ((4.5, 5), 45), ((1.5, 1.5), 20)],
)
def test_a_sentence_weighs_windows_by_their_time_in_it_or_takes_the_nearest(span, expected):
    vectors, times = np.array([[10.0], [20.0], [45.0]]), np.array([[0.0, 1], [1, 2], [2, 4]])
    assert pool_spans(vectors, times, [span]).tolist() == [[expected]]
