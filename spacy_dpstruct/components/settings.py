"""The settings that all components share."""

from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass
class Settings:
    """They come from the config alone, so `spacy.load(..., config=...)` can change them."""

    overwrite: bool
    confidence: bool
    temperature: float
    max_length: int
    max_cells: int
    incorrect_spans_key: str | None = None
    entity_rate: float | None = None
    loss: str = "likelihood"
    decoding: str = "best"

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Self:
        """From a factory's arguments, which spaCy needs spelt out to check a config."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def __post_init__(self) -> None:
        for name in ("temperature", "max_length", "max_cells"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}.")
        if self.decoding not in ("best", "min_risk"):
            raise ValueError(f"decoding must be best or min_risk, not {self.decoding!r}.")
        if self.entity_rate is not None and not 0 < self.entity_rate < 1:
            raise ValueError(f"entity_rate is a share of the words, between 0 and 1, not {self.entity_rate}.")
