import shutil
import subprocess
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from how2.common.errors import How2Error
from how2.processing.features.archives import apply_cmvn, cmvn_statistics, read_matrix, write_matrices

KALDI = Path(__file__).parent / "kaldi"

matrices = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.floats(-100, 100, width=32)
)


def load(path):
    return dict(kaldiio.load_ark(str(path)))


def address(path, key):
    marker = f"{key} \0B".encode()
    return f"{path}:{path.read_bytes().index(marker) + len(key) + 1}"


@pytest.fixture(scope="module")
def features():
    return load(KALDI / "features.ark")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "scratch.ark"


@pytest.mark.parametrize("name", ["features.ark", "cmvn.ark"])
def test_archives_equal_kaldis_byte_for_byte(tmp_path, name):
    contents, path = load(KALDI / name), tmp_path / "my: copy.ark"
    offsets = write_matrices(path, contents.items())
    assert path.read_bytes() == (KALDI / name).read_bytes()
    for key, matrix in contents.items():
        np.testing.assert_array_equal(read_matrix(f"{path}:{offsets[key]}"), matrix, strict=True)


def test_statistics_equal_kaldis(features):
    statistics = cmvn_statistics([features["clipped"], features["speech"]])
    np.testing.assert_allclose(statistics, load(KALDI / "cmvn.ark")["video"], rtol=1e-6, strict=True)


def test_normalisation_equals_kaldis(features):
    normalised = apply_cmvn(features["clipped"], load(KALDI / "cmvn.ark")["video"])
    np.testing.assert_allclose(normalised, load(KALDI / "normalised.ark")["clipped"], atol=1e-5, strict=True)


def test_normalised_silence_is_zero(features):
    silence = features["silence"]
    np.testing.assert_allclose(apply_cmvn(silence, cmvn_statistics([silence])), 0, atol=1e-3)


def test_statistics_of_other_features_are_refused(features):
    with pytest.raises(How2Error, match="40 features"):
        apply_cmvn(features["speech"][:, :40], cmvn_statistics([features["speech"]]))


@pytest.mark.parametrize("key", ["method2", "method3", "method5"])
def test_compressed_matrices_are_read_as_kaldi_reads_them(key):
    ours = read_matrix(address(KALDI / "compressed.ark", key))
    np.testing.assert_allclose(ours, load(KALDI / "decompressed.ark")[key], atol=1e-5, strict=True)


def test_compression_equals_kaldis(tmp_path, features):
    write_matrices(tmp_path / "small.ark", [("method2", features["clipped"])], compress=True)
    ours = np.frombuffer((tmp_path / "small.ark").read_bytes(), np.uint8)
    kaldis = np.frombuffer((KALDI / "compressed.ark").read_bytes(), np.uint8)[: len(ours)]
    # A value half way between two codes may round either way.
    assert np.mean(ours == kaldis) > 0.99


@given(matrix=matrices)
def test_compression_loses_at_most_one_code(scratch, matrix):
    offsets = write_matrices(scratch, [("key", matrix)], compress=True)
    tolerance = np.ptp(matrix) / 63 + 1e-3
    np.testing.assert_allclose(read_matrix(f"{scratch}:{offsets['key']}"), matrix, atol=tolerance)
    np.testing.assert_allclose(load(scratch)["key"], matrix, atol=tolerance)


@given(matrix=matrices, compress=st.booleans(), data=st.data())
def test_an_archive_cut_short_is_refused(scratch, matrix, compress, data):
    offsets = write_matrices(scratch, [("key", matrix)], compress)
    whole = scratch.read_bytes()
    scratch.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(How2Error, match="ends too early"):
        read_matrix(f"{scratch}:{offsets['key']}")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        (f"{KALDI}/features.ark", "<archive>:<byte offset>"),
        ("gunzip -c feats.ark.gz |", "<archive>:<byte offset>"),
        (f"{KALDI}/absent.ark:8", "Cannot read"),
        (f"{KALDI}/features.ark:9", "no binary object"),
    ],
)
def test_a_wrong_location_is_named(location, message):
    with pytest.raises(How2Error, match=message):
        read_matrix(location)


def test_a_key_with_a_space_is_refused(tmp_path, features):
    with pytest.raises(ValueError, match="one word"):
        write_matrices(tmp_path / "feats.ark", [("two words", features["speech"])])
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("apply-cmvn"), reason="needs Kaldi's programs on PATH")
@pytest.mark.parametrize("compress", [False, True])
def test_kaldi_reads_and_normalises_our_archives(tmp_path, features, compress):
    offsets = write_matrices(tmp_path / "feats.ark", features.items(), compress)
    statistics = cmvn_statistics(features.values())
    write_matrices(tmp_path / "cmvn.ark", [(key, statistics) for key in features])
    command = ["apply-cmvn", "--norm-vars=true", "ark:cmvn.ark", "ark:feats.ark", "ark:out.ark"]
    subprocess.run(command, cwd=tmp_path, check=True)
    kaldis = load(tmp_path / "out.ark")
    for key, offset in offsets.items():
        ours = apply_cmvn(read_matrix(f"{tmp_path}/feats.ark:{offset}"), statistics)
        np.testing.assert_allclose(ours, kaldis[key], atol=1e-4)
