"""Train the grapheme-to-phoneme network or the stress network on CMUdict and write it into the package.

usage: python scripts/train_g2p.py phones|stress        (needs the neural extra; a few minutes on one core)

For phones, each letter is first paired with the zero, one or two that it stands for, by hard EM. A small
network then learns that pairing from the letters around it and the choices made for the letters before.
One word in twenty is held out, and the error on those words is printed.
"""

import argparse
import re
import zlib

import numba
import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from how2.processing.alignment.english import g2p
from how2.processing.alignment.english.pronouncer import cmudict, listed_pronunciations
from how2.processing.alignment.phones import PHONES

HIDDEN = 192
STRESS_HIDDEN = 48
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


def train(inputs, targets, rows, width):
    torch.manual_seed(0)
    embedding = torch.nn.EmbeddingBag(rows, width, mode="sum")
    torch.nn.init.normal_(embedding.weight, std=0.1)
    hidden, output = torch.nn.Linear(width, width), torch.nn.Linear(width, int(targets.max()) + 1)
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


def train_phones(entries, held_out):
    inputs, targets, sounds = examples(
        [(word, phones) for word, phones in entries if len(phones) <= 2 * len(word)]
    )
    weights = train(inputs, targets, g2p.LETTER_INPUTS + g2p.HISTORY * len(sounds), HIDDEN)
    np.savez_compressed(g2p.WEIGHTS, sounds=sounds.astype(np.uint8), **weights)

    errors = phones = first = offered = 0
    for word in held_out:
        right, guesses = listed_pronunciations(word), g2p.guess_pronunciations(word) or [()]
        errors += min(Levenshtein.distance(guesses[0], each) for each in right)
        phones += len(right[0])
        first += guesses[0] in right
        offered += any(guess in right for guess in guesses)
    print(f"{len(held_out)} held-out words: {errors / phones:.1%} phone errors")
    print(
        f"exactly right: {first / len(held_out):.1%} first guesses, {offered / len(held_out):.1%} any guess"
    )


def stresses(phones):
    return [int(phone.stress) for phone in phones if phone.stress]


def train_stress(entries, held_out):
    pronunciations = [phones for _, phones in entries if stresses(phones)]
    inputs = torch.tensor(np.vstack([*map(g2p.stress_inputs, pronunciations)]))
    targets = torch.tensor([stress for phones in pronunciations for stress in stresses(phones)])
    np.savez_compressed(g2p.STRESS_WEIGHTS, **train(inputs, targets, g2p.STRESS_INPUTS, STRESS_HIDDEN))

    listed = (listed_pronunciations(word)[0] for word in held_out)
    pairs = [(stresses(each), stresses(g2p.with_stress(each))) for each in listed if len(stresses(each)) > 1]
    primary = np.mean([true[guess.index(1)] == 1 for true, guess in pairs])
    whole = np.mean([true == guess for true, guess in pairs])
    print(f"{len(pairs)} held-out words of several syllables, given their phones:")
    print(f"primary stress right in {primary:.1%}, and every mark in {whole:.1%}")


def main():
    trainers = {"phones": train_phones, "stress": train_stress}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("network", choices=trainers)
    trainer = trainers[parser.parse_args().network]
    words = [word for word in cmudict() if re.fullmatch("[a-z']+", word)]
    held_out = {word for word in words if zlib.crc32(word.encode()) % 20 == 0}
    trainer([(word, listed_pronunciations(word)[0]) for word in words if word not in held_out], held_out)


if __name__ == "__main__":
    main()
