"""Train the SentencePiece model of one language."""

import io
from itertools import islice
from pathlib import Path

import sentencepiece

from how2.common.console import say
from how2.common.errors import How2Error
from how2.processing.text.language import base_language
from how2.processing.text.normalise import normalise

# All of How2's 300h, and enough for any vocabulary. Training holds them in memory.
_MAX_SENTENCES = 200_000
# These have so many characters that the rarest cannot each have a piece.
_LARGE_SCRIPTS = ("zh", "ja", "ko")


def train_pieces(text: Path, language: str, size: int, folder: Path) -> None:
    """Write `<language>.model` and `<language>.vocab` from a file of one sentence per line."""
    with text.open(encoding="utf-8", newline="\n") as file:
        step = 1 + sum(1 for _ in file) // _MAX_SENTENCES
        file.seek(0)
        sentences = [
            found for line in islice(file, 0, None, step) if (found := normalise(line, language=language))
        ]
    if not sentences:
        return
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=0.9995 if base_language(language) in _LARGE_SCRIPTS else 1.0,
            max_sentence_length=1 << 20,
            # The result would otherwise depend on the machine.
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise How2Error(
            f"SentencePiece cannot make {size} pieces of the '{language}' text. `assemble.vocabulary` must "
            f"exceed its number of distinct characters. ({str(error).rpartition('] ')[2].strip()})"
        ) from error
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    folder.mkdir(exist_ok=True)
    (folder / f"{language}.model").write_bytes(model.getvalue())
    lines = (f"{pieces.id_to_piece(number)}\t{pieces.get_score(number):g}\n" for number in range(len(pieces)))
    (folder / f"{language}.vocab").write_text("".join(lines), "utf-8")
    if len(pieces) < size:
        say(f"The '{language}' train text is small: SentencePiece made {len(pieces):,} pieces, not {size:,}.")
