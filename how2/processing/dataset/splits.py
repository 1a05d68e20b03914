"""Assign videos to splits, keeping together those of one group and those whose text is nearly the same."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from how2.common.console import counted
from how2.common.files import digest
from how2.records import SPLITS

Signature = NDArray[np.uint32]

_EVALUATION = ("val", "test")
# From this many videos on, val and test get at least one each, however small their shares.
MIN_VIDEOS_TO_EVALUATE = 5
# The Jaccard similarity of word trigrams from which two texts are one. Changing a word in ten leaves 0.57.
_MIN_SIMILARITY = 0.45
# Locality-sensitive hashing: with this many bands, texts at a similarity of 0.5 meet 99.6% of the time.
_BANDS = 42
# The MinHash values in one band.
_ROWS = 3
# Stock phrases put thousands of videos into one bucket, and comparing them all would take quadratic time.
_COMPARED_PER_BUCKET = 8
_MULTIPLIERS = (
    np.random.RandomState(2018).randint(0, 2**63, (_BANDS * _ROWS, 1), np.uint64) * np.uint64(2) + 1
)


def assign(
    groups: Sequence[Sequence[str]],
    weights: Mapping[str, float],
    given: Mapping[str, str],
    machine: Set[str] = frozenset(),
) -> dict[str, str]:
    """Return a split for every video. One that was `given` a split keeps it, and draws its group there.

    The `machine` videos have a recogniser's text. They get only the room in val and test that no other
    video can take, and give it up when one can.
    """
    splits, open_groups = _extend_to_groups(given, groups)
    standing_in = {
        tuple(group): split
        for group in groups
        if (split := _first_given(group, given)) in _EVALUATION and set(group) <= machine
    }
    room = Counter(_quotas(sum(map(len, groups)), weights))
    room.subtract(splits.values())
    smallest_first = sorted((split for split in weights if weights[split]), key=weights.__getitem__)

    def place(group: Sequence[str], order: Sequence[str]) -> None:
        split = next((split for split in order if room[split] >= len(group)), smallest_first[-1])
        room[split] -= len(group)
        splits.update(dict.fromkeys(group, split))

    by_people = [group for group in open_groups if machine.isdisjoint(group)]
    standing_in = standing_in if by_people else {}
    room.update(split for group, split in standing_in.items() for _ in group)
    for group in by_people:
        # Where people's text may run out, val and test have it first, and in equal shares.
        first = sorted(_EVALUATION, key=lambda split: -room[split]) if machine else []
        place(group, [*first, *smallest_first])
    for group, split in standing_in.items():
        place(group, [split])
    for group in (group for group in open_groups if not machine.isdisjoint(group)):
        place(group, smallest_first)
    return splits


def assign_by_hours(
    groups: Sequence[Sequence[str]],
    weights: Mapping[str, float],
    given: Mapping[str, str],
    seconds: Mapping[str, float],
    machine: Set[str] = frozenset(),
) -> dict[str, str]:
    """Return a split for every video as `assign` does, but so that the splits' hours follow the weights."""
    splits, open_groups = _extend_to_groups(given, groups)
    sizes = {tuple(group): sum(seconds[video_id] for video_id in group) for group in open_groups}
    *smaller, largest = sorted((split for split in weights if weights[split]), key=weights.__getitem__)
    total = sum(seconds[video_id] for group in groups for video_id in group)
    smaller.sort(key=lambda split: split not in _EVALUATION)
    for number, split in enumerate(smaller):
        held = [video_id for video_id in splits if splits[video_id] == split]
        room = total * weights[split] / sum(weights.values()) - sum(seconds[video_id] for video_id in held)
        # The splits after this one that have nothing yet, and need a group.
        empty = {largest, *set(smaller[number + 1 :]).intersection(_EVALUATION)}.difference(splits.values())
        if not held:
            # Beside one large group there may be too little for all, and then it is shared out.
            spare = sum(sizes.values()) - max(sizes.values(), default=0) * (largest in empty)
            room = min(room, spare * weights[split] / sum(weights[each] for each in smaller[number:]))
        by_people = [group for group in sizes if machine.isdisjoint(group)]
        candidates = by_people if split in _EVALUATION and (by_people or held) else list(sizes)
        chosen = []
        for group in candidates:
            if sizes[group] <= room:
                chosen.append(group)
                room -= sizes[group]
        # One more may come nearer to the share, and val and test need one however large it is.
        last = min(set(candidates).difference(chosen), key=lambda group: (sizes[group], group), default=None)
        needs_one = split in _EVALUATION and not (held or chosen) and len(groups) >= groups_needed(weights)
        if last and (needs_one or sizes[last] < 2 * room):
            chosen.append(last)
        for group in chosen[: max(len(sizes) - len(empty), 0)]:
            splits.update(dict.fromkeys(group, split))
            del sizes[group]
    return splits | {video_id: largest for group in sizes for video_id in group}


def _extend_to_groups(
    given: Mapping[str, str], groups: Sequence[Sequence[str]]
) -> tuple[dict[str, str], list[Sequence[str]]]:
    """Return the splits of the groups that have a `given` video, and the other groups in a fixed shuffle."""
    splits, open_groups = {}, []
    for group in groups:
        if split := _first_given(group, given):
            splits.update({video_id: given.get(video_id, split) for video_id in group})
        else:
            open_groups.append(group)
    return splits, sorted(open_groups, key=lambda group: digest(min(group).encode()))


def _first_given(group: Sequence[str], given: Mapping[str, str]) -> str:
    return next((given[video_id] for video_id in group if video_id in given), "")


def groups_needed(weights: Mapping[str, float]) -> int:
    """Return how many groups it takes for train, val and test to have one each, where they have a share."""
    return 1 + sum(bool(weights[split]) for split in _EVALUATION)


def join_groups(
    groups: list[list[str]], links: Mapping[str, Sequence[str]], given: Mapping[str, str], fewest: int
) -> tuple[list[list[str]], list[str]]:
    """Return the groups joined by each link in turn, and the links that would have left fewer than `fewest`.

    A link is the videos that share something, such as a speaker. Where they have been `given` several splits
    already, those that have none join the ones in train.
    """
    from scipy.cluster.hierarchy import DisjointSet

    number_of = {video_id: number for number, group in enumerate(groups) for video_id in group}
    joined, split_of = DisjointSet(range(len(groups))), [_first_given(group, given) for group in groups]
    too_wide = []
    for name, videos in links.items():
        roots = sorted({joined[number_of[video_id]] for video_id in videos})
        if len(roots) > 1 and joined.n_subsets - len(roots) + 1 < fewest:
            too_wide.append(name)
            continue
        split = min({split_of[root] for root in roots} - {""}, key=SPLITS.index, default="")
        first, *others = (root for root in roots if split_of[root] in ("", split))
        for root in others:
            joined.merge(first, root)
        split_of[joined[first]] = split
    return [[each for n in sorted(subset) for each in groups[n]] for subset in joined.subsets()], too_wide


def why_no_evaluation(
    groups: list[list[str]], splits: Mapping[str, str], weights: Mapping[str, float], grouped: bool
) -> str | None:
    """Return a message if val or test got no video although the corpus is `grouped` or large enough."""
    used = Counter(splits[video_id] for group in groups for video_id in group)
    empty = " and ".join(split for split in _EVALUATION if weights[split] and not used[split])
    if not empty or (not grouped and used.total() < MIN_VIDEOS_TO_EVALUATE):
        return None
    if len(groups) >= groups_needed(weights):
        return f"There is nothing in {empty}, as each group has a split or is too large. Try `--resplit`."
    why = "the videos of each group" if grouped else "videos with nearly the same text"
    return (
        f"There is nothing in {empty}: {why} stay together, which leaves {counted(len(groups), 'group')} "
        "for three splits. `--splits FILE` sets splits outright."
    )


def linked_groups(labels: Mapping[str, Set[str]]) -> list[list[str]]:
    """Return every video in a group with all that it is linked to by a chain of shared labels."""
    numbers: dict[str, int] = {}
    pairs = [(numbers.setdefault(label, n), n) for n, each in enumerate(labels.values()) for label in each]
    return _components(list(labels), np.array(pairs, np.intp).reshape(-1, 2).T)


def _quotas(videos: int, weights: Mapping[str, float]) -> dict[str, int]:
    quotas = {split: round(videos * weight / sum(weights.values())) for split, weight in weights.items()}
    for split in _EVALUATION:
        if videos >= MIN_VIDEOS_TO_EVALUATE and weights[split]:
            quotas[split] = max(quotas[split], 1)
    return quotas


def signature(words: Sequence[str]) -> Signature:
    """Return the MinHash signature of a text's word trigrams: 126 numbers."""
    hashes = np.array([crc32(word.encode()) for word in (*words, "", "")], np.uint64)
    runs = (hashes[:-2] * _MULTIPLIERS[0] + hashes[1:-1]) * _MULTIPLIERS[1] + hashes[2:]
    return ((runs * _MULTIPLIERS).min(axis=1) >> np.uint64(32)).astype(np.uint32)


def similar_groups(signatures: Mapping[str, Signature]) -> list[list[str]]:
    """Return every video in a group with all that it resembles, in time linear in their number."""
    if not signatures:
        return []
    table = np.stack(list(signatures.values()))
    pairs = np.concatenate([_similar_pairs(table, band) for band in range(_BANDS)], axis=1)
    return _components(list(signatures), pairs)


def _components(video_ids: list[str], pairs: NDArray[np.intp]) -> list[list[str]]:
    """Return the videos in connected groups, given the positions of the linked ones as 2 x pairs."""
    # SciPy is slow to load, and only `assemble` needs it.
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(video_ids), len(video_ids)))
    _, labels = csgraph.connected_components(graph, directed=False)
    members = defaultdict(list)
    for video_id, label in zip(video_ids, labels, strict=True):
        members[label].append(video_id)
    return list(members.values())


def _similar_pairs(table: NDArray[np.uint32], band: int) -> NDArray[np.intp]:
    """Return the rows of `table` that share a band's bucket and are similar, as 2 x pairs."""
    keys = table[:, band * _ROWS : (band + 1) * _ROWS].astype(np.uint64) @ _MULTIPLIERS[:_ROWS, 0]
    # Within a bucket, ordering by another hash brings the most alike together.
    order = np.lexsort((table[:, band * _ROWS - 1], keys))
    pairs = np.concatenate(
        [[order[:-gap], order[gap:]] for gap in range(1, _COMPARED_PER_BUCKET + 1)], axis=1
    )
    pairs = pairs[:, keys[pairs[0]] == keys[pairs[1]]]
    return pairs[:, (table[pairs[0]] == table[pairs[1]]).mean(axis=1) >= _MIN_SIMILARITY]
