"""Tracking, lip sync and cropping, on drawn faces with given landmarks."""

import numpy as np
import pytest

from how2.processing.faces.active_speaker import OffsetPrior, find_speaker
from how2.processing.faces.lip_sync import OFFSETS, Articulation
from how2.processing.faces.poses import Pose, Window
from how2.processing.faces.sightings import UNSEEN
from how2.processing.faces.tracking import track_faces
from how2.records import Word
from tests.faces.drawn import LEFT, RATE, RIGHT, Face, detections, draw, mumbling, opening, speech

SPAN = 4.6, 9.6
SPEECH = Articulation(speech()[round(SPAN[0] * RATE) : round(SPAN[1] * RATE)], SPAN[0], [])


def track(faces_at, rate=25, span=(4, 10.2), jitter=0):
    """The sightings of `faces_at(time)`, whose landmarks are off by about `jitter` pixels."""
    shown, random = [], np.random.default_rng(0)

    def pictures():
        for time in np.arange(*span, 1 / rate):
            shown[:] = faces_at(time)
            yield time, draw(shown)

    def detect(_):
        return detections(shown, jitter * random.normal(size=8).view(complex))

    return np.concatenate([faces for _, faces in track_faces(pictures(), detect)])


@pytest.fixture(scope="module")
def two_faces():
    return track(lambda time: [Face(LEFT, mumbling(time)), Face(RIGHT, opening(time), 1)])


@pytest.mark.parametrize("late", [-0.4, -0.12, 0, 0.2, 0.4])
def test_the_speaker_and_the_offset_are_found_and_the_track_is_put_in_step(two_faces, late):
    faces = two_faces.copy()
    faces["time"] -= late
    found = find_speaker(faces, SPEECH, SPAN)
    assert found.is_visible and found.visible_share == 1 and found.lip_sync > 0.5
    assert found.box == pytest.approx([184, 30, 112, 156], abs=1)
    assert found.offset == pytest.approx(late, abs=0.021)
    assert found.track["time"] == pytest.approx(SPAN[0] - late + np.arange(125) / 25, abs=0.041)


def test_nobody_speaks_under_a_voice_over(two_faces):
    assert not find_speaker(two_faces[two_faces["centre"].real < 160], SPEECH, SPAN).is_visible
    assert find_speaker(two_faces[:0], SPEECH, SPAN) is None


@pytest.mark.parametrize("shake", [0, 6])
def test_a_photograph_does_not_speak_even_if_it_is_shaken_in_time_with_the_sound(shake):
    faces = track(
        lambda time: [
            Face(160 + 130j + 1j * shake * opening(time), 0.5, scale=1 + shake / 300 * opening(time))
        ]
    )
    assert not find_speaker(faces, SPEECH, SPAN).is_visible


@pytest.mark.parametrize(("rate", "scale"), [(15, 1), (30, 0.35)])
def test_other_frame_rates_and_small_faces(rate, scale):
    found = find_speaker(track(lambda time: [Face(LEFT, opening(time), scale=scale)], rate), SPEECH, SPAN)
    assert found.is_visible and abs(found.offset) <= 0.02
    assert len(found.track) == 125 and found.visible_share == 1


def test_a_moving_face_is_followed_more_steadily_than_its_landmarks():
    def face(time):
        return Face(
            160 + 130j + 40 * np.sin(3 * time), opening(time), scale=0.8 * np.exp(0.3j * np.sin(2 * time))
        )

    faces = track(lambda time: [face(time)], span=(4, 7), jitter=2)
    errors = faces["centre"] - [face(time).mouth for time in faces["time"]]
    assert set(faces["track"]) == {0} and np.abs(errors).max() < 4 and np.abs(np.diff(errors)).mean() < 0.3
    assert np.abs(faces["scale"] - [face(time).scale for time in faces["time"]]).max() < 0.06


@pytest.mark.parametrize(
    ("after_the_cut", "share"),
    [
        (lambda time: Face(RIGHT, opening(time), scale=0.7), 1),
        (lambda time: Face(LEFT, mumbling(time), person=1), 0.6),
        (lambda time: Face(LEFT, 0.2, person=1), 0.6),
    ],
    ids=["the speaker again", "another talker", "a listener"],
)
def test_a_track_crosses_a_cut_only_to_a_face_that_speaks_on(after_the_cut, share):
    faces = track(lambda time: [Face(LEFT, opening(time)) if time < 7.59 else after_the_cut(time)])
    found = find_speaker(faces, SPEECH, SPAN)
    assert set(faces["track"]) == {0, 1} and found.visible_share == pytest.approx(share, abs=0.01)
    assert found.box == pytest.approx([24, 30, 112, 156], abs=1)


def test_a_face_that_leaves_the_picture_is_unseen_from_then_on():
    faces = track(lambda time: [Face(200 + 140j + 100 * max(time - 7.5, 0), opening(time))])
    found = find_speaker(faces, SPEECH, SPAN)
    seen = found.track["track"] != UNSEEN
    assert found.is_visible and seen[:85].all() and not seen[100:].any()


def test_other_sentences_lend_their_offset_and_a_sentence_not_its_own(two_faces):
    faces = two_faces.copy()
    faces["time"] -= 0.3
    prior, found = OffsetPrior(), find_speaker(faces, SPEECH, SPAN)
    prior.add(found)
    assert OFFSETS[prior.without(found).argmax()] == 0
    assert OFFSETS[prior.without(None).argmax()] == pytest.approx(0.3, abs=0.021)
    assert prior.without(None).sum() == pytest.approx(1)


@pytest.mark.parametrize("phones", ["M AA1 P UW0 sil B IY1", "m ˈɑ p u sil b iː"])
def test_phones_tell_when_the_lips_close_where_the_sound_does_not(phones):
    times = 0.7 * np.arange(6)
    packed = " ".join(f"{100 * number} {each}" for number, each in enumerate(phones.split()))[2:]
    words = [Word("word", time, time + 0.7, packed_phones=packed) for time in times]
    openings, widths = np.tile([[0, 1, 0, 0.3, 0.1, 0, 0.4], [0, 0, 0, -1, -0.5, 0, 1]], len(times))

    def early_face(time):
        at = time + 0.1, np.arange(42) / 10 + 0.05
        return [Face(LEFT, np.interp(*at, openings), width=np.interp(*at, widths))]

    faces = track(early_face, span=(0, 4))
    noise = np.random.default_rng(0).normal(0, 1000, 4 * RATE).astype(np.int16)
    assert not find_speaker(faces, Articulation(noise, 0, []), (0, 4)).is_visible
    found = find_speaker(faces, Articulation(noise, 0, words), (0, 4))
    assert found.is_visible and found.offset == pytest.approx(0.1, abs=0.021)


@pytest.mark.parametrize("samples", [0, 400, RATE])
def test_a_clip_that_is_silent_or_too_short_has_no_speaker(two_faces, samples):
    found = find_speaker(two_faces, Articulation(np.zeros(samples, np.int16), 5, []), (5, 6))
    assert found is None or not found.is_visible


def test_a_large_face_is_cropped_without_aliasing():
    stripes = np.tile(np.array([0, 255], np.uint8), (600, 300))
    assert Pose(3.9, 300 + 300j).crop(stripes, Window(-48 - 48j, 96, 96)).std() < 10
