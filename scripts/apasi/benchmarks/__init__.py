"""Scorers. Never imports torch."""
