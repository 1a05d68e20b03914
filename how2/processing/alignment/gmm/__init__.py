"""The default aligner: Viterbi search over CMU Sphinx's US English GMM-HMM."""
