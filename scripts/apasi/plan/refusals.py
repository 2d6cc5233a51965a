"""Why a model cannot work, told from the names of its files and a few small ones, without torch."""

from collections.abc import Callable, Collection
from importlib.util import find_spec
from pathlib import Path

from apasi.engine.families import LLAVA_TYPES, OTHER, family_of
from apasi.errors import UserError
from apasi.plan.models import DETECTOR
from apasi.records.detections import classes_of
from apasi.records.files import Record, read_json, read_text

# The image-text types of the transformers in envs/compute.txt, which a login node may not have.
TYPES = Path(__file__).with_name("image_text_types.txt")
INDEX, PROCESSOR = "model.safetensors.index.json", "processor_config.json"
NEEDED = {
    "image processor": ("preprocessor_config.json", PROCESSOR),
    "tokenizer": ("tokenizer.json", "tokenizer.model", "vocab.json"),
}
TEMPLATES = ("chat_template.jinja", "chat_template.json")


def check_folder(folder: Path, is_detector: bool = False) -> Record:
    names = [path.name for path in folder.iterdir() if path.exists()]  # a link may be broken
    return check_files(str(folder), names, lambda name: read_json(folder / name), is_detector)


def check_files(
    where: str, names: Collection[str], read: Callable[[str], Record], is_detector: bool = False
) -> Record:
    """Returns the model's config."""
    if "config.json" not in names:
        raise UserError(
            f"{where} has no config.json. Set `{DETECTOR if is_detector else 'model'}` to a whole "
            "model that save_pretrained() wrote, not to an adapter or to the folder above one."
        )
    return (_check_detector if is_detector else _check_describer)(where, names, read)


def _check_detector(where: str, names: Collection[str], read: Callable[[str], Record]) -> Record:
    config = found if isinstance(found := read("config.json"), dict) else {}
    fault = None
    if not any(
        str(name).endswith("ForObjectDetection") for name in config.get("architectures") or []
    ):
        fault = "is no object detector that transformers knows"
    elif "text_config" in config:
        fault = "must be told what to look for"
    elif "auto_map" in config:
        fault = "needs code from its own repository, which is never run"
    elif not classes_of(config.get("id2label") or {}):
        fault = "names none of its classes in config.json's `id2label`"
    elif not any(name in names for name in NEEDED["image processor"]):
        fault = f"has no {NEEDED['image processor'][0]}"
    if fault:
        raise UserError(
            f"{where} {fault}. Set `{DETECTOR}` to a model with named classes and its image "
            "processor, which AutoModelForObjectDetection loads, such as facebook/detr-resnet-50."
        )
    _check_weights(where, names, read)
    return config


def _check_describer(where: str, names: Collection[str], read: Callable[[str], Record]) -> Record:
    _check_type(f"{where}/config.json", config := read("config.json"))
    _check_weights(where, names, read)
    for part, files in NEEDED.items():
        if not any(name in names for name in files):
            raise UserError(
                f"{where} has no {part}: it lacks {' and '.join(files)}. Save the model's "
                "processor there too, with save_pretrained()."
            )
    brings_own = config["model_type"] in LLAVA_TYPES and family_of(config) != OTHER
    in_file = any(name in names for name in TEMPLATES)
    if not (brings_own or in_file or (PROCESSOR in names and read(PROCESSOR).get("chat_template"))):
        raise UserError(
            f"{where} has no chat template, so there is no way to prompt it. Use the model's "
            f"instruction-tuned version, or add {TEMPLATES[0]}."
        )
    return config


def _check_type(file: str, config: Record) -> None:
    kind = config.get("model_type") if isinstance(config, dict) else None
    if not isinstance(kind, str):
        raise UserError(f"{file} names no `model_type`. Set `model` to a transformers model.")
    if "mm_vision_tower" in config:
        raise UserError(
            f"{file} is in the original LLaVA's format, which transformers does not load. Use its "
            "port from llava-hf, as the presets llava-1.5-7b and llava-1.6-7b do, or convert it."
        )
    if family_of(config) == OTHER and not _is_image_text(kind):
        if "auto_map" in config:
            raise UserError(
                f"{file}: `{kind}` needs code from the model's own repository, which is never run. "
                "Use a version that transformers loads itself; its name often ends in -hf."
            )
        raise UserError(
            f"{file}: `{kind}` is not an image-text model that transformers knows. Set `model` to "
            "one that AutoModelForImageTextToText loads."
        )
    if config.get("is_encoder_decoder"):
        raise UserError(
            f"{file}: `{kind}` has an encoder and a decoder, and injection and DPO need a model "
            "that continues its prompt. Set `model` to a decoder-only one."
        )


def _is_image_text(kind: str) -> bool:
    if kind in read_text(TYPES).split():
        return True
    if not (find_spec("transformers") and find_spec("torch")):
        return False
    # It takes seconds, and a newer transformers knows more types.
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    return kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


def _check_weights(where: str, names: Collection[str], read: Callable[[str], Record]) -> None:
    if "model.safetensors" in names:
        return
    if INDEX not in names:
        raise UserError(
            f"{where} has no model.safetensors or {INDEX}. Other formats can run code, so they are "
            "never read. Convert the weights with save_pretrained(), or choose another revision."
        )
    if missing := sorted(set(read(INDEX).get("weight_map", {}).values()).difference(names)):
        raise UserError(f"{where} lacks {missing[0]}, which {INDEX} lists. Download it again.")
