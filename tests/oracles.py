"""What the engine must equal, written with transformers' public calls alone."""

import torch
import torch.nn.functional as F

PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


def inputs_of(model, prompt, photo, answer="", image_last=False):
    text = model.render(prompt, photo is not None, image_last)
    if answer:
        text += answer if text.endswith("\n") else f" {answer}"
    images = [[photo.open()]] if photo else None
    inputs = model.processor(
        text=[text], images=images, add_special_tokens=False, return_tensors="pt"
    )
    return inputs.to(model.device, model.dtype)


def generated(model, request, repetition_penalty=1.0):
    inputs = inputs_of(model, request.prompt, request.photo, request.start, request.image_last)
    options = {"do_sample": False, "max_new_tokens": request.max_new_tokens}
    if repetition_penalty != 1 and not model.is_fast:  # Gemma 3 cannot generate from embeddings
        return _penalised(model, inputs["input_ids"], request.max_new_tokens, repetition_penalty)
    if repetition_penalty != 1:
        # From embeddings, as APASI's code does, the penalty sees the new tokens only.
        embeds = model.network.get_input_embeddings()(inputs["input_ids"])
        ids = model.network.generate(
            inputs_embeds=embeds, repetition_penalty=repetition_penalty, **options
        )
        return ids[0].tolist()
    return model.network.generate(**inputs, **options)[0, inputs["input_ids"].shape[1] :].tolist()


def _penalised(model, prompt, most, penalty):
    new = []
    while len(new) < most and not set(new) & set(model.end_ids):
        logits = model.network(torch.cat([prompt, prompt.new_tensor([new])], 1)).logits[0, -1]
        logits[new] = torch.minimum(logits[new] / penalty, logits[new] * penalty)
        new.append(int(logits.argmax()))
    return new


def answer_logp(network, model, record, photo, side, max_length=None):
    tokenizer = model.tokenizer
    end = "<end_of_turn>" if "<end_of_turn>" in tokenizer.get_vocab() else tokenizer.eos_token
    end *= record["finished"]
    start = inputs_of(model, record["prompt"], photo)["input_ids"].shape[1]
    inputs = inputs_of(model, record["prompt"], photo, record[side] + end)
    inputs.update({key: inputs[key][:, :max_length] for key in PER_TOKEN if key in inputs})
    logits = network(**inputs).logits[0, start - 1 : -1].float()
    return -F.cross_entropy(logits, inputs["input_ids"][0, start:], reduction="sum")


def margin(network, model, record, photo, max_length=None):
    chosen, rejected = (
        answer_logp(network, model, record, photo, side, max_length)
        for side in ("chosen", "rejected")
    )
    return chosen - rejected


def relative_gap(ours, theirs):
    ours, theirs = torch.as_tensor(ours).float(), torch.as_tensor(theirs).float()
    assert theirs.norm() > 0
    return float((ours - theirs).norm() / theirs.norm())
