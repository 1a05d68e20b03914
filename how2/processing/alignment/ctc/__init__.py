"""The second aligner: forced alignment over the letters that a wav2vec2-style model hears."""
