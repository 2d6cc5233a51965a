"""Hallucination self-injection: from descriptions to preference pairs."""
