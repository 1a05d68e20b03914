"""WER, BLEU and ROUGE-L as the How2 paper measures them."""
