"""The four tasks, and what the paper reports for them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    """One of the paper's tasks, with its metric and what it reads and writes."""

    name: str
    metric: str
    # Table 2: the plain model, then the multimodal one.
    published: tuple[float, float]
    reads_speech: bool = False
    translates: bool = False
    summarises: bool = False

    def title(self, multimodal: bool) -> str:
        """Return the model's name for messages, such as "multimodal asr"."""
        return f"multimodal {self.name}" if multimodal else self.name


TASKS = {
    task.name: task
    for task in (
        Task("asr", "wer", (19.4, 18.0), reads_speech=True),
        Task("mt", "bleu", (54.4, 54.4), translates=True),
        Task("stt", "bleu", (36.0, 37.2), reads_speech=True, translates=True),
        Task("sum", "rouge-l", (53.9, 54.9), summarises=True),
    )
}
