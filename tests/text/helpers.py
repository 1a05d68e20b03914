"""These are short ways to make cues and to read the sentences that they give."""

from how2.processing.text.cues import Cue
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import parse_subtitles


def cues_of(*texts, seconds=2):
    return [Cue(text, seconds * number, seconds * (number + 1)) for number, text in enumerate(texts)]


def sentences(cues, **options):
    return [sentence.text for sentence in split_sentences(cues, **options)]


def sentences_in(file_text, **options):
    return sentences(parse_subtitles(file_text).cues, **options)


def timed(found):
    return [(sentence.text, sentence.start, sentence.end) for sentence in found]
