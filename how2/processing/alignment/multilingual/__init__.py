"""Turn the written words of other languages into phones, with eSpeak NG."""
