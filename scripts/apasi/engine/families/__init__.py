"""The families, by the `model_type` in a model's config."""

from apasi.engine.families.base import Family
from apasi.engine.families.llava import Llava
from apasi.engine.families.smolvlm import SmolVLM

FAMILIES: dict[str, type[Family]] = {"idefics3": SmolVLM, "llava": Llava}
