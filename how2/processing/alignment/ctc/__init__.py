"""The ctc aligner forces the text onto the letters that a wav2vec2-style model emits."""
