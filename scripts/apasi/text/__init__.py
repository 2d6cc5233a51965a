"""Sentences, words and objects. Never imports torch."""
