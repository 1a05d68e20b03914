"""Giving each video a split, for good."""

from collections import Counter
from collections.abc import Mapping, Sequence

from how2.common.files import digest

# From this many videos on, val and test get at least one each, however small their shares.
_ENOUGH_TO_EVALUATE = 5


def assign(
    groups: Sequence[Sequence[str]], weights: Mapping[str, float], given: Mapping[str, str]
) -> dict[str, str]:
    """A split for every video. One that was `given` a split keeps it, and draws its group there."""
    splits, open_groups = {}, []
    for group in groups:
        settled = next((given[video_id] for video_id in group if video_id in given), None)
        if settled:
            splits.update({video_id: given.get(video_id, settled) for video_id in group})
        else:
            open_groups.append(group)
    room = Counter(_quotas(sum(map(len, groups)), weights))
    room.subtract(splits.values())
    smallest_first = sorted((split for split in weights if weights[split]), key=weights.__getitem__)
    # The order is a shuffle that is the same on every machine.
    for group in sorted(open_groups, key=lambda group: digest(min(group).encode())):
        split = next((split for split in smallest_first if room[split] >= len(group)), smallest_first[-1])
        room[split] -= len(group)
        splits.update(dict.fromkeys(group, split))
    return splits


def _quotas(videos: int, weights: Mapping[str, float]) -> dict[str, int]:
    quotas = {split: round(videos * weight / sum(weights.values())) for split, weight in weights.items()}
    for split in ("val", "test"):
        if videos >= _ENOUGH_TO_EVALUATE and weights[split]:
            quotas[split] = max(quotas[split], 1)
    return quotas
