"""What the engine must equal, written with transformers' public calls alone."""

import torch
import torch.nn.functional as F


def inputs_of(model, prompt, photo, answer=""):
    text = model.render(prompt, photo is not None) + (f" {answer}" if answer else "")
    images = [[photo.open()]] if photo else None
    inputs = model.processor(
        text=[text], images=images, add_special_tokens=False, return_tensors="pt"
    )
    return inputs.to(model.device, model.dtype)


def generated(model, request, repetition_penalty=1.0):
    inputs = inputs_of(model, request.prompt, request.photo, request.start)
    options = {"do_sample": False, "max_new_tokens": request.max_new_tokens}
    if repetition_penalty != 1:
        # From embeddings, as APASI's code does, the penalty sees the new tokens only.
        embeds = model.network.get_input_embeddings()(inputs["input_ids"])
        ids = model.network.generate(
            inputs_embeds=embeds, repetition_penalty=repetition_penalty, **options
        )
        return ids[0].tolist()
    return model.network.generate(**inputs, **options)[0, inputs["input_ids"].shape[1] :].tolist()


def answer_logp(network, model, record, photo, side, max_length=None):
    end = model.tokenizer.eos_token if record["finished"] else ""
    start = inputs_of(model, record["prompt"], photo)["input_ids"].shape[1]
    inputs = inputs_of(model, record["prompt"], photo, record[side] + end)
    inputs.update({key: inputs[key][:, :max_length] for key in ("input_ids", "attention_mask")})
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
