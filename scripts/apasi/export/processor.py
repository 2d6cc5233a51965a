"""A processor that prompts the model, and prepares its photos, as training did."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from apasi.engine.families.vicuna import SYSTEM, Vicuna
from apasi.engine.model import Model
from apasi.errors import UserError

VICUNA_TEMPLATE = Path(__file__).with_name("vicuna.jinja")
# Larger than a tile and far from square, so that a limit, a crop or a split would show.
PROBE_SIZE, PROBE_PROMPT = (1500, 900), "What is this?"


def save(folder: Path, model: Model) -> None:
    if isinstance(model.family, Vicuna):
        model.processor.chat_template = _vicuna_template(model.family)
        # The template writes it, and text that went through both would start with two.
        model.tokenizer.add_bos_token = False
    model.processor.save_pretrained(folder)
    _check(transformers.AutoProcessor.from_pretrained(folder), model)


def _vicuna_template(family: Vicuna) -> str:
    """The spaces around special tokens depend on the tokenizer, so they are read off a prompt."""

    def around_text(image_last: bool) -> list[str]:
        turn = family.render("|", with_image=True, image_last=image_last).partition("USER: ")[2]
        return turn.removesuffix("ASSISTANT:").split("|")

    pieces = {
        "start": family.render("", with_image=False, image_last=False).partition(SYSTEM)[0],
        "system": SYSTEM,
        "image_before": around_text(image_last=False)[0],
        "image_after": around_text(image_last=True)[1],
    }
    lines = [f"{{%- set {name} = {json.dumps(text)} -%}}\n" for name, text in pieces.items()]
    return "".join(lines) + VICUNA_TEMPLATE.read_text()


def _check(saved: Any, model: Model) -> None:
    """A processor can forget an option when it is saved, and the model would only seem worse."""
    image = Image.radial_gradient("L").resize(PROBE_SIZE).convert("RGB")
    ours = model.processor(
        text=[model.render(PROBE_PROMPT, with_image=True)],
        images=[[image]],
        add_special_tokens=False,
        return_tensors="pt",
    )
    content = [{"type": "image", "image": image}, {"type": "text", "text": PROBE_PROMPT}]
    theirs = saved.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    for name in ("input_ids", "pixel_values"):
        if name in ours and not torch.equal(ours[name], theirs[name]):
            raise UserError(
                f"Once saved, this model's processor gives other `{name}` than in training, so "
                "nothing was exported. Load the adapter with peft, as docs/workflow.md shows."
            )
