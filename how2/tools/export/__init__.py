"""An assembled corpus in the formats of other toolkits."""

# Each has a module of its name, which defines FORMAT.
FORMATS = ("lhotse", "huggingface", "webdataset", "nemo", "textgrid", "ctm")
