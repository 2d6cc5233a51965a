"""Tiny studies of either method, cut to what it takes to train a model."""

from studies import make_mirror, tiny_config

LORA = {"weights": "lora", "rank": 2, "alpha": 4, "dropout": 0}


def config_of(model, differences):
    config = tiny_config(model) | {"execution": {"store_features": False}}
    config["inject"]["rates"], config["evaluate"]["chair"]["max_new_tokens"] = [0.4], 2
    config["train"]["batch"] = 6
    if "finetune" in differences:
        config = {key: config[key] for key in ("model", "execution")} | {"method": "gvf"}
        config |= {"triples": {"source": "triples.csv"}, "finetune": {"lr": 1e-3, "batch": 4}}
        config["evaluate"] = {"benchmarks": ["vhtest"], "vhtest": {"max_new_tokens": 2}}
    for key, value in differences.items():
        config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
    return config


def make_data(folder):
    make_mirror(folder / "my mirror")
    rows = [f"my mirror/coco/images/{n:012}.jpg,How many dogs are there?,two" for n in range(1, 7)]
    (folder / "triples.csv").write_text("\n".join(["image,question,answer", *rows]))
