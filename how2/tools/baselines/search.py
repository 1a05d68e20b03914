"""Batched beam search. A sentence's result does not depend on the others in its batch."""

import torch
from torch import Tensor

from how2.tools.baselines.network import Batch, Network
from how2.tools.baselines.vocabulary import END, PAD, START, UNKNOWN

# An output far longer than its encoded source is a loop, and not worth following.
_LENGTH_RATIO, _LENGTH_MARGIN = 3, 30


@torch.inference_mode()
def beam_search(network: Network, batch: Batch, beam: int, max_output: int) -> list[list[int]]:
    """Each source's output with the highest log-probability per token, without its END."""
    decoder = network.decoder
    state, memories = network.start(batch)
    limits = (memories[0].mask.sum(1) * _LENGTH_RATIO + _LENGTH_MARGIN).clamp(max=max_output)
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
            for sentence, found, totals in zip(
                waiting[done].tolist(), tokens[done], scores[done], strict=True
            ):
                outputs[sentence] = _best(found[:, 1:], totals)
            waiting, state, scores, tokens = waiting[~done], state[~done], scores[~done], tokens[~done]
            memories = [memory.rows(~done) for memory in memories]
    return outputs


def _ended(tokens: Tensor, scores: Tensor) -> Tensor:
    return (tokens[..., -1] == END) | (tokens[..., -1] == PAD) | scores.isinf()


def _allowed(log_probabilities: Tensor, ended: Tensor) -> Tensor:
    """An ended hypothesis goes on with padding, for free. The others go on with real tokens."""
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
