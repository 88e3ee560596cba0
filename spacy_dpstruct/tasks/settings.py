"""The settings that all components share."""

from dataclasses import dataclass


@dataclass
class Settings:
    """The settings of docs/components.md. They come from the config alone, so loading can change them."""

    overwrite: bool
    confidence: bool
    temperature: float
    max_length: int
    max_cells: int
    incorrect_spans_key: str | None = None
    entity_rate: float | None = None
    loss: str = "likelihood"
    decoding: str = "best"
    max_width: int | None = None
    pseudo_projective: bool = False
    threshold: float | None = None

    def width_limit(self, widest: int) -> int:
        """The widest span to predict, given the widest in the training data; 0 if that has none."""
        return self.max_width or widest or 8

    def __post_init__(self) -> None:
        for name in ("temperature", "max_length", "max_cells"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}.")
        if self.max_width is not None and self.max_width < 1:
            raise ValueError(f"max_width must be at least 1, not {self.max_width}.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is a probability, from 0 to 1, not {self.threshold}.")
        if self.decoding not in ("best", "min_risk"):
            raise ValueError(f"decoding must be best or min_risk, not {self.decoding!r}.")
        if self.entity_rate is not None and not 0 < self.entity_rate < 1:
            raise ValueError(f"entity_rate is a share of the words, between 0 and 1, not {self.entity_rate}.")
