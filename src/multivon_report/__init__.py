"""An eval gate for LLM features."""

__version__ = "0.2.0"
