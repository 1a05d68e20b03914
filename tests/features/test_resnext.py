import os

import numpy as np
import pytest
import torch

from how2.common.errors import How2Error
from how2.processing.features.resnext import load_resnext
from how2.processing.features.visual import RESNEXT, extract
from how2.stages.visual import VisualSettings, blocked, load_encoder
from tests.features.checkpoints import (
    made_up_weights,
    plain_resnext,
    reference_input,
    save_as_the_authors_did,
)
from tests.features.pictures import cosines, noise, write_video


@pytest.fixture(scope="module")
def weights():
    return made_up_weights()


@pytest.fixture(scope="module")
def checkpoint(weights, tmp_path_factory):
    return save_as_the_authors_did(weights, tmp_path_factory.mktemp("resnext") / "resnext-101-kinetics.pth")


@pytest.fixture(scope="module")
def plain(checkpoint):
    return plain_resnext(checkpoint)


@pytest.fixture(scope="module")
def encoders(checkpoint):
    settings = {"model": RESNEXT, "weights": str(checkpoint), "device": "cpu"}
    return {each: load_encoder(VisualSettings(**settings, precision=each)) for each in ("fp32", "bf16")}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """18 frames that need no resizing, but a crop with an odd margin."""
    frames = noise(18, 112, 199)
    return frames, write_video(tmp_path_factory.mktemp("video") / "noise.mkv", frames)


def test_the_tensors_are_those_of_the_authors_checkpoint(weights, shared):
    lines = (shared / "data/resnext/checkpoint-keys.tsv").read_text().splitlines()
    ours = {key: "x".join(map(str, tensor.shape)) for key, tensor in weights.items()}
    assert ours == dict(line.split("\t") for line in lines)


@pytest.mark.slow
def test_the_output_is_that_of_the_authors_model(plain, encoders, shared):
    expected = np.load(shared / "data/resnext/expected.npy")
    clips = reference_input()
    for output in (plain(clips), encoders["fp32"].network(clips.transpose(1, 2))):
        assert np.abs(output.numpy() - expected).max() < 1e-5 * expected.max()


@pytest.mark.slow
def test_the_output_has_the_sums_of_the_authors_model(encoders):
    """The same check for a checkout without their full output."""
    vectors = encoders["fp32"].network(reference_input().transpose(1, 2)).double().numpy()
    np.testing.assert_allclose(vectors.sum(axis=1), [294582, 241448.6], rtol=1e-5)
    np.testing.assert_allclose(vectors @ np.arange(2048), [3.021061e08, 2.4769e08], rtol=1e-5)


@pytest.mark.slow
def test_a_video_is_prepared_as_the_authors_did(plain, encoders, video):
    frames, path = video
    window = frames[:16, :, 44:156] - np.array([114.7748, 107.7354, 99.4750])
    expected = plain(torch.from_numpy(window).float().permute(3, 0, 1, 2)[None]).numpy()
    vectors, times, _ = extract(encoders["fp32"], path)
    assert np.abs(vectors - expected).max() < 1e-5 * expected.max()
    np.testing.assert_allclose(times, [[0, 0.64]])
    assert cosines(extract(encoders["bf16"], path)[0], expected) >= 0.999


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_number_of_threads_changes_no_vector(encoders, video, precision):
    results = []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        results.append(extract(encoders[precision], video[1])[0])
    # oneDNN's float32 kernels for AVX-512 add in an order that depends on the number of threads.
    rounds_otherwise = precision == "fp32" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    assert np.abs(results[0] - results[1]).max() <= (1e-5 * results[0].max() if rounds_otherwise else 0)


def test_one_frame_makes_a_vector(encoders, tmp_path):
    vectors, *_ = extract(encoders["fp32"], write_video(tmp_path / "still.mkv", noise(1)))
    assert vectors.shape == (1, 2048)
    assert np.isfinite(vectors).all()


@pytest.mark.parametrize(
    ("key", "tensor", "problem"),
    [
        ("module.layer3.22.bn2.bias", None, "it lacks layer3.22.bn2.bias"),
        ("module.fc.bias", torch.zeros(101), r"fc.bias has shape \(101,\), not \(400,\)"),
        ("module.bn1.bias", torch.full([64], torch.nan), "bn1.bias holds values that are not finite"),
        ("module.extra", torch.zeros(1), "it also holds extra"),
    ],
)
def test_other_tensors_are_refused(weights, tmp_path, key, tensor, problem):
    # Views of one zero keep the file small.
    changed = {name: torch.zeros(()).expand(each.shape) for name, each in weights.items()} | {key: tensor}
    torch.save({name: each for name, each in changed.items() if each is not None}, tmp_path / "other.pth")
    with pytest.raises(How2Error, match=f"is not the Kinetics-400 ResNeXt-101 .*: {problem}"):
        load_resnext(tmp_path / "other.pth", torch.device("cpu"))


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    save_as_the_authors_did({"module.conv1.weight": MakesAFolder()}, tmp_path / "code.pth")
    with pytest.raises(How2Error, match="not a PyTorch checkpoint of tensors"):
        load_resnext(tmp_path / "code.pth", torch.device("cpu"))
    assert not (tmp_path / "made").exists()


def test_a_failed_download_stops_the_run_and_blames_no_video(checkpoint, tmp_path):
    with checkpoint.open("rb") as file:
        start = file.read(1_000_000)
    path = tmp_path / "weights.pth"
    for content, message in [
        (b"<!DOCTYPE html><p>Quota", "web page"),
        (start, "complete"),
        (b"", "complete"),
    ]:
        path.write_bytes(content)
        with pytest.raises(How2Error, match=message) as raised:
            load_encoder(VisualSettings(model=RESNEXT, weights=str(path)))
        assert raised.type is How2Error


def test_without_weights_no_other_model_stands_in():
    config = VisualSettings(model=RESNEXT)
    assert "kenshohara/video-classification-3d-cnn-pytorch" in blocked(config)
    with pytest.raises(How2Error, match="--visual-weights FILE"):
        load_encoder(config)


def test_weights_that_are_absent_or_for_another_model_are_refused(checkpoint):
    with pytest.raises(How2Error, match="There is no file"):
        blocked(VisualSettings(model=RESNEXT, weights=f"{checkpoint}.gone"))
    with pytest.raises(How2Error, match="but the visual model is microsoft/resnet-50"):
        blocked(VisualSettings(weights=str(checkpoint)))
