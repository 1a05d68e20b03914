"""Find the audio in which a text is spoken: a copy of a recipe's video, or one of several sound tracks."""
