"""Clustering in batches, and the windows in which a recording is segmented."""

import tracemalloc
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from how2.processing.speakers.clustering import THRESHOLD, UNLABELLED, Embeddings, cluster, similarities
from how2.processing.speakers.diarization import Diarization, _windows, find_segments
from how2.processing.speakers.linking import SIMILAR_SHARE, group_similar
from tests.speakers.tones import ToneNetworks, tone


def voices(people, truth, seconds):
    """Calibrated embeddings whose noise grows as their speech gets shorter, as a real model's does."""
    noise = np.random.default_rng(1).normal(size=(len(truth), 192)) * np.sqrt(1.3 / seconds)[:, np.newaxis]
    return Embeddings((people[truth] + noise).astype(np.float32), seconds, 0 * seconds).calibrated()


def test_many_batches_are_linked_without_a_matrix_of_all_pairs():
    random = np.random.default_rng(0)
    truth, seconds = random.integers(0, 5000, 12_000), random.uniform(2, 30, 12_000).astype(np.float32)
    vectors = voices(random.normal(size=(5000, 192)), truth, seconds)
    tracemalloc.start()
    labels = cluster(vectors, seconds, THRESHOLD)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, labels) > 0.98 and peak < len(truth) ** 2


def test_a_word_is_as_like_its_speaker_as_a_speech_is():
    people, truth = np.random.default_rng(0).normal(size=(200, 192)), np.arange(200)
    hour = Embeddings(people, np.full(200, 3600.0), np.zeros(200)).calibrated()
    for seconds in (0.5, 30):
        found = similarities(voices(people, truth, np.full(200, seconds)), hour)
        assert abs(found.diagonal().mean() - 1) < 0.05


def test_given_clusters_stay_apart_and_similar_ones_share_a_group():
    first, second, third = np.random.default_rng(0).normal(size=(3, 192))
    people, seconds = np.stack([first, 0.6 * first + 0.8 * second, third]), np.full(5, 60, np.float32)
    vectors = voices(people, [0, 0, 2, 2, 1], seconds)
    labels = cluster(vectors, seconds, THRESHOLD, np.array([1, 0, 2, UNLABELLED, UNLABELLED]))
    assert labels.tolist() == [1, 0, 2, 2, 3]
    groups = group_similar(vectors, seconds, labels, THRESHOLD * SIMILAR_SHARE)
    assert groups[0] == groups[1] == groups[4] != groups[2] == groups[3]


@given(st.lists(st.tuples(st.floats(0, 90), st.floats(0, 40))), st.floats(0, 100))
def test_windows_cover_a_recording_once_whatever_its_sentences(sentences, duration):
    spans = [(start, start + length) for start, length in sentences]
    windows = list(_windows(spans, duration))
    assert windows[0][0] == 0 and windows[-1][-1] >= 100 * max([duration, *(end for _, end in spans)]) - 1
    assert all(before[-1] == after[0] for before, after in pairwise(windows))
    assert all(cuts == sorted(set(cuts)) and cuts[-1] - cuts[0] <= 1000 for cuts in windows)


def test_audio_is_read_as_it_streams_and_may_end_early():
    blocks = (tone("ab"[second // 25 % 2], 16_000).astype(np.int16) for second in range(600))
    networks = ToneNetworks("")
    tracemalloc.start()
    segments = list(find_segments(networks, blocks, [(0, 3), (650, 660)], 640))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    turns = Diarization(segments, THRESHOLD).turns(1)
    assert np.allclose(turns, [(start, start + 25) for start in range(25, 600, 50)], atol=0.05)
    assert peak < 600 * 16_000
