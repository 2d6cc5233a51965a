"""Where triples come from, and that no test image is trained on."""

import csv
import random
import re
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import servers
import standin_data
from apasi import jobs
from apasi.errors import UserError
from apasi.plan.mirror import Mirror
from apasi.plan.specs import VERSIONS, Plan
from apasi.plan.triples import plan_triples
from apasi.records.files import read_jsonl, value_digest, write_json, write_jsonl
from apasi.text import claims
from apasi.triples import drawing, official, scenes
from apasi.triples.split import drawn_sides
from standin_data import save_colour, save_workbook

# If the generated triples change, raise "triples" in VERSIONS and add their digest here.
GOLDEN = {1: "ed1d012d5247"}
DEFAULTS = {"source": "generated", "test_share": 0.2, "scenes": 15, "photos": 0, "seed": 0}
COCO = {"source": "coco-small", "dev": 0, "seed": 0, "limit": None}
FAMILIES = {"dog": "animal", "cat": "animal", "cup": "kitchen", "couch": "furniture", "kite": "toy"}
FAMILIES |= {"bus": "vehicle", "clock": "indoor"}


@pytest.fixture(autouse=True)
def _without_provenance(monkeypatch):
    """Listing the installed packages takes longer than all of these stages."""
    monkeypatch.setattr("apasi.records.provenance._packages", dict)


def planned(folder, data=COCO, **triples):
    plan = Plan(folder / "store", Mirror(folder / "mirror"))
    return plan, plan_triples(plan, DEFAULTS | triples, data)


def made(folder, **settings):
    plan, triples = planned(folder, **settings)
    plan.write()
    for spec in plan.unfinished():
        jobs.run(spec)
    found = SimpleNamespace(plan=plan, triples=triples)
    for side, spec in {"train": triples.train, "test": triples.test}.items():
        rows = read_jsonl(triples.rows.folder / f"{side}.jsonl")
        photos = {photo["id"]: photo for photo in read_jsonl(spec.folder / "photos.jsonl")}
        assert {row["photo"] for row in rows} == photos.keys()
        vars(found).update({side: rows, f"{side}_photos": photos})
    contents = [{p["sha256"] for p in s.values()} for s in (found.train_photos, found.test_photos)]
    assert contents[0].isdisjoint(contents[1])
    return found


def rows_like_vhtest(rng, types):
    """150 rows of each type. Some images have two names, and some are in two types."""
    rows, digests = [], {}
    for kind in types:
        left = 150
        while left:
            photo, count = f"{kind}/{left}", min(left, rng.choice([1, 1, 1, 2, 2, 3, 5]))
            is_copy = digests and rng.random() < 0.1
            digests[photo] = rng.choice(list(digests.values())) if is_copy else photo
            rows += [{"photo": photo, "type": kind, "form": "open"}] * count
            left -= count
    return rows, digests


@pytest.mark.parametrize("seed", range(4))
def test_the_split_holds_out_30_of_150_rows_of_each_type(seed):
    rows, digests = rows_like_vhtest(random.Random(seed), claims.TYPES)
    sides = drawn_sides(rows, digests, 0.2, seed)
    held = Counter(row["type"] for row in rows if sides[digests[row["photo"]]] == "test")
    assert held == dict.fromkeys(claims.TYPES, 30)
    assert sides == drawn_sides(rows[::-1], digests, 0.2, seed)
    assert sides != drawn_sides(rows, digests, 0.2, seed + 1)


def own_file(folder, rows):
    for row in rows:
        if isinstance(number := row.get("image"), int):
            row["image"] = f"pictures/{number}.png"
            save_colour(folder / row["image"], number)
    write_jsonl(folder / "mine.jsonl", [{"question": "Why?", "answer": "So."} | r for r in rows])
    return str(folder / "mine.jsonl")


@pytest.mark.parametrize("seed", range(5))
def test_no_test_image_is_trained_on_under_another_name(tmp_path, seed):
    rng, rows = random.Random(seed), []
    for n in range(16):
        save_colour(tmp_path / f"{n % 3}/{n}.png", n % rng.choice([2, 5]))
        rows += [{"image": f"{n % 3}/{n}.png", "type": rng.choice(claims.TYPES[:3])}] * (1 + n % 2)
    share = rng.choice([0.01, 0.2, 0.5, 0.99])
    found = made(tmp_path, source=own_file(tmp_path, rows), seed=seed, test_share=share)
    assert found.train and found.test and len(found.train + found.test) == len(rows)


@pytest.fixture(scope="module")
def vhtest(tmp_path_factory):
    standin_data._vhtest(mirror := tmp_path_factory.mktemp("mirror"))
    return mirror / "vhtest/Benchmark"


def test_vhtest_is_read_from_either_layout_or_downloaded(tmp_path, vhtest, monkeypatch):
    shutil.copytree(vhtest, tmp_path / "whole/mirror/vhtest/Benchmark")
    shutil.copytree(vhtest, tmp_path / "inner/mirror/vhtest")
    found = made(tmp_path / "whole", source="vhtest")
    assert (
        planned(tmp_path / "inner", source="vhtest", scenes=9)[1].test.key == found.triples.test.key
    )
    assert Counter(row["type"] for row in found.train) == dict.fromkeys(claims.TYPES, 4)
    assert Counter((row["type"], row["form"]) for row in found.test) == {
        (kind, form): 1 for kind in claims.TYPES for form in ("open", "yes-no")
    }
    assert [row["answer"] for row in found.test if row["type"] == "counting"] == ["4", "yes"]
    assert (found.triples.test.folder / "mirror").resolve().name == "Images"

    (tmp_path / "none/mirror/vhtest").mkdir(parents=True)
    with servers.publishers(tmp_path / "web", monkeypatch) as server:
        server.path(official.ADDRESS).symlink_to(vhtest)
        assert made(tmp_path / "none", source="vhtest").test == found.test


def test_a_workbook_is_read_as_text_and_an_unknown_header_is_named(tmp_path, vhtest, monkeypatch):
    files = {role: vhtest / name for role, name in official.WORKBOOKS.items()}
    files["open counting"] = path = tmp_path / "counting.xlsx"
    lines = [["a.png", "", "How many?", 4], ["b.png", "", "How many?", None], [None, 0.5]]
    with monkeypatch.context() as patch:  # as other programs store a whole number
        patch.setattr("openpyxl.cell._writer.safe_string", lambda value: str(float(value)))
        save_workbook(path, [["image_path", "Note", "Question", "Reference_Answer"], *lines])
    rows = [row for row in official.read_workbooks(files) if row["type"] == "counting"]
    assert [(r["photo"], r["answer"]) for r in rows if r["form"] == "open"] == [
        ("counting/a.png", "4")
    ]
    save_workbook(path, [["Image", "Question", "Reference_Answer"], ["a.png", None, 4]])
    with pytest.raises(UserError, match="Every row of"):
        official.read_workbooks(files)
    save_workbook(path, [["Image", "Question", "Truth"], ["a.png", "How many?", 4]])
    with pytest.raises(UserError, match=r"counting\.xlsx has no column named reference_answer"):
        official.read_workbooks(files)


def test_an_own_file_is_read_as_people_write_it(tmp_path):
    rephrased = {"yes_or_no_question": "Is it red?", "yes_or_no_ground_truth": "N"}
    rows = [
        {"image": 0, "question": "How many dogs are there?", "answer": 4.0, "split": "Train"},
        {"image": 0, "answer": False, "split": "train"} | rephrased,
        {"image": 1, "answer": 0, "type": " Colour", "split": "TEST"} | rephrased,
    ]
    found = made(tmp_path, source=own_file(tmp_path, rows))
    assert [(r["type"], r["answer"]) for r in found.train] == [("counting", "4"), ("other", "no")]
    assert [(r["type"], r["form"], r["answer"]) for r in found.test] == [
        ("color", "open", "0"),
        ("color", "yes-no", "no"),
    ]
    assert planned(tmp_path, source=own_file(tmp_path, rows), seed=3)[1].rows == found.triples.rows
    save_colour(tmp_path / "pictures/1.png", 9)
    assert planned(tmp_path, source=own_file(tmp_path, rows))[1].rows.key != found.triples.rows.key


def test_images_are_reached_through_a_few_links_and_none_leads_back_to_itself(tmp_path):
    paths = [tmp_path / "beside.png", *(tmp_path / f"far/{n}/a.png" for n in range(40))]
    with (file := tmp_path / "mine.csv").open("w", newline="") as text:
        csv.writer(text).writerows(
            [["Image", "Question", "Answer"], *([p, "?", "!"] for p in paths)]
        )
    for number, path in enumerate(paths):
        save_colour(path, number)
    found = made(tmp_path, source=str(file))
    assert set(found.plan.links.values()) == {tmp_path / "far"}
    assert {link.parent for link in found.plan.links} >= {found.triples.train.folder}
    images = [Path(p["image"]) for p in (found.train_photos | found.test_photos).values()]
    assert all(image.is_relative_to(tmp_path / "store") for image in images)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"image": "gone.png"}, r"mine.jsonl, data row 2: there is no file .*gone.png"),
        ({"image": "mine.jsonl"}, "data row 2: cannot read .* as an image"),
        ({"image": 1, "answer": " "}, "data row 2: `answer` is empty"),
        ({"image": 1, "answer": ["a", "b"]}, "data row 2: `answer` is .* one text"),
        ({"image": 1, "question": "?" * 10_001}, "data row 2: `question` has 10,001 characters"),
        ({"image": 1, "type": "mood"}, "data row 2: `type` is 'mood'. Write one of existence"),
        ({"image": 1, "yes_or_no_question": "So?"}, "`yes_or_no_ground_truth` is empty"),
        ({"image": 1, "split": ""}, "data row 2: `split` is empty"),
        ({"image": 1, "split": "train"}, "has only train rows"),
        ({"image": "./pictures/0.png"}, "data row 1 has the same image in train"),
    ],
)
def test_a_fault_of_an_own_file_is_named_while_planning(tmp_path, second, message):
    file = own_file(tmp_path, [{"image": 0, "split": "train"}, {"split": "test"} | second])
    with pytest.raises(UserError, match=message):
        planned(tmp_path, source=file)


def test_settings_that_give_no_triples_are_refused(tmp_path):
    with pytest.raises(UserError, match="only one distinct image"):
        planned(tmp_path, source=own_file(tmp_path, [{"image": 0}, {"image": 0}]))
    with pytest.raises(UserError, match="Set it to vhtest, generated"):
        planned(tmp_path, source="generate")
    with pytest.raises(UserError, match="0 to test with"):
        planned(tmp_path, scenes=2)
    with pytest.raises(UserError, match="taken from coco-small"):
        planned(tmp_path, {"source": "demo"}, photos=5)
    assert len(planned(tmp_path, {"source": "demo"})[0].specs) == 3


def blobs(image, color):
    """The mask and the centre of each patch of one colour."""
    labels, _ = ndimage.label((np.asarray(image) == color).all(-1))
    places = enumerate(ndimage.find_objects(labels), 1)
    return [
        (labels[at] == n, [(axis.start + axis.stop) / 2 for axis in reversed(at)])
        for n, at in places
    ]


def shape_of(mask):
    """By how much of its bounding box it fills."""
    fills = {"star": 0.36, "triangle": 0.5, "cross": 0.52, "pentagon": 0.69, "hexagon": 0.75}
    fills |= {"circle": 0.785, "square": 1}
    shape = min(fills, key=lambda name: abs(fills[name] - mask.mean()))
    if shape in ("triangle", "cross"):
        return "triangle" if mask[-2, 4] else "cross"
    return shape


def seen_in(image):
    """Each figure by its name, with its area and centre."""
    return [
        (f"{name} {shape_of(mask)}", mask.sum(), centre)
        for name, color in scenes.COLORS.items()
        for mask, centre in blobs(image, color)
    ]


def comparison(question, things):
    """The answer to a question of size or position, in either form."""
    orders = {"larger": (0, max), "smaller": (0, min), "left": (1, min), "right": (1, max)}
    orders |= {"higher": (2, min), "above": (2, min), "lower": (2, max), "below": (2, max)}
    measure, pick = orders[re.search(rf"\b({'|'.join(orders)})\b", question)[0]]
    named = sorted(
        (t for t in things if f"the {t[0]}" in question), key=lambda t: question.index(t[0])
    )
    assert len(named) == 2
    best = pick(named, key=lambda thing: [thing[1], *thing[2]][measure])
    return f"The {best[0]}." if question.startswith("Which") else ["no", "yes"][best is named[0]]


def expected(row, things):
    """From a list of what is in the picture, and the question's words."""
    question = row["question"]
    if row["type"] in ("size", "position"):
        return comparison(question, things)
    if row["type"] in ("shape", "color"):
        subject = re.search(r"the (\w+)( object)?(\?$| a \w+\?$| \w+\?$)", question)[1]
        ((color, shape),) = (words for name, *_ in things if subject in (words := name.split()))
        if row["form"] == "yes-no":
            return ["no", "yes"][color in question and shape in question]
        return (
            f"The {color} object is a {shape}." if subject == color else f"The {shape} is {color}."
        )
    noun = re.search(r"(\w+) (are )?in the picture", question)[1]
    count = sum(noun.startswith(name.split()[-1]) for name, *_ in things)
    if row["form"] == "yes-no":
        return ["no", "yes"][f" {count} " in question if row["type"] == "counting" else count > 0]
    if row["type"] == "counting":
        return str(count)
    return f"There is {'a' if count else 'no'} {noun} in the picture."


def direction_in(image, centre):
    """The arrow is widest where its head begins, and most of its ink lies on that side."""
    x, y = centre
    ((mask, _),) = blobs(image.crop((x - 55, y - 55, x + 55, y + 55)), (0, 0, 0))
    is_upright = mask.shape[0] > mask.shape[1]
    widths = mask.sum(1 if is_upright else 0)
    return [["Left", "Right"], ["Up", "Down"]][is_upright][int(widths.argmax() > len(widths) / 2)]


def test_a_scene_shows_what_its_answers_say(tmp_path):
    found = made(tmp_path, scenes=9, test_share=0.9)
    for photo, record in found.test_photos.items():
        image, scene = Image.open(record["image"]), scenes.named(0, photo)
        things, rows = seen_in(image), [row for row in found.test if row["photo"] == photo]
        assert Counter(row["type"] for row in rows) == dict.fromkeys(claims.TYPES, 2)
        shown = {"orientation": direction_in(image, scene.arrow), "ocr": scene.word}
        for row in rows:
            if (value := shown.get(row["type"])) is None:
                assert row["answer"] == expected(row, things), row
            elif row["form"] == "open":
                assert row["answer"] == value
            else:
                assert row["answer"] == ["no", "yes"][value.lower() in row["question"].lower()]
        assert (np.asarray(image)[:, [0, -1]] == 255).all(), "something is cut off"
    assert drawing.draw(scene).tobytes() == image.tobytes()


def test_no_constant_or_first_named_guess_wins():
    rows = [row for number in range(60) for row in scenes.rows(1, "test", number)]
    answers = Counter((row["type"], row["answer"]) for row in rows)
    assert {answers[kind, "yes"] for kind in claims.TYPES} == {30}
    assert {answers["counting", str(count)] for count in range(1, 7)} == {10}
    assert {answers["orientation", way] for way in scenes.DIRECTIONS} == {15}
    asked = [row for row in rows if row["form"] == "open"]
    assert sum("There is no" in row["answer"] for row in asked) == 30
    first = Counter(r["type"] for r in asked if f", {r['answer'][:-1].lower()} or" in r["question"])
    assert first == {"size": 30, "position": 30}
    assert not any(
        r["answer"].lower() in r["question"].lower() for r in asked if r["type"] == "ocr"
    )


def coco_mirror(folder):
    """Each photo has a group, a large and a small object, and three that are unclear."""
    rng, boxes, names = random.Random(0), {}, list(FAMILIES)
    for photo in range(1, 25):
        save_colour(folder / f"images/{photo:012}.jpg", photo)
        group, large, small, tiny, crowd = rng.sample(names, 5)
        x = rng.choice([0, 55])
        boxes[photo] = [(group, [10 * n, 88, 9, 9], 0) for n in range(1 + photo % 6)]
        boxes[photo] += [(large, [x, 40, 45, 45], 0), (small, [80 - x, 5, 12, 12], 0)]
        boxes[photo] += [(tiny, [50, 20, 2, 2], 0), (crowd, [0, 0, 99, 99], 1)]
    content = {
        "images": [{"id": photo, "width": 100, "height": 100} for photo in boxes],
        "categories": [
            {"id": n, "name": name, "supercategory": FAMILIES[name]} for n, name in enumerate(names)
        ],
        "annotations": [
            {"image_id": photo, "category_id": names.index(name), "bbox": box}
            | {"area": box[2] * box[3], "iscrowd": crowd}
            for photo, found in boxes.items()
            for name, box, crowd in found
        ],
    }
    write_json(folder / "instances.json", content)
    write_json(folder / "captions.json", {"annotations": []})
    for side, ids in {"train": range(1, 13), "test": range(13, 25)}.items():
        (folder / f"{side}_ids.txt").write_text("\n".join(map(str, ids)))
    return boxes


def test_generated_triples_follow_the_boxes_and_are_understood(tmp_path):
    boxes = coco_mirror(tmp_path / "mirror/coco")
    found = made(tmp_path, scenes=4, photos=12, test_share=0.5)
    assert all(int(photo) <= 12 for photo in found.train_photos if photo.isdigit())
    assert (found.triples.count, len(found.test)) == (len(found.train), 2 * len(found.train))
    for row in (row for row in found.test if row["photo"].isdigit()):
        labels = boxes[int(row["photo"])]
        things = [(name, w * h, [x + w / 2, y + h / 2]) for name, (x, y, w, h), _ in labels]
        assert int(row["photo"]) > 12 and row["answer"] == expected(row, things), row
        assert not any(re.search(rf"\b{name}", row["question"]) for name, *_ in labels[-2:])
    for row in found.train:
        asked = row["type"], row["question"], row["answer"]
        assert claims.verdict(*asked, row["answer"]), row
    assert [claims.type_of(r["question"]) for r in found.test] == [r["type"] for r in found.test]
    assert value_digest([found.train, found.test])[:12] == GOLDEN[VERSIONS["triples"]]
    with pytest.raises(UserError, match="needs 20 train photos"):
        made(tmp_path, photos=40, test_share=0.5)
