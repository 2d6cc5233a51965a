"""GVF's loss and gradients, against transformers' plain forward pass and against enumeration."""

from contextlib import nullcontext
from itertools import pairwise, product
from pathlib import Path
from tempfile import mkdtemp

import pytest
import torch
import transformers

import oracles
from apasi.engine.forward import TREE_ATTENTION, attention
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.gvf import training
from apasi.gvf.loss import Losses
from apasi.gvf.rows import Examples
from apasi.train import setup, supervised
from apasi.train.execution import Execution

GAMMA = {"existence": 1.0, "color": 3.0, "ocr": 0.5}
SETTINGS = {
    **{"seed": 0, "iteration": 1, "finetune": 1, "epochs": 1, "batch": 4, "shuffle": "examples"},
    **{"lr": 1e-6, "projector_lr": 1e-6, "warmup": 0.0, "max_grad_norm": 0.0},
    **{"weights": "all", "rank": 4, "alpha": 8.0, "dropout": 0.0, "lambda": 0.0, "gamma": GAMMA},
}


def example(photo, prompt, answer, *claims):
    """A claim is its type, its text in the answer, and the texts that contradict it."""
    spans = [(kind, answer.index(text), len(text), false) for kind, text, false in claims]
    placed = [
        {"type": kind, "start": start, "end": start + length, "true": [], "false": false}
        for kind, start, length, false in spans
    ]
    return {"photo": photo, "prompt": prompt, "answer": answer, "claims": placed}


# The first step has three answers about one photo, and the second is short.
RECORDS = [
    example("0", "What is it?", "a dog is near a cat.", ("existence", "dog", ["cat", "red boat"])),
    example("1", "Say it.", "the cup.", ("ocr", "cup", None)),
    example(
        "0", "What is it?", "a red car.", ("color", "red", ["the"]), ("existence", "car", ["a"])
    ),
    example("0", "Is it a cat?", "cat", ("existence", "cat", ["dog", "boat"])),
    example("3", "Go on.", "a boat is near the red cup."),
]


def prepared(folder, photos, settings, records=RECORDS):
    model = Model.load(folder)
    examples = Examples(Vision(model), records, photos)
    if settings["weights"] == "all":
        return examples, setup.unfreeze(model, Execution(Path()))
    tuned, noise = setup.add_adapter(model, settings), torch.Generator().manual_seed(0)
    for weight in setup.trained_weights(tuned).values():  # with B at zero, A has no gradient
        weight.data += 0.01 * torch.randn(weight.shape, generator=noise).to(weight)
    return examples, tuned


def gradients(tuned):
    weights = setup.trained_weights(tuned).items()
    return {name: weight.grad.clone() for name, weight in weights if weight.grad is not None}


def trained(folder, photos, settings, scratch, steps, records=RECORDS):
    """The examples, each step's log, and the first step's gradients."""
    examples, tuned = prepared(folder, photos, settings, records)
    execution, seen = Execution(Path(mkdtemp(dir=scratch)), micro_batch=3), []

    class Watch(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            seen.append(gradients(tuned))

    with attention(examples.model, TREE_ATTENTION) if examples.model.is_fast else nullcontext():
        trainer = training.make_trainer(tuned, examples, steps, settings, execution)
        trainer.add_callback(Watch())
        return examples, trainer.loop.run(trainer).steps, seen[0]


def chance(model, record, photo, before, value, ends=False):
    """Of `value`, after the prompt and `before`."""

    def logp(text, finished=False):
        answer = {"prompt": record["prompt"], "text": text, "finished": finished}
        return oracles.answer_logp(model.network, model, answer, photo, "text") if text else 0

    return (logp(before + value, ends) - logp(before.rstrip())).exp()


def by_hand(folder, photos, settings, step):
    """Mean cross-entropy a token, as transformers takes it, and a pass for every value."""
    examples, tuned = prepared(folder, photos, settings)
    model, total, tokens, contradiction = examples.model, 0, 0, 0
    for record, photo in ((RECORDS[n], examples.photos[n]) for n in step):
        start = oracles.inputs_of(model, record["prompt"], photo)["input_ids"].shape[1]
        end = model.tokenizer.convert_ids_to_tokens(model.end_ids[0])
        inputs = oracles.inputs_of(model, record["prompt"], photo, record["answer"] + end)
        labels = inputs["input_ids"].clone()
        labels[:, :start] = -100
        tokens += (count := labels.shape[1] - start)
        total += model.network(**inputs, labels=labels, use_cache=False).loss * count
        for claim in record["claims"]:
            given = model, record, photo, record["answer"][: claim["start"]]
            if claim["false"] is None:
                wrong = 1 - chance(*given, record["answer"][claim["start"] : claim["end"] + 1])
            else:
                wrong = sum(chance(*given, value) for value in claim["false"])
                true = chance(*given, record["answer"][claim["start"] : claim["end"]])
                wrong = wrong / (wrong + true)
            contradiction += GAMMA[claim["type"]] * wrong / len(step)
    (loss := total / tokens + settings["lambda"] * contradiction).backward()
    return {"loss": loss.item(), "contradiction": contradiction.item()}, gradients(tuned)


def gap(ours, theirs):
    """Of the weight that differs most. Softmax ignores a key's bias, whose gradient is noise."""
    largest = max(float(gradient.norm()) for gradient in theirs.values())
    names = [name for name, gradient in theirs.items() if gradient.norm() > 1e-5 * largest]
    return max(oracles.relative_gap(ours[name], theirs[name]) for name in names)


@pytest.mark.parametrize("weights", ["all", "lora"])
def test_lambda_0_is_plain_cross_entropy_and_more_adds_the_contradictions(
    any_folder, photos, weights, tmp_path
):
    found, step = [], [2, 1, 0, 3]
    for weight in (0.0, 20.0):
        settings = SETTINGS | {"weights": weights, "lambda": weight}
        _, log, ours = trained(any_folder, photos, settings, tmp_path, [step, [4]])
        expected, theirs = by_hand(any_folder, photos, settings, step)
        assert {key: log[0][key] for key in expected} == pytest.approx(expected, rel=1e-4)
        assert ours.keys() == theirs.keys()
        assert gap(ours, theirs) < 1e-3
        assert log[1]["loss"] == pytest.approx(log[1]["cross_entropy"])  # it has no anchor
        found.append(ours)
    assert gap(*found) > 0.1
    assert any("patch_embed" in name for name in ours) == (weights == "all")


@pytest.mark.parametrize("folder", ["llava"], indirect=True)
def test_lambda_lowers_the_chance_of_contradicting_claims(folder, photos, tmp_path):
    record, left = RECORDS[3], []
    for weight in (0.0, 1.0, 10.0):
        settings = SETTINGS | {"lambda": weight, "lr": 3e-5}
        examples, *_ = trained(folder, photos, settings, tmp_path, [[0, 1, 2, 3]] * 4)
        given = examples.model, record, photos[0], ""
        left.append(sum(chance(*given, v) for v in record["claims"][0]["false"]).item())
    assert left[0] > left[1] > left[2]


@pytest.mark.parametrize("folder", ["smolvlm"], indirect=True)
@torch.no_grad()
def test_the_loss_is_the_expectation_of_the_papers_indicator(folder, photos):
    """Over every way to go on for two tokens, with values that are the starts of one another."""
    model, prompt = Model.load(folder), "What is it?"
    start = oracles.inputs_of(model, prompt, photos[0], "a cup is")
    count = len(model.network.lm_head.weight)
    every = {name: tensor.repeat_interleave(count, 0) for name, tensor in start.items()}
    tokens = torch.arange(count, device=model.device)[:, None]
    every |= {"input_ids": torch.cat([every["input_ids"], tokens], 1), "attention_mask": None}
    every["input_ids"][model.network.config.image_token_id, -1] = 0  # it is in no value
    first, second = model.network(**every, logits_to_keep=2).logits.softmax(-1).unbind(1)
    chances = first[0, :, None] * second

    verdicts = set()
    values = ["dog", "tree", "tree.", "dog cat", "cat", "cat boat"]
    for true, false in [(values[:2], values[2:]), (values[2:], values[:2])]:
        spelt = {tuple(model.answer_ids(value, False)): value for value in values}
        claimed = dict.fromkeys(values, 0.0)
        for a, b in product(range(count), repeat=2):
            if value := spelt.get((a, b)) or spelt.get((a,)):
                claimed[value] += float(chances[a, b])
        expected = sum(claimed[value] for value in false) / sum(claimed.values())
        record = example("0", prompt, f"a cup is {true[0]}", ("color", true[0], false))
        record["claims"][0]["true"] = true[1:]
        found = Losses(Examples(Vision(model), [record], photos), GAMMA, False)([0])
        assert 0.01 < expected < 0.99
        assert float(found["contradiction"]) == pytest.approx(3 * expected, rel=1e-4)
        assert float(found["indicator"]) == 3 * (max(values, key=claimed.get) in false)
        verdicts.add(float(found["indicator"]))
    assert verdicts == {0, 3}


@pytest.mark.parametrize("folder", ["llava"], indirect=True)
@torch.no_grad()
def test_a_wording_that_is_not_listed_is_no_escape(folder, photos):
    model = Model.load(folder)
    losses = Losses(Examples(Vision(model), RECORDS, photos), GAMMA, False)
    before, (unlisted,) = losses([3]), model.answer_ids("horse", False)
    push = 200 * torch.eye(len(model.network.lm_head.weight), device=model.device)[unlisted]
    model.network.lm_head.register_forward_hook(lambda _, __, logits: logits + push)
    after = losses([3])
    assert after["cross_entropy"] > before["cross_entropy"] + 100
    assert float(after["contradiction"]) == pytest.approx(float(before["contradiction"]), rel=1e-3)


def test_steps_cover_each_example_once_a_round_and_can_keep_a_photos_together():
    records = [{"photo": str(number % 7)} for number in range(30)]
    for shuffle in ("examples", "photos"):
        settings = SETTINGS | {"shuffle": shuffle, "epochs": 2}
        steps = training.draw_steps(records, settings, 45)
        assert list(map(len, steps)) == ([4] * 11 + [1]) * 2
        order = [number for step in steps for number in step]
        rounds = [order[first : first + 30] for first in (0, 30, 60)]
        assert all(sorted(one) == list(range(30)) for one in rounds)
        assert rounds[0] != rounds[1]
        changes = sum(a % 7 != b % 7 for a, b in pairwise(order[:30]))
        assert (changes == 6) == (shuffle == "photos")


@pytest.mark.gpu_check
def test_the_parity_check_of_fine_tuning(folder, photos, monkeypatch):
    model = Model.load(folder, "bf16")
    examples = Examples(Vision(model), RECORDS, photos)
    supervised.check(examples, [0, 1, 2, 3], model.compiles)
    row = examples.row
    monkeypatch.setattr(examples, "row", lambda a: (r := row(a), r.end.fill_(2**30))[0])
    with pytest.raises(UserError, match="In training, the engine disagrees"):
        supervised.check(examples, [0, 1, 2, 3], model.compiles)
