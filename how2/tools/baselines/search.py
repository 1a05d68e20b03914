"""Decode by batched beam search. A sentence's result does not depend on the others in its batch."""

import torch
from torch import Tensor

from how2.tools.baselines.batches import Batches
from how2.tools.baselines.model import EncoderDecoder, PaddedBatch
from how2.tools.baselines.tokenizer import END, PAD, START, UNKNOWN

# An output with more tokens than this per encoder state is a loop, and is cut off.
_MAX_LENGTH_RATIO = 3
# The tokens allowed beyond that ratio, for short sources.
_LENGTH_MARGIN = 30


@torch.inference_mode()
def beam_search(network: EncoderDecoder, batch: PaddedBatch, beam: int, max_output: int) -> list[list[int]]:
    """Return each source's output with the highest log-probability per token, without its END."""
    decoder = network.decoder
    state, memories = network.start(batch)
    limits = (memories[0].mask.sum(1) * _MAX_LENGTH_RATIO + _LENGTH_MARGIN).clamp(max=max_output)
    waiting = torch.arange(len(state), device=state.device)
    # Sentences x hypotheses, from one hypothesis each. One that has ended keeps its place and its score.
    scores = torch.zeros(len(state), 1, device=state.device)
    tokens = torch.full((len(state), 1, 1), START, device=state.device)
    outputs: list[list[int]] = [[] for _ in state]
    while len(waiting):
        state = decoder.step(decoder.embedding(tokens[..., -1]), state, memories)
        following = _allowed(decoder.logits(state).float().log_softmax(-1), _ended(tokens, scores))
        candidates = (scores[..., None] + following).flatten(1)
        scores, chosen = candidates.topk(min(beam, candidates.size(1)))
        parents = torch.arange(len(waiting), device=state.device)[:, None], chosen // following.size(-1)
        state = state[parents]
        tokens = torch.cat([tokens[parents], chosen[..., None] % following.size(-1)], dim=-1)

        done = _ended(tokens, scores).all(1) | (limits[waiting] < tokens.size(-1))
        if done.any():
            for row in done.nonzero()[:, 0]:
                outputs[int(waiting[row])] = _best(tokens[row, :, 1:], scores[row])
            waiting, state, scores, tokens = waiting[~done], state[~done], scores[~done], tokens[~done]
            memories = [memory.rows(~done) for memory in memories]
    return outputs


def _ended(tokens: Tensor, scores: Tensor) -> Tensor:
    return (tokens[..., -1] == END) | (tokens[..., -1] == PAD) | scores.isinf()


def _allowed(log_probabilities: Tensor, ended: Tensor) -> Tensor:
    """Mask the next tokens, so that an ended hypothesis gets padding for free and the others real tokens."""
    log_probabilities[..., [UNKNOWN, START]] = -torch.inf
    log_probabilities.masked_fill_(ended[..., None], -torch.inf)
    log_probabilities[..., PAD] = torch.where(ended, 0.0, -torch.inf)
    return log_probabilities


def _best(tokens: Tensor, scores: Tensor) -> list[int]:
    per_token = scores / (tokens != PAD).sum(1).clamp(min=1)
    ended = (tokens == END).any(1) & scores.isfinite()
    # A loop that was cut off is likely token by token, yet worse than anything that ended.
    best = per_token.masked_fill(ended.any() & ~ended, -torch.inf).argmax()
    return [token for token in tokens[best].tolist() if token not in (PAD, END)]


def hypotheses(model: EncoderDecoder, batches: Batches, beam: int, device: torch.device) -> list[str]:
    """Return the outputs in the examples' order. Decoding is in float32, so that batching changes nothing."""
    texts = [""] * len(batches.examples)
    model.to(device).eval()
    for batch in batches.load(batches.in_order(model.hparams.batch), device, "decode"):
        outputs = beam_search(model, batch, beam, model.hparams.max_output)
        for position, output in zip(batch.positions, outputs, strict=True):
            texts[position] = model.target.decode(output)
    return texts
