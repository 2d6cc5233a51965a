"""The facts that an answer states. References and models' answers go through the same rules."""

from apasi.text.claims.facts import Reading
from apasi.text.claims.rules import verdict
from apasi.text.claims.tags import TYPES, tagged, type_of

__all__ = ["TYPES", "Reading", "tagged", "type_of", "verdict"]
