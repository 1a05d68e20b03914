"""The work folder: where its files lie, and how its manifests are read and joined."""
