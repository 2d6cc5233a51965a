"""What LLaVA-1.5 and LLaVA-1.6 share: CLIP's tower, and their authors' `vicuna_v1` template."""

from functools import cached_property

from torch import Tensor

from apasi.engine.families.base import FastFamily, Picture

SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)
SYSTEMS = {"llava_v1": SYSTEM.replace("user", "human")}  # VHTest asks with this one
WORD_START = "\u2581"


class Vicuna(FastFamily):
    projector = "multi_modal_projector"
    answer_space = ""  # SentencePiece marks the start of a text as a space by itself

    @cached_property
    def _restart(self) -> dict[str, str]:
        """The original tokenises the text after <s> and after the image as texts of their own.

        So each gains a space. The forms of Llama's tokenizer add it after a special token always,
        never, or unless one is there. This is what to write for a text that starts with "" or " ".
        """
        tokenizer = self.processor.tokenizer

        def written(start: str) -> str:
            tokens = tokenizer.tokenize(f"{tokenizer.bos_token}{start}A")
            return start + " " * ("".join(tokens).count(WORD_START) == len(start))

        return {start: written(start) for start in ("", " ")}

    def render(self, prompt: str, with_image: bool, image_last: bool) -> str:
        if not with_image:
            turn = f"{prompt} "
        elif image_last:
            turn = f"{prompt}\n{self.marker}{self._restart[' ']}"
        else:
            turn = f"{self.marker}{self._restart['']}\n{prompt} "
        start = self.processor.tokenizer.bos_token + self._restart[""]
        return f"{start}{SYSTEMS.get(self.template, SYSTEM)} USER: {turn}ASSISTANT:"

    def look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        return self.over_tiles(self._tower, batch)

    def _tower(self, tiles: Tensor) -> Tensor:
        config = self.network.config
        layers = self.network.model.vision_tower(tiles, output_hidden_states=True).hidden_states
        drop_class_token = int(config.vision_feature_select_strategy == "default")
        return layers[config.vision_feature_layer][:, drop_class_token:]
