import itertools

import msgspec
import pytest

torch = pytest.importorskip("torch")

from how2.tools.baselines.batches import padded  # noqa: E402
from how2.tools.baselines.layers import Bidirectional  # noqa: E402
from how2.tools.baselines.model import EncoderDecoder, PaddedBatch  # noqa: E402
from how2.tools.baselines.search import beam_search  # noqa: E402
from how2.tools.baselines.tasks import TASKS, read_hparams  # noqa: E402
from how2.tools.baselines.tokenizer import END  # noqa: E402

pytestmark = pytest.mark.usefixtures("torch")
eight_models = pytest.mark.parametrize(("task", "visual"), list(itertools.product(TASKS, (None, 6))))


def network_of(task, hparams, sources, targets, visual):
    """A network needs only the length of each tokenizer."""
    source = None if TASKS[task].reads_speech else range(sources)
    return EncoderDecoder(TASKS[task], hparams, source, range(targets), visual)


def small_network(task, visual, targets=12, seed=0):
    torch.manual_seed(seed)
    hparams = msgspec.structs.replace(read_hparams("paper", TASKS[task]), width=16)
    network = network_of(task, hparams, 12, targets, visual).eval()
    if network.encoder.shift:
        torch.nn.init.normal_(network.encoder.shift.weight)
    return network


def random_example(task, length):
    source = torch.randn(4 * length - 3, 43) if TASKS[task].reads_speech else torch.randint(3, 12, (length,))
    return source, torch.randint(4, 12, (9 - length,)), torch.randn(1 + length % 3 if task == "sum" else 1, 6)


def batch_of(examples):
    return PaddedBatch(list(range(len(examples))), *map(padded, zip(*examples, strict=True)))


@pytest.mark.parametrize(
    ("task", "plain", "multimodal"), [("asr", 13.73, 13.82), ("stt", 13.73, 13.82), ("mt", 8.34, 8.99)]
)
def test_the_papers_sizes_give_its_parameter_counts(task, plain, multimodal):
    hparams = read_hparams("paper", TASKS[task])
    for visual, millions in ((None, plain), (2048, multimodal)):
        network = network_of(task, hparams, hparams.vocabulary + 1, hparams.vocabulary + 1, visual)
        assert round(sum(each.numel() for each in network.parameters()) / 1e6, 2) == millions


def test_the_pyramid_keeps_a_quarter_of_the_frames():
    encoder = small_network("asr", None).encoder
    assert encoder.halving == {2, 3}
    assert encoder(padded([torch.randn(100, 43), torch.randn(1, 43)]), None).lengths.tolist() == [25, 1]


def test_a_padded_layer_equals_torchs_bidirectional_one():
    ours, theirs = Bidirectional(torch.nn.LSTM, 3, 4), torch.nn.LSTM(3, 4, bidirectional=True)
    backwards = {f"{name}_reverse": value for name, value in ours.backwards.state_dict().items()}
    theirs.load_state_dict(ours.forwards.state_dict() | backwards)
    sequences = [torch.randn(length, 3) for length in (2, 5)]
    for sequence, output in zip(sequences, ours(*padded(sequences)), strict=True):
        torch.testing.assert_close(output[: len(sequence)], theirs(sequence)[0])


@eight_models
def test_a_padded_batch_equals_its_sentences_one_by_one(task, visual):
    network = small_network(task, visual)
    examples = [random_example(task, length) for length in (1, 7, 2, 6, 3)]
    singles = [batch_of([example]) for example in examples]
    torch.testing.assert_close(network(batch_of(examples)), sum(map(network, singles)))
    for beam in (1, 10):
        outputs = beam_search(network, batch_of(examples), beam, 40)
        assert outputs == [beam_search(network, single, beam, 40)[0] for single in singles]
    assert len(set(map(tuple, outputs))) > 1


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_what_trying_everything_does(seed):
    network = small_network("mt", None, targets=7, seed=seed)
    source, _, visual = random_example("mt", 4)
    outputs = [list(each) for length in range(4) for each in itertools.product((4, 5, 6), repeat=length)]

    def loss_per_token(output):
        return network(batch_of([(source, torch.tensor([*output, END]), visual)])).item() / (len(output) + 1)

    found = beam_search(network, batch_of([(source, source, visual)]), beam=200, max_output=4)
    assert found == [min(outputs, key=loss_per_token)]


@eight_models
def test_every_parameter_gets_a_gradient_under_mixed_precision(task, visual):
    network = small_network(task, visual).train()
    with torch.autocast("cpu", torch.bfloat16), torch.backends.mkldnn.flags(False, allow_tf32=None):
        network(batch_of([random_example(task, length) for length in (5, 7)])).backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert parameter.grad.any(), name
