"""The facts that an answer states. References and models' answers go through the same rules."""

from apasi.text.claims.facts import Fact, Reading
from apasi.text.claims.rules import is_anchored, read, verdict
from apasi.text.claims.tags import TYPES, tagged, type_of

__all__ = ["TYPES", "Fact", "Reading", "is_anchored", "read", "tagged", "type_of", "verdict"]
