"""The settings that all components share."""

from dataclasses import dataclass


@dataclass
class Settings:
    """The settings that the factories take, with their defaults.

    They come from the config alone, so `spacy.load` can change them.
    """

    overwrite: bool = False
    confidence: bool = True
    temperature: float = 1.0
    max_length: int = 10_000
    max_cells: int = 2**20
    incorrect_spans_key: str | None = None
    entity_rate: float | None = None
    loss: str = "likelihood"
    decoding: str = "best"
    max_width: int | None = None
    pseudo_projective: bool = False
    threshold: float | None = None
    hard_breaks: bool = False

    def width_limit(self, widest: int) -> int:
        """Return the widest span to predict. widest: the widest in the training data, or 0 for none."""
        return self.max_width or widest or 8

    def __post_init__(self) -> None:
        for name in ("temperature", "max_length", "max_cells"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}.")
        if self.max_width is not None and self.max_width < 1:
            raise ValueError(f"max_width must be at least 1, not {self.max_width}.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is a probability, from 0 to 1, not {self.threshold}.")
        if self.entity_rate is not None and not 0 < self.entity_rate < 1:
            raise ValueError(f"entity_rate is a share of the words, between 0 and 1, not {self.entity_rate}.")
