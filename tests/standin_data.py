"""Made-up questions and photos for each benchmark and training set, in the official formats."""

import base64
import csv
import shutil
from pathlib import Path

from openpyxl import Workbook
from PIL import Image

import tiny
from apasi.bench.standins import OBJECTS
from apasi.benchmarks import amber, mme
from apasi.records.files import write_json, write_jsonl, write_text

MMVET_SCRIPT = 'import sys\nsys.exit(1)\nprompt = """Mark this.\n"""\n'
MMBENCH_SCRIPT = "def build_prompt(q, o, p):\n    tmpl = ('Match {}? ' '{}{}')\n"
TESTED = [f"COCO_val2014_{n:012}.jpg" for n in (8, 15, 16)]  # 8 is trained on, and 16 is VG's 30
# By mode: the open question, its rephrasing, and the references that make that true and false.
VHTEST = {
    "existence": (
        "Could you describe the {} in the picture?",
        "Is there a {} in the picture?",
        ["There is a {} in the picture.", "There is no {} in the picture."],
    ),
    "shape": ("What is the shape of the {}?", "Is the {} a circle?", ["Circle", "Square"]),
    "color": ("What is the color of the {}?", "Is the {} red?", ["Red", "Blue"]),
    "orientation": (
        "Which way does the {} face? [Left, Right]",
        "Does the {} face left?",
        ["Left", "Right"],
    ),
    "OCR": ("Read the word on the {}.", 'Does the {} say "OPEN"?', ["OPEN", "OPNE"]),
    "size": (
        "Which is larger, the {} or the bus?",
        "Is the {} larger than the bus?",
        ["The {}.", "The bus."],
    ),
    "position": ("Is the {} above the bus?", "Is the bus below the {}?", ["Yes", "No"]),
    "counting": ("How many {}s are there?", "Are there exactly 4 {}s?", [4, 2]),
}


def make(mirror):
    for write in (
        _training,
        _chair,
        _test2017,
        _pope,
        _amber,
        _mmbench,
        _mmvet,
        _llava_bench,
        _mme,
        _vhtest,
    ):
        write(mirror)
    return mirror


def _training(mirror):
    turns = [["<image>\nWhat is it?", "A cat."], ["Tell me.\n<image>", "A dog."]]
    rows = [
        {"image": f"{n % 9:012}.jpg", "conversations": [{"value": text} for text in turns[n % 2]]}
        for n in range(10)
    ]
    for n, row in enumerate(rows):
        sentences = (f"There is a {name}." for name in OBJECTS[n : n + 5])
        row["conversations"][1]["value"] = " ".join(sentences)
    write_json(mirror / "llava/detail_23k.json", rows)
    for n in range(9):
        tiny.save_photo(mirror / f"coco/train2017/{n:012}.jpg", n)
    for seed, part in enumerate(["VG_100K", "VG_100K_2"], 30):
        tiny.save_photo(mirror / f"vg/{part}/{seed}.jpg", seed)
        (mirror / f"vg/{part}/99.jpg").touch()  # as some of the real ones are
    ids = [{"image_id": 30, "coco_id": 16}, {"image_id": 31, "coco_id": None}]
    write_json(mirror / "vg/image_data.json", ids)
    pairs = [
        {
            "image": f"./data/coco/COCO_train2014_{40 + n // 2:012}.jpg",
            "conversations": [{"value": text} for text in turns[0]],
            "rejected_conversations": [{"value": turns[0][0]}, {"value": f"A {name}."}],
        }
        for n, name in enumerate(["cup", "car", "cat"])
    ]
    write_json(mirror / "povid/POVID_preference_data_for_VLLMs.json", pairs)
    tiny.save_photo(mirror / f"coco/train2014/COCO_train2014_{40:012}.jpg", 40)
    categories = [{"name": name, "synonyms": [name, f"{name}_thing"]} for name in OBJECTS]
    write_json(mirror / "vocab/LVIS_CATEGORIES.json", categories)
    write_text(mirror / "vocab/v3det_category_names.txt", "Dog (animal)\n" + "\n".join(OBJECTS[1:]))


def _chair(mirror):
    write_jsonl(mirror / "chair/opera_greedy.jsonl", [{"image_id": n} for n in (16, 8, 15)])
    write_text(mirror / "chair/synonyms.txt", "".join(f"{name}, {name}let\n" for name in OBJECTS))
    for seed, name in enumerate(TESTED, 50):
        tiny.save_photo(mirror / "coco/val2014" / name, seed)
    categories = [{"id": n, "name": name} for n, name in enumerate(OBJECTS)]
    labels = [{"image_id": n, "category_id": (n + k) % 16} for n in (8, 15, 16) for k in range(8)]
    folder = mirror / "coco/annotations"
    write_json(folder / "instances_val2014.json", {"categories": categories, "annotations": labels})
    write_json(folder / "captions_val2014.json", {"annotations": []})


def _test2017(mirror):
    images = [{"id": n, "file_name": f"{n:012}.jpg"} for n in (22, 20, 21)]
    write_json(mirror / "coco/annotations/image_info_test2017.json", {"images": images})
    for image in images:
        tiny.save_photo(mirror / "coco/test2017" / image["file_name"], image["id"])


def _pope(mirror):
    for split, absent in {"random": "cup", "popular": "car", "adversarial": "cat"}.items():
        asked = [(image, name) for image in TESTED[1:] for name in ("dog", absent)]
        rows = [
            {"question_id": n, "image": image, "text": f"Is there a {name} in the image?"}
            | {"label": "yes" if name == "dog" else "no"}
            for n, (image, name) in enumerate(asked, 1)
        ]
        write_jsonl(mirror / f"pope/llava_pinned/coco_pope_{split}.json", rows)


def _amber(mirror):
    described = {"type": "generative", "truth": OBJECTS[:6], "hallu": OBJECTS[6:9]}
    kinds = [kind for kind in amber.KINDS if kind != "generative"]
    labels = [described] * 2 + [
        {"type": k, "truth": ("no", "yes")[n % 2]} for n, k in enumerate(kinds)
    ]
    labels = [{"id": n} | row for n, row in enumerate(labels, 1)]
    write_json(mirror / "amber/annotations.json", labels)
    queries = [
        {"id": n, "image": f"AMBER_{n % 2}.jpg", "query": f"Is it {n}?" if n > 2 else "Describe."}
        for n in range(1, len(labels) + 1)
    ]
    write_json(mirror / "amber/query_all.json", queries)
    write_json(mirror / "amber/relation.json", {name: [] for name in OBJECTS})
    write_text(mirror / "amber/safe_words.txt", "lamp\n")
    for n in range(3):  # the last is not asked about
        tiny.save_photo(mirror / f"amber/images/image/AMBER_{n}.jpg", 60 + n)


def _mmbench(mirror):
    folder, rows = mirror / "mmbench", []
    for index, options in {7: ["dog", "=1+1"], 9: ["cat", "None", "cup"]}.items():
        image = Path(tiny.save_photo(folder / "photo.png", 70 + index).image)
        encoded = base64.b64encode(image.read_bytes()).decode()
        image.unlink()
        for turn in range(len(options)):
            row = {"index": index + turn * 10**6, "question": "Which?", "hint": "Look.\nThink."}
            row |= dict(zip("ABCD", options[-turn:] + options[:-turn], strict=False))
            row |= {"answer": "ABCD"[turn], "category": options[0], "l2-category": "things"}
            rows.append(row | {"image": index if turn else encoded})
    columns = ["index", "question", "hint", *"ABCD", "category", "l2-category", "image"]
    for split, more in {"DEV": ["answer"], "TEST": []}.items():
        with (folder / f"MMBench_{split}_EN_V11.tsv").open("w", newline="") as file:
            writer = csv.DictWriter(file, columns + more, delimiter="\t", extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
    write_text(folder / "multiple_choice.py", MMBENCH_SCRIPT)


def _mmvet(mirror):
    questions = {
        f"v1_{n}": {"imagename": f"v1_{n // 2}.png", "question": f"What is {n}?"}
        | {"answer": "-1<AND>5<OR>five", "capability": ["rec", "ocr"][: 1 + n % 2]}
        for n in range(4)
    }
    write_json(mirror / "mmvet/mm-vet.json", questions)
    write_text(mirror / "mmvet/mm-vet_evaluator.py", MMVET_SCRIPT)
    for n in range(2):
        tiny.save_photo(mirror / f"mmvet/images/v1_{n}.png", 80 + n)


def _llava_bench(mirror):
    folder, kinds = mirror / "llava_bench", ["conv", "detail", "complex"]
    questions = [
        {"question_id": n, "image": "001.jpg", "text": f"Tell me {n}.", "category": kind}
        for n, kind in enumerate(kinds)
    ]
    write_jsonl(folder / "questions.jsonl", questions)
    write_jsonl(
        folder / "answers_gpt4.jsonl",
        [{"question_id": n, "text": f"It is {n}."} for n in (2, 1, 0)],
    )
    write_jsonl(folder / "context.jsonl", [{"image": "001.jpg", "caption": ["A dog.", "A cat."]}])
    rule = {"role": "Assistant", "prompt": "Mark both."}
    write_json(folder / "rule.json", {f"llava_bench_{kind}": rule for kind in kinds})
    tiny.save_photo(folder / "images/001.jpg", 90)


def _mme(mirror):
    for n, task in enumerate(mme.SECTIONS):
        lines = [f"1.jpg\tIs it {w}?  Please answer yes or no.\t{w}\n" for w in ("Yes", "No")]
        write_text(mirror / f"mme/questions/{task}.txt", "".join(lines))
        folder = mirror / "mme/images/MME_Benchmark" / task
        tiny.save_photo(folder / ("images/1.png" if n % 2 else "1.jpg"), 100 + n)
        write_text(folder / "1.txt", "".join(lines))


def _vhtest(mirror):
    """Each mode has five rows about three images."""
    folder = mirror / "vhtest/Benchmark"
    for number, (mode, (question, rephrased, answers)) in enumerate(VHTEST.items()):
        asked, yes_no = [], []
        for n, name in enumerate(["dog", "cat", "car", "cup", "bed"]):
            image = f"{mode}_{n // 2}.png"
            answer = answers[n % 2].format(name) if mode != "counting" else answers[n % 2]
            asked.append([image, question.format(name), answer])
            yes_no.append([image, rephrased.format(name), "yn"[n % 2]])
            if n % 2 == 0:
                save_colour(folder / "Images" / mode / image, 3 * number + n // 2)
        header = ["Image", "Question", "Reference_Answer"]
        save_workbook(folder / f"OEQ_Benchmark/{mode}.xlsx", [header, *asked])
        header = [["Image", "image_path"][number % 2], "yes_or_no_question"]
        header.append("yes_or_no_ground_truth")
        save_workbook(folder / f"YNQ_Benchmark/{mode}.xlsx", [header, *yes_no])


def save_colour(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (48, 40), (number * 37 % 256, number * 101 % 256, number // 256)).save(path)


def save_workbook(path, lines):
    book = Workbook()
    for line in lines:
        book.active.append(line)
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)


def zipped(folder, archive, inside="."):
    made = shutil.make_archive(archive.with_name("packed"), "zip", folder, inside)
    return Path(made).rename(archive)
