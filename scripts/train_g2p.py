"""Train the grapheme-to-phoneme network on CMUdict and write it into the package.

usage: python scripts/train_g2p.py        (needs the neural extra; a few minutes on one core)

Each letter is first paired with the zero, one or two phones that it stands for, by hard EM. A small
network then learns that pairing from the letters around it and the choices made for the letters before.
One word in twenty is held out, and the error on those words is printed.
"""

import re
import zlib

import numba
import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from how2.processing.alignment.english import g2p
from how2.processing.alignment.english.pronouncer import Dictionary
from how2.processing.alignment.phones import PHONES

HIDDEN = 192
EPOCHS = 6
BATCH = 512
RAREST_SOUND = 30
# A sound is 0 (silent), a phone, or first * BASE + second. Phone 0 is noise and so in no word.
BASE = len(PHONES)


@numba.njit
def pair_letters(letters, phones, log_odds):
    """Each letter's sound in the likeliest pairing."""
    best = np.full((len(letters) + 1, len(phones) + 1), -np.inf)
    chosen = np.zeros(best.shape, np.int64)
    best[0, 0] = 0
    for i, letter in enumerate(letters):
        for j in range(len(phones) + 1):
            sound = 0
            for taken in range(min(2, len(phones) - j) + 1):
                if taken:
                    sound = sound * BASE + phones[j + taken - 1]
                if best[i, j] + log_odds[letter, sound] > best[i + 1, j + taken]:
                    best[i + 1, j + taken] = best[i, j] + log_odds[letter, sound]
                    chosen[i + 1, j + taken] = sound
    sounds, j = np.zeros(len(letters), np.int64), len(phones)
    for i in range(len(letters), 0, -1):
        sounds[i - 1] = chosen[i, j]
        j -= (chosen[i, j] > 0) + (chosen[i, j] >= BASE)
    return sounds


def pair_dictionary(entries):
    arrays = [(g2p.letter_ids(word), np.array(phones)) for word, phones in entries]
    counts = np.full((len(g2p.LETTERS), BASE * BASE), 0.01)
    for letters, phones in arrays:
        if len(letters) == len(phones):
            np.add.at(counts, (letters, phones), 1)
    counts[:, 0] = counts.sum(axis=1) / 10
    for _ in range(4):
        log_odds = np.log(counts / counts.sum(axis=1, keepdims=True))
        pairings = [pair_letters(letters, phones, log_odds) for letters, phones in arrays]
        counts[:] = 0.01
        np.add.at(counts, (np.concatenate([letters for letters, _ in arrays]), np.concatenate(pairings)), 1)
    return pairings


def examples(entries):
    pairings = pair_dictionary(entries)
    sounds, counts = np.unique(np.concatenate(pairings), return_counts=True)
    sounds = sounds[counts >= RAREST_SOUND]
    index = {sound: label for label, sound in enumerate(sounds)}
    inputs, targets = [], []
    for (word, _), pairing in zip(entries, pairings, strict=True):
        if all(sound in index for sound in pairing):
            labels = [0] * g2p.HISTORY + [index[sound] for sound in pairing]
            histories = np.array([labels[i : i + g2p.HISTORY] for i in range(len(word))])
            inputs.append(np.hstack([g2p.letter_inputs(word), g2p.history_inputs(histories, len(sounds))]))
            targets += labels[g2p.HISTORY :]
    return torch.tensor(np.vstack(inputs)), torch.tensor(targets), np.stack(np.divmod(sounds, BASE), axis=1)


def train(inputs, targets, sounds):
    torch.manual_seed(0)
    embedding = torch.nn.EmbeddingBag(g2p.LETTER_INPUTS + g2p.HISTORY * len(sounds), HIDDEN, mode="sum")
    torch.nn.init.normal_(embedding.weight, std=0.1)
    hidden, output = torch.nn.Linear(HIDDEN, HIDDEN), torch.nn.Linear(HIDDEN, len(sounds))
    network = torch.nn.Sequential(embedding, torch.nn.ReLU(), hidden, torch.nn.ReLU(), output)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = EPOCHS * -(-len(targets) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(targets)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
            optimiser.step()
            schedule.step()
    weights = {
        "embedding": embedding.weight,
        "hidden": hidden.weight.T,
        "hidden_bias": hidden.bias,
        "output": output.weight.T,
        "output_bias": output.bias,
    }
    return {name: value.detach().numpy().astype(np.float16) for name, value in weights.items()}


def main():
    dictionary = Dictionary()
    words = [word for word in dictionary.entries if re.fullmatch("[a-z']+", word)]
    held_out = {word for word in words if zlib.crc32(word.encode()) % 20 == 0}
    entries = [(word, dictionary.pronunciations(word)[0]) for word in words if word not in held_out]
    inputs, targets, sounds = examples(
        [(word, phones) for word, phones in entries if len(phones) <= 2 * len(word)]
    )
    np.savez_compressed(g2p.WEIGHTS, sounds=sounds.astype(np.uint8), **train(inputs, targets, sounds))

    errors = phones = first = offered = 0
    for word in held_out:
        right, guesses = dictionary.pronunciations(word), g2p.guess_pronunciations(word) or [()]
        errors += min(Levenshtein.distance(guesses[0], each) for each in right)
        phones += len(right[0])
        first += guesses[0] in right
        offered += any(guess in right for guess in guesses)
    print(f"{len(held_out)} held-out words: {errors / phones:.1%} phone errors")
    print(
        f"exactly right: {first / len(held_out):.1%} first guesses, {offered / len(held_out):.1%} any guess"
    )


if __name__ == "__main__":
    main()
