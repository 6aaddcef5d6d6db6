"""Settings, their defaults and the TOML file that changes them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import platformdirs

APP = "ggmm-stream"
LOWEST_FALSE_ACCEPT_RATE = 0.001  # the calibration has too few strangers to support less
HIGHEST_FALSE_ACCEPT_RATE = 0.2


@dataclass(frozen=True)
class Config:
    gallery: Path = field(default_factory=lambda: platformdirs.user_data_path(APP) / "gallery")
    method: Literal["adapted", "paper"] = "adapted"
    false_accept_rate: float = 0.01
    embedding_model: Path | None = None


def load_config(path: Path | None = None) -> Config:
    return Config(**tomllib.loads(path.read_text("utf-8-sig"))) if path else Config()
