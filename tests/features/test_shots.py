"""Cuts between shots, and what must not pass for one."""

import numpy as np
import pytest

from how2.processing.features.pooling import count_cuts
from how2.processing.features.visual import find_cuts
from tests.features.pictures import panning, write_video


def cut_frames(folder, frames, times=None):
    return (25 * find_cuts(write_video(folder / "video.mkv", np.concatenate(frames), times))).round().tolist()


@pytest.mark.parametrize("speed", [0, 1, 3])
def test_cuts_are_found_to_the_frame_even_near_the_ends_and_each_other(tmp_path, speed):
    shots = [panning(length, seed, speed) for seed, length in enumerate([2, 20, 5, 20, 1])]
    assert cut_frames(tmp_path, shots) == [2, 22, 27, 47]


def test_fast_and_jerky_motion_is_no_cut(tmp_path):
    assert cut_frames(tmp_path, [panning(30, speed=12)]) == []
    assert cut_frames(tmp_path, [panning(12, speed=12).repeat(4, axis=0)]) == []


@pytest.mark.parametrize("length", [1, 3])
def test_a_flash_is_no_cut(tmp_path, length):
    frames = panning(30)
    frames[14 : 14 + length] = 255
    assert cut_frames(tmp_path, [frames]) == []


def test_a_cut_with_a_blended_frame_counts_once(tmp_path):
    first, second = panning(15, 0, speed=0), panning(15, 1, speed=0)
    assert cut_frames(tmp_path, [first, first[:1] // 2 + second[:1] // 2, second]) == [15]


def test_a_fade_is_no_cut(tmp_path):
    light = np.clip(np.linspace(-1, 2, 30), 0, 1)[:, None, None, None]
    assert cut_frames(tmp_path, [(panning(30) * light).astype(np.uint8)]) == []


def test_each_photo_of_a_slide_show_is_a_shot(tmp_path):
    assert cut_frames(tmp_path, [panning(1, seed) for seed in range(4)], [0, 2, 4, 6]) == [50, 100, 150]


def test_a_cut_at_a_sentences_edge_is_not_inside_it():
    cuts = np.array([1.0, 2.0, 3.0])
    assert [count_cuts(cuts, span) for span in [(1, 2), (0.99, 2.01), (0.9, 3), (3.5, 4)]] == [0, 0, 2, 0]


@pytest.mark.slow
def test_real_footage_has_its_jump_cuts_and_no_others(shared):
    scenes = shared / "data/scenes"
    np.testing.assert_allclose(find_cuts(scenes / "24.mp4"), [1.0, 2.4])
    assert not any(len(find_cuts(scenes / f"0{number}.mp4")) for number in range(4))
