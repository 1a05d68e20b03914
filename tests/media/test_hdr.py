"""HDR video gives the colours of its SDR original, in clips and in frames."""

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorTrc

from how2.processing.media.clips import Encoding, cut_clips
from how2.processing.media.frames import read_frames

# Grey and 75% colour bars in BT.709, and then a highlight that is twice as bright as white.
BARS = 0.75 * np.array(
    [[0.5] * 3, [1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1]]
)
WHITES = np.array([[1.0] * 3, [2 ** (1 / 2.4)] * 3])
BAR_WIDTH = 16
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
BT709, BT2020_MATRIX = 1, 9


def hlg(nits):
    scene = (nits / 1000) ** (1 / 1.2)
    bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def write_hdr(path, transfer, pixel_format, rotation=0):
    """Two seconds of the bars as BT.2408 maps SDR into HDR, with white at 203 nits."""
    nits = 203 * np.vstack([BARS, WHITES]) ** 2.4 @ TO_BT2020.T
    red, green, blue = {ColorTrc.ARIB_STD_B67: hlg, ColorTrc.SMPTE2084: pq}[transfer](nits).T
    luma = 0.2627 * red + 0.678 * green + 0.0593 * blue
    codes = 256 * np.array(
        [16 + 219 * luma, 128 + 224 * (blue - luma) / 1.8814, 128 + 224 * (red - luma) / 1.4746]
    )
    planes = np.rot90(np.tile(codes.T.repeat(BAR_WIDTH, axis=0), (32, 1, 1)), -rotation // 90)
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(planes.round(), np.uint16), "yuv444p16le")
    frame = frame.reformat(format=pixel_format)
    with av.open(str(path), "w") as container:
        options = {"crf": "10", "g": "15"}
        video = container.add_stream("libx264", 25, options, width=frame.width, height=frame.height)
        codec, audio = video.codec_context, container.add_stream("aac", 16_000, layout="mono")
        codec.pix_fmt, codec.color_trc, codec.color_range = pixel_format, transfer, 1
        codec.color_primaries, codec.colorspace = ColorPrimaries.BT2020, BT2020_MATRIX
        video.set_display_rotation(rotation)
        for frame.pts in range(50):
            container.mux(video.encode(frame))
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 32_000), np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts = 16_000, 0
        container.mux(video.encode(None) + audio.encode(sound) + audio.encode(None))
    return path


def cut(source, folder):
    """The clip's last frame as a player shows it. Its tags must say BT.709."""
    clips = cut_clips(source, {"clip": (0.1, 1.9)}, folder, folder / "whole.wav", Encoding())
    with av.open(str(clips["clip"].video)) as container:
        frames = list(container.decode(video=0))
    tags = {(each.format.name, each.color_trc, each.color_primaries, each.colorspace) for each in frames}
    assert tags == {("yuv420p", BT709, BT709, BT709)}
    return frames[-1].to_ndarray(format="rgb24")


@pytest.mark.parametrize(
    ("transfer", "pixel_format", "rotation"),
    [
        (ColorTrc.ARIB_STD_B67, "yuv420p10le", 0),
        (ColorTrc.ARIB_STD_B67, "yuv420p10le", 90),
        (ColorTrc.ARIB_STD_B67, "yuv420p", 0),
        (ColorTrc.SMPTE2084, "yuv420p10le", 0),
    ],
)
def test_bars_keep_their_colours_and_highlights_their_order(tmp_path, transfer, pixel_format, rotation):
    source = write_hdr(tmp_path / "source.mp4", transfer, pixel_format, rotation)
    for pixels in (cut(source, tmp_path), read_frames(source, (1, 1.2), None, None)[-1]):
        *bars, white, highlight = pixels[16, BAR_WIDTH // 2 :: BAR_WIDTH].astype(int)
        # Gamma magnifies the rounding of a channel that has no light.
        assert (np.abs(bars - 255 * BARS) <= np.where(BARS, 8, 32)).all()
        assert 230 < white.min() <= white.max() < highlight.min()


def test_the_reported_phone_video_is_saturated(shared, tmp_path):
    source = shared / "data/reported/hdr-washed-out/phone.mov"
    for pixels in (cut(source, tmp_path), read_frames(source, (1, 1.2), None, None)[0]):
        bars = pixels[40, [56, 91, 125, 160, 194, 228, 262]].astype(int)
        assert (np.abs(bars - 255 * BARS[1:]) <= np.where(BARS[1:], 8, 35)).all()
