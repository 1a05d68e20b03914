"""Convert between text and token ids: SentencePiece pieces, or whole words for summaries."""

from collections.abc import Sequence
from io import BytesIO

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from how2.common.errors import How2Error

PAD, UNKNOWN, START, END = range(4)

_SPECIAL_TOKENS = 4
_MAX_LINE_BYTES = 1 << 24


class Tokenizer:
    """A SentencePiece model, kept as bytes so that it fits in a checkpoint."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, texts: Sequence[str], size: int, whole_words: bool = False) -> "Tokenizer":
        """Return a tokenizer of at most `size` entries, and one more for padding."""
        characters = set("".join(texts))
        if not characters:
            raise How2Error("The train split's text holds no words.")
        if size < (least := len(characters | {" "}) + _SPECIAL_TOKENS):
            raise How2Error(f"`vocabulary` is {size}, and this text's characters alone need {least}.")
        model = BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="word" if whole_words else "unigram",
            vocab_size=size + 1,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=_MAX_LINE_BYTES,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            # The pieces depend on the number of threads.
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def encode(self, text: str, limit: int | None = None) -> list[int]:
        """Return the ids of the text's first `limit` tokens, followed by END."""
        return [*self._processor.encode(text)[:limit], END]

    def decode(self, numbers: Sequence[int]) -> str:
        """Return the text of some token ids."""
        return " ".join(self._processor.decode(list(numbers)).split())
