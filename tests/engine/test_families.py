"""Prompts and photos against what the models' authors publish. docs/models.md names the sources."""

import shutil

import pytest
import torch
import transformers
import yaml
from PIL import Image
from test_training import SETTINGS
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from apasi import WORKFLOW
from apasi.bench import standins
from apasi.engine import plain
from apasi.engine.families import OTHER, family_of
from apasi.engine.families.vicuna import SYSTEM, WORD_START
from apasi.engine.generation import Request
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.records.files import file_digest, write_json
from apasi.records.photos import Photo
from apasi.train import setup
from apasi.train.execution import Execution
from apasi.train.pairs import Pairs

QUESTION, ANSWER = "Is it a dog?", "It is a dog."
# From llava-hf/llava-1.5-7b-hf's tokenizer_config.json.
HUB_TOKENIZER = {
    "tokenizer_class": "LlamaTokenizer",
    "add_bos_token": True,
    "add_prefix_space": None,
    "legacy": False,
    "extra_special_tokens": {"image_token": "<image>"},
    "pad_token": "<pad>",
    "padding_side": "left",
}


def saved(image, path):
    image.save(path)
    return Photo(path.stem, str(path), file_digest(path))


def preset(name):
    return yaml.safe_load((WORKFLOW / "config" / "models" / f"{name}.yaml").read_text())


@pytest.fixture(scope="module")
def sentencepiece():
    """Byte-pair merges over text that gains one leading space, as Llama's original has it."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(special_tokens=standins.SPECIAL, show_progress=False)
    core.train_from_iterator([f"{SYSTEM} USER: \n {QUESTION} ASSISTANT: {ANSWER}"], trainer)
    core.pre_tokenizer = None
    core.normalizer = normalizers.Sequence(
        [normalizers.Prepend(WORD_START), normalizers.Replace(" ", WORD_START)]
    )
    return core


@pytest.mark.parametrize("family", ["llava", "llava-next"])
@pytest.mark.parametrize(
    "form", [{}, {"legacy": True}, {"tokenizer_class": "PreTrainedTokenizerFast"}]
)
def test_llava_gets_the_originals_tokens_from_each_form_of_its_tokenizer(
    model_folders, sentencepiece, family, form, tmp_path
):
    folder = shutil.copytree(model_folders[family], tmp_path / "model")
    sentencepiece.save(str(folder / "tokenizer.json"))
    ends = {"bos_token": "<s>", "eos_token": "</s>"}
    write_json(folder / "tokenizer_config.json", HUB_TOKENIZER | ends | form)
    model = Model.load(folder)
    start, image, end = map(sentencepiece.token_to_id, ["<s>", "<image>", "</s>"])

    def original(turn):
        """LLaVA tokenises the text on each side of the marker alone."""
        before, *after = f"{SYSTEM} USER: {turn} ASSISTANT: {ANSWER}".split("<image>")
        rest = [token for text in after for token in [image, *sentencepiece.encode(text).ids]]
        return [start, *sentencepiece.encode(before).ids, *rest, end]

    picture, answer = {"ids": torch.tensor([image])}, model.answer_ids(ANSWER, finished=True)
    assert model.prompt_ids(QUESTION, None) + answer == original(QUESTION)
    assert model.prompt_ids(QUESTION, picture) + answer == original(f"<image>\n{QUESTION}")
    assert model.prompt_ids(QUESTION, picture, True) + answer == original(f"{QUESTION}\n<image>")


def test_qwen_is_prompted_in_chatml(model_folders):
    model = Model.load(model_folders["qwen2-vl"])
    image = "<|vision_start|><|image_pad|><|vision_end|>"
    chat = (
        "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
        "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
    )
    assert model.render(QUESTION, True, image_last=True) == chat.format(QUESTION + image)
    ids = model.prompt_ids(QUESTION, None) + model.answer_ids(ANSWER, finished=True)
    assert model.tokenizer.decode(ids) == chat.format(QUESTION) + ANSWER + "<|im_end|>"


def test_another_models_answer_follows_and_ends_as_its_template_has_it(other_folder):
    model = Model.load(other_folder)
    turns = [
        {"role": role, "content": [{"type": "text", "text": text}]}
        for role, text in (("user", QUESTION), ("assistant", ANSWER))
    ]
    ids = model.prompt_ids(QUESTION, None) + model.answer_ids(ANSWER, finished=True)
    assert model.tokenizer.decode(ids) + "\n" == model.processor.apply_chat_template(turns)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("llava-1.5-7b", [24 * 24] * 4),
        # The whole photo's tile, and then the rows of the grid that are not padding, each ended.
        ("llava-1.6-7b", [576 + 36 * 49, 576 + 24 * 25, 576 + 48 * 49, 576 + 38 * 49]),
        # One for each 28 by 28 pixels, between the limits.
        ("qwen2-vl-7b", [23 * 17, 2 * 2, 35 * 35, 40 * 32]),
    ],
)
def test_a_real_photos_tokens_and_room_for_the_longest_answer(name, counts, tmp_path):
    network, processor = standins.build(standins.FULL_SIZE[name], None, torch.device("meta"))
    assert 7e9 < network.num_parameters() < 8.4e9
    vision = Vision(Model(network, processor))
    sizes = (640, 480), (20, 20), (2048, 2048), (1120, 896)
    photos = [saved(Image.new("RGB", size), tmp_path / f"{size[0]}.png") for size in sizes]
    assert [vision.pixels(photo)["input_ids"].shape[1] for photo in photos] == counts
    assert vision.most_tokens() == max(counts)
    assert max(counts) + 100 + 1024 <= preset(name).get("train", SETTINGS)["max_length"]


def test_qwens_limit_holds_against_the_hubs_own(model_folders, tmp_path):
    folder = shutil.copytree(model_folders["qwen2-vl"], tmp_path / "model")
    (folder / "processor_config.json").unlink()
    hubs = {"min_pixels": 3136, "max_pixels": 12845056, "patch_size": 14, "merge_size": 2}
    names = {"image_processor_type": "Qwen2VLImageProcessor", "processor_class": "Qwen2VLProcessor"}
    write_json(folder / "preprocessor_config.json", hubs | names)
    limited = Model.load(folder, processor_options=preset("qwen2-vl-7b")["processor"])
    assert 1200 < Vision(limited).most_tokens() <= 1280 < Vision(Model.load(folder)).most_tokens()
    with pytest.raises(UserError, match=r"refuses .*thin.png.*aspect ratio"):
        Vision(limited).pixels(saved(Image.new("RGB", (900, 3)), tmp_path / "thin.png"))


def test_a_wide_photo_keeps_its_edge_in_every_engine(any_folder, tmp_path):
    stock = pytest.importorskip("apasi.train.stock")
    model, image = Model.load(any_folder), Image.new("RGB", (600, 200))
    vision, black = Vision(model), saved(image, tmp_path / "black.png")
    image.paste("red", (0, 0, 60, 200))
    striped = saved(image, tmp_path / "striped.png")
    pixels = vision.pixels(striped)["pixel_values"]
    assert (pixels - vision.pixels(black)["pixel_values"]).max() > 1.5

    generating = plain.inputs_of(model, [Request(QUESTION, striped, 1)], [[]])
    assert torch.equal(generating["pixel_values"].cpu(), pixels)
    pair = {"id": striped.id, "prompt": "Say.", "chosen": "a", "rejected": "b", "finished": True}
    pairs, tuned = Pairs(vision, [pair], [striped], 2048), setup.add_adapter(model, SETTINGS)
    trainer = stock.make_trainer(tuned, pairs, SETTINGS, Execution(tmp_path))
    assert torch.equal(
        trainer.data_collator([{"numbers": [0]}])["pixel_values"].chunk(2)[0], pixels
    )


@pytest.mark.parametrize("kind", [transformers.LlavaConfig, transformers.LlavaNextConfig])
def test_llava_with_another_language_model_is_not_prompted_as_vicuna(kind):
    def family(**text):
        return family_of(kind(text_config=text).to_dict())

    assert family(model_type="llama", vocab_size=32064) != OTHER
    assert family(model_type="mistral", vocab_size=32064) == OTHER
    assert family(model_type="llama", vocab_size=128320) == OTHER
