"""`how2 align --out`: a TextGrid for each recording, as the Montreal Forced Aligner writes them."""
