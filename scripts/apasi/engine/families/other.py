"""Any other image-text model. What a family would state is read from its chat template."""

from typing import Any

from apasi.engine.families.base import Family

PROJECTORS = ("multi_modal_projector", "connector", "visual.merger")
ANSWER = "Zebras"


class Other(Family):
    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__(network, processor)
        modules = dict(network.named_modules())
        self.projector = next((name for name in PROJECTORS if f"model.{name}" in modules), None)
        turns = [
            {"role": role, "content": [{"type": "text", "text": text}]}
            for role, text in (("user", "What?"), ("assistant", ANSWER))
        ]
        before, _, self._after = processor.apply_chat_template(turns).partition(ANSWER)
        prompt = self.render("What?", with_image=False, image_last=False)
        self.answer_space = " " * (before.endswith(" ") and not prompt.endswith(" "))

    @property
    def marker(self) -> str:
        return str(getattr(self.processor, "image_token", "<image>"))

    def end_ids(self) -> list[int]:
        """The template's own comes first: Gemma lists <eos> before <end_of_turn>."""
        closing = self.processor.tokenizer.encode(self._after, add_special_tokens=False)
        return sorted(super().end_ids(), key=lambda token: token not in closing)

    def render(self, prompt: str, with_image: bool, image_last: bool) -> str:
        text, tokenizer = super().render(prompt, with_image, image_last), self.processor.tokenizer
        # Some templates leave the first token to the tokenizer.
        if tokenizer.encode("")[:1] == [tokenizer.bos_token_id]:
            return tokenizer.bos_token + text.removeprefix(tokenizer.bos_token)
        return text
