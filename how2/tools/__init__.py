"""The commands that read a corpus: report, export, verify, topics, translate, baselines and score."""
