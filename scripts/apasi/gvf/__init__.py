"""Grounded Visual Factualization: its examples, its loss and its training."""
