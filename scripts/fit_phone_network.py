"""Fit the aligner's phone network on Common Voice and on learners of English. Needs the neural extra.

usage: python scripts/fit_phone_network.py [--data ../shared] [--epochs 36]

The English GMM aligns each clip first. The network learns those states from distorted copies of the clips,
and three times on the way it joins the GMM to align them again. The result is written into the package.
The recordings that alignment_sets.py holds out are never read. It takes about ten minutes on one core.
"""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from alignment_sets import FITTING, common_voice, learners
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.gmm import network
from how2.processing.alignment.gmm.boundaries import KINDS
from how2.processing.alignment.gmm.frontend import mel_filters, normalise, squared_spectra, to_cepstra
from how2.processing.alignment.gmm.mixtures import NUM_CEPS
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.gmm.network import DILATIONS, FRAMES_PER_STEP, INPUT_FRAMES, NO_SPEECH
from how2.processing.alignment.gmm.search import GARBAGE_SENONE, Search, Tuning
from how2.processing.alignment.multilingual.pronouncer import EspeakPronouncer
from how2.processing.alignment.phones import NEAREST_ENGLISH, SILENCE
from how2.processing.alignment.tokens import split_words
from how2.processing.alignment.windows import Passage
from how2.records import SAMPLE_RATE, Sentence

WIDTH, BOTTLENECK = 160, 48
OUTPUTS = len(NEAREST_ENGLISH) * STATES
# A batch is this many runs of this many steps.
BATCH_RUNS, RUN_STEPS = 24, 64
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 4e-3, 0.1, 0.08
# The shares of the epochs after which the clips are aligned again.
REALIGN_AFTER = (0.1, 0.25, 0.5)
# The share of all languages' prior in each one's own.
PRIOR_SMOOTHING = 0.2
NO_LABEL = -100
# The offset is so high that no word is skipped.
GMM_ALONE = Tuning(1.0, 0.0, llr_offset=3, stray_word_cost=0.7, edge_run_cost=1e3, anchor_tolerance=0)
COMBINED = GMM_ALONE._replace(gmm_weight=0.5, network_weight=1.0)
# The mel filters for vocal tract length perturbation.
WARPED_FILTERS = [mel_filters(warp) for warp in np.geomspace(0.84, 1.19, 15)]
FILTERS = mel_filters()
BIN_HERTZ = np.linspace(0, SAMPLE_RATE / 2, len(WARPED_FILTERS[0]))


def power_spectra(samples):
    squares = np.concatenate(list(squared_spectra([samples])))
    return squares[:, ::2] + squares[:, 1::2]


@cache
def pronouncer(language):
    return Pronouncer() if language == "en" else EspeakPronouncer(language)


class Utterance:
    """A recording's power spectra, its search graph, and the network's output that each frame should have."""

    def __init__(self, recording, model):
        self.language, self.spectra = recording.language, power_spectra(recording.samples)
        self.spectra = self.spectra[: len(self.spectra) // FRAMES_PER_STEP * FRAMES_PER_STEP]
        reader = pronouncer(self.language)
        _, tokens = split_words([Sentence(id="", video_id="", text=recording.text)], reader.split, False)
        self._words = [each for each in zip(tokens, reader.lattices(tokens), strict=True) if each[1]]
        self._model, self.labels = model, None

    def align(self, weights, tuning):
        """Label the frames, or leave no labels if a word is not found."""
        cepstra, mixtures, count = (
            to_cepstra([self.spectra @ FILTERS]),
            self._model.mixtures,
            len(self._words),
        )
        scores = network.PhoneScores(weights, cepstra)
        is_loud = cepstra[:, 0] > np.percentile(cepstra[:, 0], [10, 95]).mean()
        is_speech = np.repeat(scores.is_speech, FRAMES_PER_STEP) if tuning.network_weight else is_loud
        normalise(cepstra, is_speech, mixtures.mean_cepstrum(SILENCE * STATES + 1))
        passage = Passage(np.arange(count), np.zeros(count), np.full(count, scores.steps / STEP_RATE))
        search = Search(self._model, tuning, self._words, np.tile([-np.inf, np.inf], (count, 1)), passage)
        path = search.run(lambda _: mixtures, cepstra, scores)
        labels = np.where(path.outputs == GARBAGE_SENONE, NO_LABEL, path.outputs)
        self.labels = labels if np.isin(passage.tokens, path.tokens).all() else None


def synthetic_music(random, seconds=8):
    """Return notes of random timbres and envelopes, some with vibrato, and beats of noise."""
    music = np.zeros(seconds * SAMPLE_RATE)
    for _ in range(random.integers(1, 5)):
        time = np.arange(int(SAMPLE_RATE * 2 ** random.uniform(-3, 1.5))) / SAMPLE_RATE
        envelope = (1 - np.exp(-time * 10 ** random.uniform(0.5, 2.5))) * np.exp(-time * random.uniform(0, 6))
        overtones = random.random(12) * np.arange(1, 13) ** -random.uniform(0.3, 2)
        cycle = overtones @ np.sin(
            np.outer(np.arange(1, 13), np.linspace(0, 2 * np.pi, 1024, endpoint=False))
        )
        phase, lowest = time + random.choice([0, 3e-4]) * np.sin(35 * time), 2 ** random.uniform(6, 9)
        for start in range(0, len(music) - len(time), len(time)):
            note = cycle[(1024 * lowest * 2 ** (random.integers(14) / 12) * phase).astype(int) % 1024]
            music[start : start + len(time)] += note * envelope
    beats = np.exp(-(np.arange(len(music)) % random.integers(3000, 16000)) / random.uniform(100, 2000))
    drums = lfilter([1], [1, -random.uniform(0, 0.98)], random.normal(size=len(music))) * beats
    return music / music.std() + random.choice([0.01, 0.2, 0.7]) * drums / drums.std()


def backgrounds(random):
    """Return the mel energies of pieces of music and of coloured noise."""
    sounds = [synthetic_music(random) for _ in range(120)]
    sounds += [
        lfilter([1], [1, -pole], random.normal(size=8 * SAMPLE_RATE))
        for pole in 1 - np.geomspace(1, 0.01, 60)
    ]
    return [power_spectra((2000 * each / each.std()).astype(np.int16)) @ FILTERS for each in sounds]


def distorted(utterance, noises, random):
    """Return the mel energies and labels at another tempo, vocal tract length, room, noise and channel."""
    spoken = np.flatnonzero(utterance.labels != NO_SPEECH)
    first, end = max(spoken[0] - random.integers(50), 0), spoken[-1] + random.integers(1, 50)
    filters = WARPED_FILTERS[random.integers(len(WARPED_FILTERS))]
    energies = utterance.spectra[first:end] @ filters
    frames = np.arange(0, len(energies) - 1, random.uniform(0.85, 1.45))
    before, share = frames.astype(int), frames[:, None] % 1
    energies = (1 - share) * energies[before] + share * energies[before + 1]
    labels = utterance.labels[first + frames.round().astype(int)]
    if random.random() < 0.2:
        decay = random.uniform(0.6, 0.9)
        energies += random.uniform(0.05, 0.6) * lfilter([0, 0, 1 - decay], [1, -decay], energies, axis=0)
    if random.random() < 0.4:
        # Some of the noise goes on for so long that no speech is near.
        more = random.integers(400) if random.random() < 0.15 else 0
        energies, labels = np.pad(energies, ((0, more), (0, 0))), np.append(labels, [NO_SPEECH] * more)
        noise = noises[random.integers(len(noises))]
        noise = noise[(random.integers(len(noise)) + np.arange(len(labels))) % len(noise)]
        level = np.exp(np.log(energies[labels != NO_SPEECH].mean(axis=0) / noise.mean(axis=0) + 1e-9).mean())
        energies += noise * min(level, energies.mean() / noise.mean()) * 10 ** random.uniform(-2.5, 0)
    if random.random() < 0.25:
        passes = (random.uniform(0, 350) < BIN_HERTZ) & (random.uniform(3200, 5000) > BIN_HERTZ)
        energies *= passes @ FILTERS / FILTERS.sum(axis=0)
        energies += (
            energies.mean() * 10 ** random.uniform(-7, -3.5) * random.uniform(0.5, 1.5, energies.shape)
        )
    if random.random() < 0.25:
        # A low bit rate leaves holes in the spectrum.
        energies *= np.exp(gaussian_filter(random.normal(0, random.uniform(1, 5), energies.shape), 1))
    return (energies * 10 ** random.uniform(-1, 1)).astype(np.float32), labels.astype(int)


def epoch(utterances, languages, noises, random):
    """Return the inputs, the label and the language of each step, with the clips joined in threes."""
    inputs, labels, spoken_in = [], [], []
    for group in np.array_split(random.permutation(utterances), len(utterances) // 3):
        energies, own = zip(*(distorted(each, noises, random) for each in group), strict=True)
        cepstra = np.concatenate([to_cepstra([each]) for each in energies])
        inputs.append(network.network_inputs(cepstra, np.arange(len(cepstra))))
        inputs[-1] *= np.exp(random.normal(0, 0.12, NUM_CEPS) + random.normal(0, 0.1)).astype(np.float32)
        labels += own
        spoken_in += [
            np.full(len(run), languages.index(each.language)) for each, run in zip(group, own, strict=True)
        ]
    inputs, labels, spoken_in = map(np.concatenate, (inputs, labels, spoken_in))
    frames = np.arange(-INPUT_FRAMES[0], len(labels) - INPUT_FRAMES[-1], FRAMES_PER_STEP)
    stacked = inputs[frames[:, None] + INPUT_FRAMES].reshape(len(frames), -1)
    return map(
        torch.from_numpy, (stacked, labels[frames + random.integers(2, size=len(frames))], spoken_in[frames])
    )


class Tdnn(torch.nn.Module):
    """The network of `PhoneScores`, with batch normalisation. Similar phones partly share their outputs."""

    def __init__(self):
        super().__init__()
        sizes = [NUM_CEPS * len(INPUT_FRAMES), *[3 * WIDTH] * len(DILATIONS)]
        self.layers = torch.nn.ModuleList(torch.nn.Linear(size, WIDTH, bias=False) for size in sizes)
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(WIDTH) for _ in sizes)
        self.bottleneck = torch.nn.Linear(WIDTH, BOTTLENECK, bias=False)
        # An output's weights are the sum of its own, its nearest English phone's and its broad class's.
        groups = np.arange(len(NEAREST_ENGLISH)), np.array(NEAREST_ENGLISH), KINDS[NEAREST_ENGLISH]
        sharing = np.hstack(
            [weight * np.eye(max(each) + 1)[each] for weight, each in zip((0.5, 1, 1), groups, strict=True)]
        )
        self.sharing = torch.tensor(np.kron(sharing, np.eye(STATES)), dtype=torch.float32)
        self.shared = torch.nn.Parameter(0.02 * torch.randn(self.sharing.shape[1], BOTTLENECK + 1))

    def forward(self, inputs):
        """Return the logits of steps x runs x inputs, less the steps at either end that lack context."""
        runs = inputs.shape[1]
        hidden = self.norms[0](self.layers[0](inputs.flatten(0, 1))).relu()
        for layer, norm, dilation in zip(self.layers[1:], self.norms[1:], DILATIONS, strict=True):
            gap = dilation * runs
            change = norm(
                layer(torch.cat([hidden[: -2 * gap], hidden[gap:-gap], hidden[2 * gap :]], 1))
            ).relu()
            # A unit is dropped for a whole run, which takes few random numbers.
            kept = torch.nn.functional.dropout(torch.ones(runs, WIDTH), DROPOUT)
            hidden = hidden[gap:-gap] + (change.view(-1, runs, WIDTH) * kept).flatten(0, 1)
        output = self.sharing @ self.shared
        return torch.addmm(output[:, -1], self.bottleneck(hidden), output[:, :-1].T)

    @torch.no_grad()
    def weights(self, priors):
        """Return the arrays that `PhoneScores` takes, with the batch normalisation folded in."""
        scales = [norm.weight / (norm.running_var + norm.eps).sqrt() for norm in self.norms]
        matrices = [layer.weight.T * scale for layer, scale in zip(self.layers, scales, strict=True)]
        biases = [
            norm.bias - norm.running_mean * scale for norm, scale in zip(self.norms, scales, strict=True)
        ]
        output = self.sharing @ self.shared
        arrays = {
            "input": matrices[0],
            "input_bias": biases[0],
            "layers": torch.stack(matrices[1:]).reshape(-1, 3, WIDTH, WIDTH),
            "layer_biases": torch.stack(biases[1:]),
            "bottleneck": self.bottleneck.weight.T,
            "output": output[:, :-1].T,
            "output_bias": output[:, -1],
        }
        return {name: each.detach().numpy().copy() for name, each in arrays.items()} | {
            "priors": np.float32(priors)
        }


def count_priors(utterances):
    """Return the outputs' shares of the frames: by language, and over all."""
    counts = defaultdict(lambda: np.full(OUTPUTS, 0.1))
    for each in utterances:
        counts[each.language] += np.bincount(each.labels[each.labels != NO_LABEL], minlength=OUTPUTS)
    # Silence has the same share in all, whatever the pauses around their clips.
    for own in counts.values():
        own[NO_SPEECH] = (own.sum() - own[NO_SPEECH]) / 3
        own /= own.sum()
    overall = np.mean(list(counts.values()), axis=0)
    return {name: own + PRIOR_SMOOTHING * (overall - own) for name, own in counts.items()}, overall


def fit(recordings, epochs):
    """Return the weights. The loss adds each language's log priors, so the network learns likelihoods."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random, model, tdnn = np.random.default_rng(0), AcousticModel(), Tdnn()
    utterances, noises = [Utterance(each, model) for each in recordings], backgrounds(random)
    optimiser = torch.optim.AdamW(tdnn.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)
    overall, margin = np.full(OUTPUTS, 1 / OUTPUTS), sum(DILATIONS)
    for number in range(epochs):
        if number in (0, *(round(share * epochs) for share in REALIGN_AFTER)):
            weights = tdnn.weights(overall)
            for each in utterances:
                each.align(weights, COMBINED if number else GMM_ALONE)
            aligned = [each for each in utterances if each.labels is not None]
            priors, overall = count_priors(aligned)
            log_priors = torch.tensor(np.log(list(priors.values())), dtype=torch.float32)
        inputs, labels, languages = epoch(aligned, list(priors), noises, random)
        starts = random.permutation(np.arange(margin, len(labels) - RUN_STEPS - margin, RUN_STEPS))
        batches, losses = np.array_split(starts, len(starts) // BATCH_RUNS), []
        for index, batch in enumerate(batches):
            progress = (number + index / len(batches)) / epochs
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * np.interp(
                progress, [0, 0.02, 0.4, 1], [0.1, 1, 1, 0]
            )
            steps = torch.from_numpy(np.arange(-margin, RUN_STEPS + margin)[:, None] + batch)
            own = steps[margin:-margin].ravel()
            loss = torch.nn.functional.cross_entropy(
                tdnn(inputs[steps]) + log_priors[languages[own]], labels[own]
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        print(f"Epoch {number + 1}: {len(aligned)} clips, loss {np.mean(losses):.3f}", flush=True)
    return tdnn.weights(overall)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--epochs", type=int, default=36)
    options = parser.parse_args()
    recordings = [
        each for each in (*common_voice(options.data), *learners(options.data)) if each.part == FITTING
    ]
    if not recordings:
        parser.error(f"{options.data} has no data/common-voice")
    weights = fit(recordings, options.epochs)
    np.savez_compressed(network.WEIGHTS, **{name: each.astype(np.float16) for name, each in weights.items()})


if __name__ == "__main__":
    main()
