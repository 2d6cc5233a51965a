"""The lean to yes of many questions in one tree, against a plain pass for each."""

import pytest
import torch

import oracles
import tiny
from apasi.engine.leaning import Leaning
from apasi.engine.model import Model
from apasi.engine.vision import Vision

QUESTIONS = ["Is there a dog?", "Is there a dog? a cat?", "Are there cups?", "Is there a dog?"]


@torch.no_grad()
def by_hand(model, photo, question):
    """The tiny tokenizers spell both words out, so their first letters decide."""
    answers = {"prompt": question, "yes": "Y", "no": "N", "finished": False}
    yes, no = (oracles.answer_logp(model.network, model, answers, photo, s) for s in ("yes", "no"))
    return float(yes - no)


@pytest.mark.gpu_check
def test_each_question_leans_as_if_it_were_asked_alone(any_folder, photos, tmp_path):
    model = Model.load(tiny.save_opinionated(any_folder, tmp_path))
    asked = [(photos[0], QUESTIONS), (photos[3], QUESTIONS[:1])]
    found = [score for scores in Leaning(Vision(model)).of(asked) for score in scores]
    expected = [by_hand(model, photo, one) for photo, questions in asked for one in questions]
    assert found == pytest.approx(expected, abs=2e-2 if model.on_gpu else 1e-4)
    assert len({round(score, 3) for score in expected}) == 4
