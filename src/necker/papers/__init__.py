"""The claims of both papers as experiments, which `necker paper` runs and draws."""

from necker.papers.patterns import Patterns
from necker.papers.reproduction import EXPERIMENTS, Reproduction, reproduce

__all__ = ["EXPERIMENTS", "Patterns", "Reproduction", "reproduce"]
