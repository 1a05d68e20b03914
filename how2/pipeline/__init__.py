"""The stages as a whole: their config, running them in order, and the status of a work folder."""
