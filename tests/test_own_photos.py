"""A user's photos and lists, as people really have them."""

import json
import os
import random
import shutil
import struct
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import tiny
from apasi import jobs
from apasi.cli import main
from apasi.cluster.launch import Launch
from apasi.commands.options import STARTER
from apasi.errors import UserError
from apasi.inject.templates import fill
from apasi.own.templates import read_templates
from apasi.plan.config import load_study
from apasi.plan.specs import Plan
from apasi.plan.splits import plan_extra_pairs, plan_splits
from apasi.records.files import read_jsonl
from apasi.records.photos import read_photos
from apasi.report.samples import thumbnail
from pictures import saved, scene, turned

ODD = 'it\'s "{a}" $HOME фото 猫'


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    """Ten photos, beside the working folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for number in range(10):
        tiny.save_photo(tmp_path / ODD / f"{number}.png", number)
    return tmp_path / ODD


def planned(**data):
    data = {key: str(value) if isinstance(value, Path) else value for key, value in data.items()}
    study = load_study({"data": data}, Path("own.yaml"))
    plan, data = Plan(Path("store"), study.mirror), study.runs["base"]["data"]
    specs = {side: split.photos for side, split in plan_splits(plan, data).items()}
    specs |= {"pairs": extra} if (extra := plan_extra_pairs(plan, data)) else {}
    plan.write()
    for spec in plan.unfinished():
        jobs.run(spec)
    return specs


def listed(**data):
    return {
        side: read_photos(spec.folder / "photos.jsonl") for side, spec in planned(**data).items()
    }


def ids(**data):
    return {side: [photo.id for photo in photos] for side, photos in listed(**data).items()}


def keys(**data):
    return {side: spec.key for side, spec in planned(**data).items()}


def test_a_tree_is_read_whole_and_nothing_is_written_into_it(images, tmp_path):
    for number, name in enumerate(["a/x.JPG", "b/x.JPG", "b/c/d/x.Jpeg", "new\nline.tif"], 10):
        tiny.save_photo(images / name, number)
    tiny.save_photo(tmp_path / "elsewhere/y.png", 20)
    tiny.save_photo(tmp_path / "z.png", 21)
    (images / "linked").symlink_to(tmp_path / "elsewhere")
    (images / "z.png").symlink_to(tmp_path / "z.png")
    (images / "a/loop").symlink_to(images)
    (images / "a/knot").symlink_to("knot")
    for name in (".DS_Store", "._0.png", "Thumbs.db", "notes.txt", "__MACOSX/0.png", ".git/1.png"):
        (images / name).parent.mkdir(exist_ok=True)
        (images / name).write_text("no photo")
    before = {path: path.lstat().st_mtime_ns for path in images.rglob("*")}
    found = listed(images=images, dev=1)
    assert {side: len(part) for side, part in found.items()} == {"train": 12, "dev": 1, "test": 3}
    photos = {photo.id: photo for part in found.values() for photo in part}
    assert set(photos) == {f"{n}.png" for n in range(10)} | {
        *("a/x.JPG", "b/x.JPG", "b/c/d/x.Jpeg", "new\nline.tif", "linked/y.png", "z.png")
    }
    assert all(p.open().tobytes() == Image.open(images / p.id).tobytes() for p in photos.values())
    assert before == {path: path.lstat().st_mtime_ns for path in images.rglob("*")}


@pytest.mark.parametrize("seed", range(5))
def test_no_copy_of_a_held_out_photo_is_trained_on(images, seed):
    for number in range(10):
        photo = Image.open(images / f"{number}.png").resize((300, 200), Image.BICUBIC)
        photo.save(images / f"{number}.png")
        shutil.copy(images / f"{number}.png", images / f"{number}.copy.png")
        photo.resize((150, 100)).save(images / f"{number}.small.jpg", quality=70)
    found = ids(images=images, seed=seed, test=3, dev=2)
    numbers = {side: [name[0] for name in names] for side, names in found.items()}
    assert len(set(numbers["test"])) == 3 and len(set(numbers["dev"])) == 2
    assert sorted(n for part in numbers.values() for n in set(part)) == list("0123456789")
    assert len(numbers["train"]) == 10  # an exact copy is dropped, and a smaller one stays


def test_plain_and_noisy_pictures_are_not_taken_for_copies(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "made"
    folder.mkdir()
    for n in range(10):
        Image.new("RGB", (32, 32), (n, 0, 0)).save(folder / f"plain{n}.png")
        Image.fromarray(rng.integers(0, 256, (256, 256, 3), np.uint8)).save(folder / f"{n}.png")
    assert sum(map(len, ids(images=folder).values())) == 20


def test_a_moved_folder_keeps_its_keys_and_a_new_photo_keeps_the_other_split(images, tmp_path):
    first = keys(images=images, test=2)
    moved = images.rename(tmp_path / "moved")
    assert keys(images=moved, test=2) == first
    assert all(photo.open() for photo in listed(images=moved, test=2)["train"])
    for seed in range(33, 43):  # its bytes draw its split, and they depend on Pillow's version
        tiny.save_photo(moved / "new.png", seed)
        if "new.png" in ids(images=moved, test=2)["train"]:
            break
    second = keys(images=moved, test=2)
    assert "new.png" in ids(images=moved, test=2)["train"]
    assert second["test"] == first["test"] and second["train"] != first["train"]


def test_labelled_photos_are_held_out_and_labelling_those_keeps_the_keys(images, tmp_path):
    labels, held = tmp_path / "labels.csv", ids(images=images)["test"]
    labels.write_text("image,objects\n" + "".join(f"{name},dog\n" for name in held))
    assert keys(images=images, labels=labels) == keys(images=images)
    other = ids(images=images)["train"][:2]
    labels.write_text("image,objects\n" + "".join(f"{name},dog\n" for name in other))
    assert ids(images=images, labels=labels)["test"] == other


def huge_png(side):
    """Only a header, which claims that many pixels."""
    small = saved(Image.new("1", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def test_all_unreadable_photos_are_named_at_once_and_skipped_only_on_request(images):
    clean, whole = keys(images=images), saved(scene().resize((900, 600)), "JPEG")
    contents = {
        "cut.jpg": (whole[: len(whole) // 2], "damaged"),
        "empty.png": (b"", "empty"),
        "page.jpg": (b"<html>Not found</html>", "not a picture"),
        "page again.jpg": (b"<html>Not found</html>", "not a picture"),
        "bomb.png": (huge_png(15_000), "over the limit of 210 million pixels"),
        "film.tif": (b"", "over the limit of 500 MB"),
    }
    for name, (content, _) in contents.items():
        (images / name).write_bytes(content)
    os.truncate(images / "film.tif", 2**40)
    os.mkfifo(images / "pipe.png")
    (images / "gone.png").symlink_to("nowhere")
    shutil.copy(images / "0.png", images / os.fsdecode(b"caf\xe9.png"))
    with pytest.raises(UserError, match="9 of the photos cannot be read") as caught:
        keys(images=images)
    expected = [f"{name}: {why}" for name, (_, why) in contents.items()]
    expected += ["pipe.png: not a file", "gone.png: No such file", "UTF-8", "--skip-unreadable"]
    assert [text for text in expected if text not in str(caught.value)] == []
    assert keys(images=images, skip_unreadable=True) == clean


@pytest.mark.filterwarnings("ignore")
def test_damaged_bytes_are_read_or_refused_and_never_crash(tmp_path):
    pillow_heif.register_heif_opener()
    rng, folder = random.Random(0), tmp_path / "damaged"
    for number in range(4):
        tiny.save_photo(folder / f"good{number}.png", number)
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "HEIF", "GIF", "BMP"):
        whole = turned(kind) if kind not in ("GIF", "BMP") else saved(scene(), kind)
        for number in range(30):
            content = bytearray(whole)
            for _ in range(3):
                content[rng.randrange(min(len(content), 300))] = rng.randrange(256)
            (folder / f"{kind}{number}.png").write_bytes(content)
    photos = [
        p for part in listed(images=folder, skip_unreadable=True, test=1).values() for p in part
    ]
    assert 4 <= len(photos) < 200 and all(photo.open().mode == "RGB" for photo in photos)


ROWS = [(f"{n}.png", f'Say {{{n}}}, or; "not"' if n % 2 else "") for n in range(10)]


def table(mark):
    quoted = [(name, '"' + prompt.replace('"', '""') + '"') for name, prompt in ROWS]
    return "".join(f"{name}{mark}{prompt}\n" for name, prompt in quoted)


def turns(prompt):
    return [{"from": "human", "value": f"<image>\n{prompt}"}, {"from": "gpt", "value": "A cat."}]


MANIFESTS = {
    "list.csv": "image,prompt\n" + table(","),
    "excel.csv": "\ufeffMy photos\r\n\r\nFile Name;Question\r\n" + table(";").replace("\n", "\r\n"),
    "list.tsv": "path\tprompt\n" + table("\t"),
    "list.jsonl": "\n".join(json.dumps({"image": f".\\{n}", "prompt": p}) for n, p in ROWS),
    "llava.json": json.dumps(
        [{"id": 1, "image": n, "conversations": turns(p)} for n, p in ROWS]
        + [{"id": 2, "conversations": turns("No photo")}]
    ),
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_gives_the_folders_split_with_its_prompts(images, tmp_path, name):
    for folder in (images, tmp_path):
        (folder / name).write_text(MANIFESTS[name])
    found = listed(images=images / name)
    assert {side: [p.id for p in part] for side, part in found.items()} == ids(images=images)
    assert all((photo.prompt or "") == dict(ROWS)[photo.id] for photo in found["train"])
    assert all(photo.prompt is None and photo.open() for photo in found["test"])
    assert listed(images=tmp_path / name, root=images) == found
    with pytest.raises(UserError, match=r"None of the photos .* Set --root"):
        listed(images=tmp_path / name)


@pytest.mark.parametrize("header", ["image\n", "Photos of May\nImage\n", ""])
def test_a_list_of_paths_alone_is_a_manifest(images, header):
    name = "café, 1.png"
    (images / "0.png").rename(images / unicodedata.normalize("NFD", name))
    (images / "list.csv").write_text(header + "\n".join([name, *(n for n, _ in ROWS[1:])]))
    assert ids(images=images / "list.csv") == ids(images=images)


def test_a_manifest_may_state_the_split_and_ask_a_photo_twice(images):
    shutil.copy(images / "0.png", images / "copy.png")
    rows = ["0.png,,Test", "1.png,,val", "2.png,A,train", "2.png,B,train", "copy.png,,train"]
    (images / "list.csv").write_text("\n".join(["image,prompt,split", *rows]))
    expected = {"test": ["0.png"], "dev": ["1.png"], "train": ["2.png", "2.png#2"]}
    assert ids(images=images / "list.csv") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,prompt\n0.png,Go", "column named image"),
        ("image,prompt\n0.png,Go\n,Go", "data row 2: `image` is empty"),
        ("image,prompt\n0.png," + "x" * 10_001, "10,001 characters"),
        ("image,prompt\n0.png,Go\nlost.png,Go\nlost too.png,Go", "2 of the photos cannot be read"),
        ("image,prompt\n0.png,Go\n0.png,Stop", "no photo to train on"),
        ("image,split\n0.png,train\n1.png,holdout", "Write one of train, dev, test"),
        ('[{"image": "0.png", "conversations": [{"role": "user"}]}]', "no turn with"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_name(images, text, message):
    (images / "list.csv").write_text(text)
    with pytest.raises(UserError, match=message) as caught:
        planned(images=images / "list.csv")
    assert str(images) in str(caught.value)


def test_a_run_inside_the_photos_is_refused(images, monkeypatch):
    monkeypatch.chdir(images)
    with pytest.raises(UserError, match="among your photos"):
        planned(images=".")
    (images / "list.txt").write_text("0.png\n1.png")
    for listing in (".", "list.txt"):
        with pytest.raises(SystemExit, match="among your photos"):
            main(["run", "--images", listing])
    assert len(list(images.iterdir())) == 11


def test_extra_pairs_on_held_out_photos_are_left_out(images, tmp_path):
    file, split = tmp_path / "pairs.csv", ids(images=images)
    rows = "".join(f"{name};<image> Go;A dog.;A cat.\n" for name, _ in ROWS)
    file.write_text(f"Image;Prompt;Chosen;Rejected\n{rows}")
    folder = planned(images=images, extra_pairs=file)["pairs"].folder
    pairs = read_jsonl(folder / "pairs.jsonl")
    assert [pair["id"] for pair in pairs] == split["train"] == ids(images=images)["train"]
    assert all(Path(pair.pop("image")).samefile(images / pair.pop("id")) for pair in pairs)
    assert pairs[0] == {"prompt": "Go", "chosen": "A dog.", "rejected": "A cat.", "finished": True}


def test_templates_are_read_as_people_type_them(tmp_path):
    file = tmp_path / "templates.txt"
    file.write_text("\ufeff# Mine\r\nI see an <object>.\r\n\r\n  This {x} is a {object}...\r\n")
    templates = read_templates(str(file))
    assert templates == ["I see an {}", "This {x} is a {}"] == read_templates(templates)
    assert [fill(one, "cup", True) for one in templates] == ["I see a cup", "This {x} is a cup"]
    assert fill(templates[1], "scissors", False) == "This {x} is a scissors"
    for faulty in (["There is a"], ["A {} and a {}"], ["# none"], "lost.txt"):
        with pytest.raises(UserError, match=r"There is a \{\}|Cannot read lost.txt"):
            read_templates(faulty)


def test_a_container_is_shown_linked_photos_and_a_loop_of_links_ends(
    images, tmp_path, tmp_path_factory
):
    far = tmp_path_factory.mktemp("far") / "photos"
    tiny.save_photo(far / "y.png", 20)
    images = images.rename(tmp_path / "plain")
    for name, target in {"linked": far, "up": ".", "again": images}.items():
        (images / name).symlink_to(target)
    config = {"data": {"images": str(images)}, "model": "smolvlm-256m"}
    launch = Launch(config, [STARTER], in_image=False)
    launch.plan.write()
    assert all(any(map(folder.is_relative_to, launch.binds)) for folder in (images, far))


def test_the_report_shows_a_heic_photo(tmp_path):
    pillow_heif.register_heif_opener()
    (tmp_path / "a.heic").write_bytes(turned("HEIF"))
    assert thumbnail(str(tmp_path / "a.heic"), 48).size == (48, 32)


def test_frames_of_a_fixed_camera_are_not_taken_for_copies(images, tmp_path):
    (folder := tmp_path / "camera").mkdir()
    for number in range(10):
        frame = scene().resize((640, 480))
        frame.paste(Image.open(images / f"{number}.png").resize((80, 80)), (250, 200))
        frame.save(folder / f"{number}.png")
    assert sum(map(len, ids(images=folder).values())) == 10
    for number in range(10):
        Image.open(folder / f"{number}.png").save(folder / f"{number}.jpg")
        shutil.copy(folder / f"{number}.jpg", folder / f"{number}.jpeg")
    assert len(ids(images=folder, test=2)["train"]) == 16
    assert len(ids(images=folder, test=2, copies="equal")["train"]) == 18


def test_a_manifest_may_mark_only_its_test_rows(images):
    (images / "list.csv").write_text("image,split\n0.png,\n1.png,test\n2.png,\n")
    assert ids(images=images / "list.csv") == {"test": ["1.png"], "train": ["0.png", "2.png"]}


def test_a_dry_run_on_a_copy_leaves_the_photos_within_reach(images, tmp_path):
    found, copy = listed(images=images), shutil.copytree(images, tmp_path / "stick")
    Launch({"data": {"images": str(copy)}}, [STARTER], in_image=False).plan.write(dry_run=True)
    shutil.rmtree(copy)
    assert all(photo.open() for photo in found["train"])
