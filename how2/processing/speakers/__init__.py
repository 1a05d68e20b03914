"""Who speaks when: diarization of each video, and one id for each voice in the corpus."""
