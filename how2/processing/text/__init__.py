"""This package reads subtitles, splits them into sentences and normalises text."""
