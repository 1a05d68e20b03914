"""From subtitle files to spoken sentences, and from sentences to text features."""
