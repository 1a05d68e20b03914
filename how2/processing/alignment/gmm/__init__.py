"""The default aligner is a Viterbi search over CMU Sphinx's US English GMM-HMM."""
