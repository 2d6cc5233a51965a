import math
import random
from pathlib import Path
from tempfile import mkdtemp

import peft
import pytest
import torch
import torch.nn.functional as F
import transformers

import oracles
from apasi.bench.standins import WORDS
from apasi.engine import adapters, forward
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.train import fast, setup
from apasi.train.batches import draw_steps
from apasi.train.execution import Execution
from apasi.train.pairs import Pairs

# For tests of the loop, in which a family has no part.
ON_TWO_FAMILIES = pytest.mark.parametrize("folder", ["smolvlm", "llava"], indirect=True)
# Seven pairs in batches of four: the second step is short.
SETTINGS = {
    "seed": 0,
    "iteration": 1,
    "beta": 0.1,
    "epochs": 1,
    "batch": 4,
    "lr": 1e-3,
    "projector_lr": 1e-4,
    "warmup": 0.0,
    "max_grad_norm": 0.0,
    "rank": 4,
    "alpha": 8.0,
    "dropout": 0.0,
    "max_length": 2048,
}


def records_of(photos):
    rng = random.Random(0)

    def sentence():
        return " ".join(rng.choices(WORDS, k=rng.randint(2, 9))) + ". "

    records = []
    for n, photo in enumerate(photos):
        start, end = sentence() * (n % 3), sentence() * (n % 2)
        sides = {side: (start + sentence() + end).strip() for side in ("chosen", "rejected")}
        records.append({"id": photo.id, "prompt": "Say " + "it " * n, "finished": n < 4} | sides)
    records[-1]["rejected"] = records[-1]["chosen"] + " a dog."  # one branch is empty
    return records


def prepared(folder, photos, settings, precision="fp32", adapter=None, moved=False):
    model = Model.load(folder, precision, adapter=adapter)
    pairs = Pairs(Vision(model), records_of(photos), photos, settings["max_length"])
    tuned = setup.add_adapter(model, settings)
    if moved:  # with B at zero, A has no gradient and a comparison could not fail
        noise = torch.Generator().manual_seed(0)
        for weight in trained(tuned).values():
            weight.data += 0.01 * torch.randn(weight.shape, generator=noise).to(weight)
    return pairs, tuned


def afresh(scratch, micro_batch):
    return Execution(Path(mkdtemp(dir=scratch)), micro_batch)


def trained(tuned):
    return {
        name: w for name, w in tuned.named_parameters() if w.requires_grad and ".ref" not in name
    }


class Gradients(transformers.TrainerCallback):
    def __init__(self, tuned):
        self.weights, self.steps = trained(tuned), []

    def on_pre_optimizer_step(self, *_, **__):
        self.steps.append({name: weight.grad.clone() for name, weight in self.weights.items()})


def through(engine, folder, photos, settings, micro_batch, scratch, checkpointing=False):
    """Each step's loss and gradients."""
    pairs, tuned = prepared(folder, photos, settings, moved=True)
    if checkpointing:
        pairs.model.decoder.gradient_checkpointing_enable({"use_reentrant": False})
    gradients = Gradients(tuned)
    trainer = engine.make_trainer(tuned, pairs, settings, afresh(scratch, micro_batch))
    # TRL takes an adapter that has already moved for the reference; here that is the base model.
    if "ref" in tuned.peft_config:
        tuned.delete_adapter("ref")
    trainer.add_callback(gradients)
    with fast.training(pairs.model) if engine is fast else forward.attention(pairs.model, "sdpa"):
        losses = [step["loss"] for step in trainer.loop.run(trainer).steps]
    return losses, gradients.steps


def by_hand(folder, photos, settings):
    pairs, tuned = prepared(folder, photos, settings, moved=True)
    model, weights = pairs.model, trained(tuned)
    base = Model.load(folder).network
    optimiser = setup.optimiser(weights, settings)
    steps = draw_steps(len(pairs), settings)
    schedule = transformers.get_cosine_schedule_with_warmup(optimiser, 0, len(steps))
    losses, gradients = [], []
    for step in steps:
        cases = [(model, pairs.records[n], photos[n], settings["max_length"]) for n in step]
        gains = [oracles.margin(tuned, *case) - oracles.margin(base, *case) for case in cases]
        loss = -F.logsigmoid(settings["beta"] * torch.stack(gains)).mean()
        optimiser.zero_grad()
        loss.backward()
        losses.append(loss.item())
        gradients.append({name: weight.grad.clone() for name, weight in weights.items()})
        optimiser.step()
        schedule.step()
    return losses, gradients


def assert_same(ours, theirs):
    assert ours[0] == pytest.approx(theirs[0], rel=1e-4)
    assert abs(theirs[0][0] - math.log(2)) > 1e-3
    for our_step, their_step in zip(ours[1], theirs[1], strict=True):
        assert our_step.keys() == their_step.keys()
        assert any("modules_to_save" in name for name in our_step)
        worst = max(oracles.relative_gap(our_step[name], their_step[name]) for name in our_step)
        assert worst < 1e-4


# Adam divides by a gradient's size, so a large rate would turn rounding into a different model.
PARITY = SETTINGS | {"epochs": 2, "lr": 1e-5, "projector_lr": 1e-6}


@pytest.mark.parametrize("pairs_a_row", [1, pytest.param(3, marks=pytest.mark.gpu_check), 8])
def test_loss_and_gradients_equal_a_plain_pass(folder, photos, pairs_a_row, tmp_path):
    ours = through(fast, folder, photos, PARITY, pairs_a_row, tmp_path)
    assert len(ours[0]) == 4
    assert_same(ours, by_hand(folder, photos, PARITY))


@pytest.mark.parametrize("count", [7, 6])
def test_loss_and_gradients_equal_trl(folder, photos, count, tmp_path):
    pytest.importorskip("trl")
    from apasi.train import stock

    ours, theirs = (through(e, folder, photos[:count], PARITY, 2, tmp_path) for e in (fast, stock))
    assert_same(ours, theirs)


def test_trl_takes_its_rows_from_other_processes(model_folders, photos, tmp_path, monkeypatch):
    """As on a GPU."""
    from apasi.train import stock

    monkeypatch.setattr(stock, "CPU_WORKERS", 1)
    folder = model_folders["llava"]
    assert_same(*(through(e, folder, photos[:2], PARITY, 2, tmp_path) for e in (fast, stock)))


def test_checkpointing_and_a_length_limit_keep_the_maths(folder, photos, tmp_path):
    pairs, _ = prepared(folder, photos, SETTINGS)
    trees = pairs.trees(range(len(pairs)))
    settings = PARITY | {"max_length": max(len(tree.trunk) for tree in trees) + 2}
    assert any(len(t.trunk + t.branches[0]) > settings["max_length"] for t in trees)
    ours = through(fast, folder, photos, settings, 2, tmp_path, checkpointing=True)
    assert_same(ours, by_hand(folder, photos, settings))


def test_a_limit_that_cuts_into_the_image_is_refused(folder, photos, tmp_path):
    pairs, tuned = prepared(folder, photos, SETTINGS | {"max_length": 12})
    with pytest.raises(UserError, match=r"train.max_length` is 12.*at least \d+"):
        fast.train(tuned, pairs, SETTINGS, afresh(tmp_path, 2))


def test_only_the_language_models_linears_and_the_projector_train(any_folder, photos):
    pairs, tuned = prepared(any_folder, photos, SETTINGS, "bf16")
    names = [name for name in trained(tuned) if pairs.model.family.projector not in name]
    assert len(names) == 2 * 7 * 2  # layers, linears, factors
    assert len(names) < len(trained(tuned))
    assert not any("vision" in name or "lm_head" in name for name in trained(tuned))
    assert not any("visual" in name or "newline" in name for name in names)
    assert {weight.dtype for weight in trained(tuned).values()} == {torch.float32}


def two_iterations(folder, photos, precision, engine, scratch):
    first_losses, adapter = [], None
    for iteration in (1, 2):
        settings = SETTINGS | {"iteration": iteration}
        pairs, tuned = prepared(folder, photos, settings, precision, adapter)
        outcome = engine.train(tuned, pairs, settings, afresh(scratch, 2))
        first_losses.append(outcome.steps[0]["loss"])
        adapters.save(scratch / f"iter{iteration}", tuned, outcome.weights, adapter, "base")
        adapter = scratch / f"iter{iteration}"
    return first_losses, pairs, tuned.eval(), adapter


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("engine", ["fast", "stock"])
def test_each_iterations_first_loss_is_ln_2(folder, photos, precision, engine, tmp_path):
    engine = pytest.importorskip(f"apasi.train.{engine}")
    first_losses, *_ = two_iterations(folder, photos, precision, engine, tmp_path)
    # Compiled layers round differently with and without gradients.
    rounds = torch.cuda.is_available() and precision != "fp32"
    assert first_losses == pytest.approx([math.log(2)] * 2, abs=0.02 if rounds else 1e-5)


@torch.no_grad()
def logits_of(network, model, photo):
    return network(**oracles.inputs_of(model, "Describe.", photo, "a dog is near a cat.")).logits


def test_the_last_adapter_alone_is_the_trained_model(folder, photos, tmp_path):
    _, pairs, tuned, adapter = two_iterations(folder, photos, "fp32", fast, tmp_path)
    model = pairs.model
    expected = logits_of(tuned, model, photos[0])
    base = transformers.AutoModelForImageTextToText.from_pretrained(folder).to(model.device)
    assert oracles.relative_gap(logits_of(base, model, photos[0]), expected) > 0.01

    adapter = adapter.rename(tmp_path / "final")
    plain_peft = peft.PeftModel.from_pretrained(base, adapter)
    assert plain_peft.active_peft_config.r == 2 * SETTINGS["rank"]
    for network in (plain_peft, Model.load(folder, adapter=adapter).network):
        assert oracles.relative_gap(logits_of(network, model, photos[0]), expected) < 1e-4

    first = logits_of(Model.load(folder, adapter=tmp_path / "iter1").network, model, photos[0])
    with tuned.disable_adapter():
        assert oracles.relative_gap(logits_of(tuned, model, photos[0]), first) < 1e-4


def test_half_precision_weights_are_never_merged_into(folder, photos, tmp_path):
    *_, adapter = two_iterations(folder, photos, "fp32", fast, tmp_path)
    base, tuned = Model.load(folder, "fp16"), Model.load(folder, "fp16", adapter=adapter)
    torch.testing.assert_close(
        tuned.decoder.state_dict(), base.decoder.state_dict(), rtol=0, atol=0
    )
    exact = Model.load(folder, adapter=adapter)
    gaps = [
        oracles.relative_gap(*(logits_of(m.network, m, photos[0]) for m in (model, exact)))
        for model in (tuned, base)
    ]
    assert gaps[0] < gaps[1] / 8


@ON_TWO_FAMILIES
def test_a_loss_that_stays_nan_stops_training(folder, photos, tmp_path):
    settings = SETTINGS | {"epochs": 5}
    pairs, tuned = prepared(folder, photos, settings)
    trainer = fast.make_trainer(tuned, pairs, settings, afresh(tmp_path, 4))
    trainer.reference.fill_(math.nan)
    with pytest.raises(UserError, match="diverged"):
        trainer.loop.run(trainer)


@ON_TWO_FAMILIES
def test_huge_margins_give_a_finite_loss(folder, photos, tmp_path):
    pairs, tuned = prepared(folder, photos, SETTINGS)
    trainer = fast.make_trainer(tuned, pairs, SETTINGS, afresh(tmp_path, 4))
    trainer.reference += torch.tensor([1e4, -1e4] * 4)[:7].to(trainer.reference)
    steps = trainer.loop.run(trainer).steps
    assert all(100 < step["loss"] < math.inf and step["grad_norm"] < math.inf for step in steps)


@pytest.mark.gpu_check
def test_the_self_check_of_training(folder, photos, monkeypatch):
    pairs, _ = prepared(folder, photos, SETTINGS, "bf16")
    fast.check(pairs, [0, 1, 2], pairs.model.compiles)
    real = forward.tree_mask
    monkeypatch.setattr(
        forward, "tree_mask", lambda row, as_blocks: (row.end.fill_(2**30), real(row, as_blocks))[1]
    )
    with pytest.raises(UserError, match="In training, the engine disagrees"):
        fast.check(pairs, [0, 1, 2], pairs.model.compiles)


@ON_TWO_FAMILIES
def test_a_single_step_is_not_lost_to_the_warm_up(folder, photos, tmp_path):
    settings = SETTINGS | {"batch": 64, "warmup": 0.05}
    pairs, tuned = prepared(folder, photos, settings)
    [step] = fast.train(tuned, pairs, settings, afresh(tmp_path, 4)).steps
    assert step["learning_rate"] == settings["lr"]
    assert all(weight.any() for weight in trained(tuned).values())


def test_other_models_train_in_half_precision_and_reload_with_peft(other_folder, photos, tmp_path):
    stock = pytest.importorskip("apasi.train.stock")
    first_losses, pairs, tuned, adapter = two_iterations(
        other_folder, photos[:5], "bf16", stock, tmp_path
    )
    assert first_losses == pytest.approx([math.log(2)] * 2, abs=1e-5)
    base = transformers.AutoModelForImageTextToText.from_pretrained(other_folder)
    exact = Model.load(other_folder, adapter=adapter)
    expected = logits_of(exact.network, exact, photos[0])
    untuned = oracles.relative_gap(logits_of(base.to(exact.device), exact, photos[0]), expected)
    assert oracles.relative_gap(logits_of(tuned, pairs.model, photos[0]), expected) < untuned / 2
    plain_peft = peft.PeftModel.from_pretrained(base, adapter)
    assert oracles.relative_gap(logits_of(plain_peft, exact, photos[0]), expected) < 1e-4


def test_a_model_with_no_known_projector_trains_lora_alone(
    other_folder, photos, tmp_path, monkeypatch, caplog
):
    stock = pytest.importorskip("apasi.train.stock")
    monkeypatch.setattr("apasi.engine.families.other.PROJECTORS", ())
    _, pairs, tuned, adapter = two_iterations(other_folder, photos[:2], "fp32", stock, tmp_path)
    assert "only its language model is trained" in caplog.text
    assert all("lora_" in name for name in trained(tuned))
    reloaded = Model.load(other_folder, adapter=adapter).network
    ours, theirs = (logits_of(network, pairs.model, photos[0]) for network in (reloaded, tuned))
    assert oracles.relative_gap(ours, theirs) < 1e-4
