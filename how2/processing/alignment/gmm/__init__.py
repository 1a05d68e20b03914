"""The default aligner: Viterbi search over the US English GMM-HMM in the pocketsphinx wheel."""
