"""Which family a model belongs to. Planning asks too, so this imports no torch."""

from apasi.records.files import Record

# By the `model_type` in a model's config.
FAMILIES = {
    "idefics3": "apasi.engine.families.smolvlm:SmolVLM",
    "llava": "apasi.engine.families.llava:Llava",
    "llava_next": "apasi.engine.families.llava_next:LlavaNext",
    "qwen2_vl": "apasi.engine.families.qwen2_vl:Qwen2VL",
}
OTHER = "apasi.engine.families.other:Other"
LLAVA_TYPES = ("llava", "llava_next")
VICUNA_TOKENS = 32064  # Llama 2's vocabulary, as the port to transformers pads it


def family_of(config: Record) -> str:
    """The name of its class. `OTHER` is for the models that the fast engine does not run."""
    kind = config.get("model_type", "")
    if kind in LLAVA_TYPES and not _is_vicuna_with_clip(config):
        return OTHER
    return FAMILIES.get(kind, OTHER)


def _is_vicuna_with_clip(config: Record) -> bool:
    """LLaVA's classes also hold Mistral, Yi, Llama 3 and others, which are prompted otherwise."""
    text, vision = config.get("text_config", {}), config.get("vision_config", {})
    return (
        text.get("model_type", "llama") == "llama"
        and text.get("vocab_size", VICUNA_TOKENS) <= VICUNA_TOKENS
        and vision.get("model_type", "clip_vision_model") == "clip_vision_model"
        and not isinstance(config.get("vision_feature_layer"), list)
    )
