"""Speech and visual features, and the archives that hold them."""
