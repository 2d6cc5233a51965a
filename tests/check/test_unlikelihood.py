"""Checklist's loss and gradients, against transformers' plain forward pass."""

import pytest
import torch
import transformers

import oracles
from apasi.check.training import Checklists, make_trainer
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.train import setup
from apasi.train.execution import Execution
from apasi.train.fast import training

SETTINGS = {"seed": 0, "iteration": 1, "epochs": 1, "batch": 3, "lr": 1e-6, "projector_lr": 1e-6}
SETTINGS |= {"warmup": 0.0, "max_grad_norm": 0.0, "rank": 4, "alpha": 8.0, "dropout": 0.0}
SETTINGS |= {"penalty": 100.0}


def record(photo, items, kept, original, discouraged, finished):
    top = f"Seen: {' '.join(items)}\n\n"

    def placed(words, start):
        return [[at := (top + original).index(w, start), at + len(w)] for w in words]

    return {
        **{"id": photo, "prompt": "Go on.", "text": top + kept, "finished": finished},
        **{"original": top + original, "items": placed(items, 0)},
        "discouraged": placed(discouraged, len(top)),
        "rehearsed": {"prompt": f"Is it {photo}?", "text": "a red boat", "finished": not finished},
    }


# A word of one token is likely enough to weigh in the loss.
RECORDS = [
    record("0", ["dog", "boat", "two"], "a dog.", "a cat on a horse.", ["cat", "horse"], 1),
    record("1", ["cup", "tree"], "the cup. a", "the cup. a", [], 0),
    record("3", ["car,", "etc."], "a car.", "a car. two zebras.", ["two", "two zebras"], 1),
]


def prepared(folder, photos):
    model = Model.load(folder)
    examples = Checklists(Vision(model), RECORDS, photos)
    tuned, noise = setup.add_adapter(model, SETTINGS), torch.Generator().manual_seed(0)
    for weight in setup.trained_weights(tuned).values():  # with B at zero, A has no gradient
        weight.data += 0.01 * torch.randn(weight.shape, generator=noise).to(weight)
    return examples, tuned


def gradient(tuned):
    return torch.cat([weight.grad.flatten() for weight in setup.trained_weights(tuned).values()])


def by_hand(folder, photos):
    examples, tuned = prepared(folder, photos)
    model, entropy, unlikelihood, tokens = examples.model, 0, 0, 0
    for one in RECORDS:
        photo, text = photos[int(one["id"])], one["original"]

        def logp(answer, photo=photo):
            return oracles.answer_logp(model.network, model, answer, photo, "text")

        entropy -= logp(one) + logp(one["rehearsed"])
        tokens += len(model.answer_ids(one["text"], one["finished"]))
        wrong = [(text[:start], text[start:end]) for start, end in one["discouraged"]]
        for count, (place, _) in enumerate(one["items"]):
            wrong += [(text[:place], text[start:end]) for start, end in one["items"][:count]]
        for before, word in wrong:
            start, whole = ({**one, "text": t, "finished": 0} for t in (before[:-1], before + word))
            unlikelihood -= torch.log1p(-(logp(whole) - logp(start)).exp())
    (loss := (entropy + SETTINGS["penalty"] * unlikelihood) / tokens).backward()
    return {"loss": loss.item(), "unlikelihood": unlikelihood.item() / tokens}, gradient(tuned)


@pytest.mark.gpu_check
def test_a_step_has_the_loss_and_gradient_of_one_pass_for_each_term(any_folder, photos, tmp_path):
    (examples, tuned), seen = prepared(any_folder, photos), []

    class Watch(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            seen.append(gradient(tuned))

    with training(examples.model):
        trainer = make_trainer(tuned, examples, SETTINGS, Execution(tmp_path, micro_batch=2))
        trainer.add_callback(Watch())
        [step] = trainer.loop.run(trainer).steps
    expected, theirs = by_hand(any_folder, photos)
    assert {key: step[key] for key in expected} == pytest.approx(expected, rel=1e-4)
    assert oracles.relative_gap(seen[0], theirs) < 1e-4


def test_a_row_is_never_larger_than_it_was_planned(folder, photos):
    examples = Checklists(Vision(Model.load(folder)), RECORDS, photos)
    for number, size in zip(range(len(RECORDS)), examples.sizes(), strict=True):
        asked = [(n, examples.answers[n]) for n in (number, number + len(RECORDS))]
        row = examples.row(asked + [(number, one) for one in examples.others(number)])
        assert len(row.source.unique()) <= size.scored
        assert max(map(max, row.paths)) < size.cells
