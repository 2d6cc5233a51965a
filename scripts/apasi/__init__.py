"""Make a vision-language model hallucinate less, and measure whether it does."""

__version__ = "0.1.0"
