"""Prompts as LLaVA's files write them."""

MARKER = "<image>"


def bare(question: str) -> str:
    return question.replace(MARKER, "").strip()
