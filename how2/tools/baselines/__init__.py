"""The How2 paper's four tasks, each plain and multimodal."""
