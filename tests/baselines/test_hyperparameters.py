import msgspec
import pytest

from how2.common.errors import How2Error
from how2.tools.baselines.runs import History
from how2.tools.baselines.tasks import TASKS, read_hparams
from how2.tools.baselines.tokenizer import Tokenizer

PAPER = read_hparams("paper", TASKS["mt"])


def history_of(hparams, scores, losses=None, higher_is_better=True):
    history = History()
    for score, loss in zip(scores, losses or [1.0] * len(scores), strict=True):
        assert not history.finished(hparams)
        history.tokens = 1
        history.close_epoch(hparams, loss, score, higher_is_better)
    return history


def test_the_rate_halves_after_two_epochs_without_gain_and_ten_end_the_run():
    history = history_of(PAPER, [5, 4, 6] + [6] * 10)
    rates = [0.0004] * 5 + [0.0004 / 2**halvings for halvings in (1, 1, 2, 2, 3, 3, 4, 4)]
    assert [epoch.learning_rate for epoch in history.epochs] == rates
    assert history.finished(PAPER)
    assert history.best.epoch == 3


def test_a_lower_wer_is_better_and_the_loss_breaks_ties():
    assert history_of(PAPER, [30, 20, 20, 25], [4, 3, 2, 1], higher_is_better=False).best.epoch == 3


def test_a_falling_loss_can_count_as_gain():
    scores, losses = [5, 4, 3], [3, 2, 1]
    assert history_of(PAPER, scores, losses).epochs[-1].stalled == 2
    assert (
        history_of(msgspec.structs.replace(PAPER, loss_is_gain=True), scores, losses).epochs[-1].stalled == 0
    )


def test_a_config_is_laid_over_the_papers(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("Learning-Rate: 1e-3\nbatch: 4\nMT:\n  batch: 5\nsum:\n")
    assert read_hparams(str(path), TASKS["mt"]) == msgspec.structs.replace(
        PAPER, learning_rate=0.001, batch=5
    )
    assert read_hparams(str(path), TASKS["asr"]).batch == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widht: 3", "`widht` is not a setting. Did you mean `width`"),
        ("asr:\n  layer: 3", "`asr.layer` is not a setting"),
        ("summary:\n  layers: 3", "`summary` is not a task's section"),
        ("mt: 3", "`mt` is not a task's section"),
        ("dropout: 1", "`dropout`: Expected"),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(How2Error, match=message):
        read_hparams(str(tmp_path / "mine.yaml"), TASKS["mt"])


@pytest.mark.parametrize("whole_words", [False, True])
def test_a_vocabulary_gives_its_text_back(whole_words):
    texts = ["não é ½ do green .", "it 's a warm-up", "x" * 40 + " y" * 5000]
    vocabulary = Tokenizer.learn(texts, 5000, whole_words)
    assert [vocabulary.decode(vocabulary.encode(text)) for text in texts] == texts


def test_a_vocabulary_has_one_entry_more_than_its_size():
    assert len(Tokenizer.learn([f"word{number}" for number in range(100)], 50, whole_words=True)) == 51
    with pytest.raises(How2Error, match="characters alone need 11"):
        Tokenizer.learn(["abc def"], 5)
