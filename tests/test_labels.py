"""A user's labels and vocabulary, and a detector in place of labels."""

import csv
import json
import shutil
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest
import torch
import transformers
from PIL import Image

import tiny
from apasi import WORKFLOW
from apasi.bench.standins import OBJECTS
from apasi.benchmarks.chair_scorers import OwnChair
from apasi.cluster import requests
from apasi.cluster.checks.models import in_folders
from apasi.cluster.site import load_site
from apasi.errors import UserError
from apasi.records.detections import NEVER_LABELLED, classes_of
from apasi.records.files import read_json, read_jsonl, write_json
from apasi.records.own_labels import Labels, read_labels
from apasi.report.table import as_text
from apasi.stages.detect import Detector
from apasi.text.lexicon import Lexicon, LexiconParser
from apasi.text.words import normaliser
from runs import made
from studies import changed, make_mirror, planned, run_here, run_jobs, tiny_config

COMMON = WORKFLOW / "config/vocabularies/common.txt"
PHOTOS = ["a.jpg", "pets/b.jpg", "pets/café.jpg", "unlabelled.jpg"]
LABELS = Labels(
    {"a.jpg": ["dog", "wine glass"], "pets/b.jpg": [], "pets/café.jpg": ["cat"]},
    ["cat", "dog", "horse", "wine glass"],
)
COCO = {
    "images": [
        {"id": n, "file_name": name}
        for n, name in enumerate(["a.jpg", "b.jpg", "set/pets/café.jpg", "gone.jpg"])
    ],
    "categories": [{"id": 9, "name": "things", "supercategory": "none"}]
    + [{"id": n, "name": name, "supercategory": "things"} for n, name in enumerate(LABELS.classes)],
    "annotations": [{"image_id": i, "category_id": c} for i, c in [(0, 1), (0, 3), (0, 1), (2, 0)]],
}
CLASSES = OBJECTS[:6]


def written(folder, text, name="file.txt"):
    (path := folder / name).write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "text",
    [
        'image,objects\na.jpg,"dog, wine glass"\npets/b.jpg,\npets/café.jpg,cat\ngone.jpg,horse',
        "File Name;Label\n./a.jpg;Dog\na.jpg;wine_glass\nb.JPG;none\ncafé;cat\ngone.jpg;horse",
        unicodedata.normalize(
            "NFD",
            "photo\tclasses\nC:\\set\\a.jpg\t['dog', 'wine glass']\npets\\b.jpg\t[]\n"
            "café.jpg\tcat\ngone.jpg\thorse|cat",
        ),
        "\n".join(
            json.dumps({"image": photo, "objects": names})
            for photo, names in (LABELS.objects | {"gone.jpg": ["horse"]}).items()
        ),
        json.dumps(LABELS.objects | {"other/a.jpg": ["horse"]}),
        json.dumps(COCO),
    ],
)
def test_labels_in_any_form_are_the_same(text, tmp_path):
    assert read_labels(written(tmp_path, text), PHOTOS) == LABELS


def test_labels_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["My labels"], ["Image", "Objects"], ["a.jpg", "dog\nwine glass"], ["b.jpg"]]:
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    found = read_labels(tmp_path / "labels.xlsx", PHOTOS).objects
    assert found == {"a.jpg": ["dog", "wine glass"], "pets/b.jpg": []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,objects\nb.jpg,dog", "b.jpg may be the photo x/b.jpg or y/b.jpg"),
        ("image,objects\ntrain/a.jpg,dog\nval/a.jpg,cat", "both train/a.jpg and val/a.jpg"),
        ("image,objects\nz/b.jpg,dog", "labels none of the 3 photos"),
        ("image,objects\na.jpg,17", "by its name, not its number"),
        ("image,objects\na.jpg,", "names no object"),
        ("image,caption\na.jpg,A dog.", "no column named objects"),
        ('{"images": [], "annotations": []}', "not in COCO's format"),
        (json.dumps(COCO | {"annotations": [{"image_id": 0, "category_id": 50}]}), "'50'"),
    ],
)
def test_bad_labels_are_refused(text, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        read_labels(written(tmp_path, text), ["a.jpg", "x/b.jpg", "y/b.jpg"])


WORDS = {"dog": ["dog", "puppy"], "pallet jack": ["pallet jack"], "scissors": ["scissors"]}


@pytest.mark.parametrize(
    "text",
    [
        "dog, puppy\npallet jack\nscissors\n",
        "# Mine\r\n\r\n- Dogs,Puppies,\r\n- Pallet  Jacks\r\n- SCISSORS  # the tool\r\n",
        "Object\n1. dog: puppy\n2. pallet_jack\n3. scissors",
        'My list\nid;Name;Synonyms\n1;dog;"puppy, dogs"\n2;pallet jack;\n3;scissors;',
        "class,notes,syn 1\ndog,all breeds,puppy\npallet jack,,\nscissors,sharp,",
        '[["dog", "puppy"], "pallet jack", {"name": "scissors"}]',
        '{"dog": ["puppy"], "pallet jack": [], "scissors": null}',
        '{"name": "My tools", "objects": [["dog", "puppy"], "pallet jack", "scissors"]}',
        '{"name": 2024, "objects": {"dog": ["puppy"], "pallet jack": [], "scissors": []}}',
        '{"id": [1, 2, 3], "label": ["dog, puppy", "pallet jack", "scissors"]}',
    ],
)
def test_a_vocabulary_in_any_form_is_the_same(text, tmp_path):
    assert Lexicon.read(written(tmp_path, text)).synonyms == WORDS


def test_a_label_can_be_an_object_of_a_json_vocabulary(tmp_path):
    words = WORDS | {"label": ["label", "tag", "sticker"]}
    assert Lexicon.read(written(tmp_path, json.dumps(words))).synonyms == words


@pytest.mark.parametrize("name", ["inflect", "nouns", "opera"])
def test_names_are_found_in_any_case_number_and_length(name, tmp_path, request):
    text = "Fork Lift Trucks\ntruck\nT-shirt\nglass\nglasses\nknives\nhot dog\ndog\nbus\nperson"
    lexicon = Lexicon.read(written(tmp_path, text))
    nltk = None if name == "inflect" else request.getfixturevalue("nltk_data")
    parser = LexiconParser(lexicon, normaliser(name, lexicon.synonyms, nltk))
    text = (
        "A fork-lift truck and Trucks. People in t shirts and glasses hold a glass, a knife and "
        "hot dogs. It is hot, dogs sleep by buses."
    )
    assert [(m.object, text[m.offset :][:4]) for m in parser.mentions(text)] == [
        *[("fork lift truck", "fork"), ("truck", "Truc"), ("person", "Peop"), ("t-shirt", "t sh")],
        *[("glasses", "glas"), ("glass", "glas"), ("knife", "knif"), ("hot dog", "hot ")],
        *[("dog", "dogs"), ("bus", "buse")],
    ]


def test_the_common_vocabulary_gives_each_word_to_one_object():
    words = [word for names in Lexicon.read(COMMON).synonyms.values() for word in names]
    assert len(words) == len(set(words))


def test_the_common_vocabulary_has_cocos_classes(shared):
    names = [row["name"] for row in read_json(shared / "data/coco/instances.json")["categories"]]
    assert len(names) == 80 and set(names) <= Lexicon.read(COMMON).synonyms.keys()


@pytest.mark.parametrize(
    ("classes", "labels", "text", "marks"),
    [
        (["Sofas", "dog"], ["Sofas"], "A couch, a puppy and a lamp.", "couch -dog"),
        (["dog", "bear", "person"], [], "A hot dog, a teddy bear and a baby bear.", "-bear"),
        (["pallet jack", "fork lift"], ["pallet jack"], "Pallet jacks.", "pallet jack"),
        (["fork lift truck", "fork", "truck"], [], "Two fork lift trucks.", "-fork lift truck"),
        (["duck", "cat"], ["duck"], "Ducks, a seagull and other birds.", "duck"),
        (["duck", "goose", "bird"], ["duck"], "A bird, geese, a duck.", "bird -goose duck"),
        (["pottedplant", "tvmonitor"], ["tvmonitor"], "Houseplants, a TV.", "-potted plant tv"),
    ],
)
def test_only_what_the_labels_know_is_counted(classes, labels, text, marks):
    scorer = OwnChair(COMMON, "inflect", None, classes)
    judged = scorer.judge(text, scorer.classes(labels, Path()))
    wrong = [name for _, name in judged["hallucinated"]]
    assert " ".join("-" * (name in wrong) + name for name in judged["objects"]) == marks


def test_a_detector_does_not_know_what_coco_never_labelled():
    assert classes_of({0: "N/A", 1: "Person"} | NEVER_LABELLED) == {1: "person"}
    assert classes_of({"26": "hat", "27": "LABEL_27"}) == {26: "hat"}


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    torch.manual_seed(0)
    config = transformers.YolosConfig(
        **{"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2},
        **{"num_hidden_layers": 1, "image_size": [32, 32], "patch_size": 8},
        **{"num_detection_tokens": 6, "initializer_range": 0.6},
        id2label=dict(enumerate([*CLASSES, "N/A"])),
    )
    network, folder = transformers.YolosForObjectDetection(config), tmp_path_factory.mktemp("eye")
    torch.nn.init.normal_(network.vit.embeddings.detection_tokens)
    network.save_pretrained(folder)
    size = {"shortest_edge": 32, "longest_edge": 512}
    transformers.YolosImageProcessor(size=size).save_pretrained(folder)
    return folder


@pytest.fixture
def config(model_folders, detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(9):
        tiny.save_photo(tmp_path / f"photos/{number % 2}/{number}.png", number)
    config = tiny_config(model_folders["llava"])
    del config["mirror"], config["objects"]
    config["data"] = {"images": "photos", "test": 3, "dev": 1}
    config["evaluate"] = {"chair": {"max_new_tokens": 20}}
    config["inject"]["rates"] = [0.4]
    return config | {"detector": {"model": str(detector), "threshold": 0.4}}


def stages(plan):
    return [spec.stage for spec in plan.unfinished()]


def test_without_labels_every_score_says_model_labelled(config, detector):
    plan, _ = run_here(config, "all", "cooccurrence", "table7")
    results, source = Path("results/tiny"), f"model-labelled by {detector}"
    rows = list(csv.DictReader((results / "scores.csv").open()))
    ends = ["", "-dev", "-checked", "-checked-dev"]
    assert {row["benchmark"] for row in rows} == {f"chair-model-labelled{end}" for end in ends}
    assert {row["value"] for row in rows if row["metric"] == "labels"} == {source}
    assert "Only the 6 objects that it knows" in as_text(results)
    tables = sorted(results.glob("tables/*"))
    assert len(tables) == 6
    for text in [as_text(results), *(path.read_text() for path in tables)]:
        assert "model-labelled" in text and detector.name in text
    page = (results / "report.html").read_text()
    assert f"CHAIR here is {source}" in page and "CHAIRs (chair-model-labelled) " in page
    assert page.count(f"These objects are {source}") == 3

    oracle = transformers.pipeline("object-detection", str(detector), device="cpu")
    judged = read_jsonl(results / "base/iter1/chair-model-labelled.jsonl")
    for row in judged:
        found = {box["label"] for box in oracle(Image.open(row["image"]), threshold=0.4)}
        assert row["truth"] == sorted({"table": "dining table"}.get(n, n) for n in found - {"N/A"})
    assert any(row["truth"] for row in judged)

    detections = [spec for spec in plan.specs.values() if spec.stage == "detect"]
    assert sorted(spec.hints["photos"] for spec in detections) == [1, 3]
    assert requests.minutes(detections[0], load_site(), 1) < 30
    readers = (s for s in plan.specs.values() for d in detections if str(d.done) in s.needs)
    assert {spec.stage for spec in readers} == {"score", "view"}
    again, _ = planned(changed(config, "detector", threshold=0.9))
    assert set(stages(again)) == {"score", "view"}


def test_detection_resumes(config, monkeypatch):
    plan, _ = planned(changed(config, "evaluate", splits=["test"]))
    [spec] = [spec for spec in plan.specs.values() if spec.stage == "detect"]
    run_jobs(plan.specs[Path(spec.needs[0]).parent.name])
    seen, confidences = [], Detector.confidences

    def stopping_once(self, image):
        seen.append(image)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return confidences(self, image)

    monkeypatch.setattr(Detector, "confidences", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        run_jobs(spec)
    run_jobs(spec)
    assert len(seen) == 4 and len(read_jsonl(spec.folder / "objects.jsonl")) == 3


def test_a_photo_of_any_shape_is_labelled(detector):
    loaded = Detector(detector)
    for size in [(1, 1), (3, 3), (5000, 2), (2, 5000)]:
        assert list(loaded.confidences(Image.new("RGB", size))) == CLASSES


def test_with_labels_no_detector_runs(config, tmp_path):
    labels = {f"{n}.png": [OBJECTS[n], OBJECTS[n + 1], "pallet jack"] for n in range(4, 9)}
    write_json(tmp_path / "labels.json", labels)
    config = changed(changed(config, "data", labels="labels.json"), "inject", rates=[])
    plan, _ = run_here(config)
    assert "detect" not in {spec.stage for spec in plan.specs.values()}
    judged = read_jsonl(Path("results/tiny/base/iter0/chair.jsonl"))
    known = set().union(*labels.values())
    for row in judged:
        assert row["truth"] == sorted(labels[Path(row["id"]).name])
        words = row["text"].lower().replace(".", " ").split()
        assert row["objects"] == [word for word in words if word in known]
    assert any(row["hallucinated"] for row in judged)
    assert "model-labelled" not in (text := as_text(Path("results/tiny")))
    assert "Only the 7 objects that the labels know" in text


def test_an_own_vocabulary_is_injected(config, tmp_path):
    written(tmp_path, "\n".join(f"{name.title()}s,big old {name}" for name in OBJECTS))
    plan, _ = planned(config | {"objects": {"vocabulary": "file.txt"}})
    [spec] = [spec for spec in plan.specs.values() if spec.stage == "inject"]
    pairs = read_jsonl(made(SimpleNamespace(plan=plan), spec) / "pairs.jsonl")
    injections = [one for pair in pairs for one in pair["injections"]]
    assert injections and {one["object"] for one in injections} <= set(OBJECTS)
    assert all(one["guide"].removeprefix("big old ") == one["object"] for one in injections)


def test_an_own_vocabulary_scores_cocos_labels(model_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_mirror(tmp_path / "my mirror")
    written(tmp_path, "Dogs,Cats\nBuses")
    config = changed(tiny_config(model_folders["llava"]), "inject", rates=[])
    config["evaluate"]["chair"]["vocabulary"] = "file.txt"
    run_here(config)
    judged = read_jsonl(Path("results/tiny/base/iter0/chair.jsonl"))
    assert judged[0]["truth"] == ["apple", "boat", "car", "cup", "dog", "table", "tree"]


@pytest.mark.parametrize(
    ("section", "settings", "cause"),
    [
        ("objects", {"vocabulary": "lviss"}, "may be coco, lvis, v3det, common, everyday or a"),
        ("objects", {"vocabulary": "file.txt"}, "fewer than two objects"),
        ("evaluate", {"chair": {"vocabulary": "lvis"}}, "cannot be lvis"),
        ("evaluate", {"benchmarks": ["pope-style"]}, "which your own photos lack"),
        ("data", {"images": None, "test": None, "labels": "file.txt"}, "`data.images` names none"),
    ],
)
def test_planning_refuses(config, section, settings, cause, tmp_path):
    written(tmp_path, "dog, cat, horse")
    with pytest.raises(UserError, match=cause):
        planned(changed(config, section, **settings))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"architectures": ["ViTForImageClassification"]}, "is no object detector"),
        ({"text_config": {}}, "must be told what to look for"),
        ({"id2label": {"0": "LABEL_0"}}, "names none of its classes"),
        ("model.safetensors", "has no model.safetensors"),
        ("preprocessor_config.json", "has no preprocessor_config.json"),
    ],
)
def test_a_launch_refuses_what_is_no_detector(config, detector, change, cause, tmp_path):
    folder = shutil.copytree(detector, tmp_path / "mine")
    launch = SimpleNamespace(plan=planned(changed(config, "detector", model="mine"))[0])
    assert in_folders(launch)["mine"]["model_type"] == "yolos"
    if isinstance(change, str):
        (folder / change).rename(folder / "pytorch_model.bin")
    else:
        write_json(folder / "config.json", read_json(folder / "config.json") | change)
    with pytest.raises(UserError, match=cause):
        in_folders(launch)
