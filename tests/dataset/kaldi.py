"""The rules of Kaldi's utils/validate_data_dir.sh."""


def table(path):
    assert path.read_bytes().endswith(b"\n") and b"\r" not in path.read_bytes(), f"{path} has a bad line end"
    lines = path.read_bytes().splitlines()
    keys = [line.split()[0] for line in lines]
    assert lines == sorted(lines) and len(set(keys)) == len(keys), f"{path} is not sorted and unique"
    assert all(len(line.split()) > 1 for line in lines), f"{path} has a key without a value"
    return {key.decode(): line[len(key) + 1 :].decode() for key, line in zip(keys, lines, strict=True)}


def check_data_folder(folder, by_video=True):
    utt2spk, spk2utt = table(folder / "utt2spk"), table(folder / "spk2utt")
    assert list(utt2spk.items()) == [
        (each, video) for video, all_ in spk2utt.items() for each in all_.split()
    ]
    assert all(len(speaker.split()) == 1 for speaker in utt2spk.values())
    assert (folder / "segments").exists() == (folder / "wav.scp").exists(), "segments needs wav.scp"
    for text in table(folder / "text").values() if (folder / "text").exists() else ():
        assert text.isprintable() and not {"<s>", "</s>", "#0"} & set(text.split()), text
    for name in ("text", "segments", "feats.scp"):
        assert not (folder / name).exists() or list(table(folder / name)) == list(utt2spk), name
    segments = table(folder / "segments") if (folder / "segments").exists() else {}
    recordings = sorted({segment.split()[0] for segment in segments.values()})
    for name, keys in {"wav.scp": recordings, "cmvn.scp": list(spk2utt)}.items():
        assert not (folder / name).exists() or list(table(folder / name)) == keys, name
    for each, segment in table(folder / "segments").items() if (folder / "segments").exists() else ():
        video, start, end = segment.split()
        assert (video == utt2spk[each] or not by_video) and 0 <= float(start) < float(end)
