"""Downloads, against a server on loopback that stands in for COCO's and GitHub's."""

import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

import servers
import tiny
from apasi import WORKFLOW, jobs
from apasi.errors import UserError
from apasi.plan import sources, splits
from apasi.plan.config import load_study
from apasi.plan.mirror import Mirror
from apasi.plan.specs import Plan
from apasi.plan.study import plan_study
from apasi.records.files import atomic, file_digest, read_json, read_jsonl
from apasi.records.photos import read_photos
from apasi.records.source import Source
from apasi.text.vocabulary import read_vocabulary
from studies import changed, make_mirror, planned, run_here, tiny_config

COCO = Path("my mirror/coco")


@pytest.fixture
def config(model_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_mirror(tmp_path / "my mirror")
    return changed(tiny_config(model_folders["llava"]), "inject", rates=[0.4])


@pytest.fixture
def served(config, tmp_path, monkeypatch):
    """The mirror's files, laid out as their publishers have them."""
    with servers.publishers(tmp_path / "served", monkeypatch) as server:
        root = server.path(sources.COCO)
        shutil.copytree(COCO / "images", root / "val2017")
        (root / "train2017").mkdir()
        (root / "val2017/000000000001.jpg").rename(root / "train2017/000000000001.jpg")
        archive = server.path(f"{sources.COCO}/annotations/annotations_trainval2017.zip")
        with zipfile.ZipFile(archive, "w") as file:
            for kind in ("instances", "captions"):
                file.write(COCO / f"{kind}.json", f"annotations/{kind}_val2017.json")
        monkeypatch.setitem(sources.COCO_ANNOTATIONS, 2017, file_digest(archive))
        shutil.copy(WORKFLOW / "config/demo/everyday.txt", words := root / "synonyms.txt")
        source = Source("chair/synonyms.txt", f"{sources.COCO}/synonyms.txt", file_digest(words))
        monkeypatch.setitem(sources.VOCABULARIES, "coco", source)
        yield root


def listed(config):
    plan, _ = planned(config)
    specs = [spec for spec in plan.specs.values() if spec.stage == "photos"]
    for spec in specs:
        jobs.run(spec)
    return [read_photos(spec.folder / "photos.jsonl") for spec in specs]


def stages_to_run(config):
    """As Snakemake decides it: what the view needs, through unfinished results only."""
    plan, view = planned(config)
    unfinished = {str(spec.done): spec for spec in plan.unfinished()}

    def needed(spec):
        return {spec.stage}.union(*(needed(unfinished[n]) for n in spec.needs if n in unfinished))

    return needed(view) - {"view"}


def test_without_a_mirror_coco_is_downloaded_and_a_purge_reruns_nothing(
    config, served, monkeypatch
):
    monkeypatch.setattr(splits, "DRAWN", {"train": range(14), "test": range(14, 20)})
    tiny.save_photo(served / "val2017/000000000000.jpg", 0)
    config = changed(config, "objects", vocabulary="coco") | {"mirror": None}
    run_here(config)
    trained, tested = (
        {row["id"] for row in read_jsonl(Path("results/tiny/base/iter1", name))}
        for name in ("descriptions.jsonl", "chair.jsonl")
    )
    assert (len(trained), len(tested), trained & tested) == (12, 6, set())

    for download in Path("store").glob("fetch/*/synonyms.txt"):
        download.unlink()
    for download in Path("store").glob("photos/*/images/*"):
        download.unlink()
    assert stages_to_run(config) == set()
    assert {"fetch", "photos"} <= stages_to_run(changed(config, "describe", max_new_tokens=30))


def test_only_what_the_mirror_lacks_is_downloaded(config, served):
    (COCO / "images/000000000001.jpg").unlink()
    photos = [photo for split in listed(config) for photo in split]
    assert [photo.id for photo in photos if "/mirror/" not in photo.image] == ["1"]


def test_a_download_with_another_checksum_is_refused(config, served):
    plan, _ = planned(changed(config, "objects", vocabulary="coco"))
    (served / "synonyms.txt").write_text("dog, cat")
    [download] = [spec for spec in plan.specs.values() if spec.stage == "fetch"]
    with pytest.raises(UserError, match=r"(?s)does not match.*put chair/synonyms.txt in a folder"):
        jobs.run(download)
    assert list(download.folder.iterdir()) == [download.work]


def test_the_splits_share_no_photo_and_ignore_the_seed(config):
    train, dev, test = ({photo.id for photo in split} for split in listed(config))
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (12, 2, 5, 19)
    assert listed(config | {"seed": 5}) == listed(config) != listed(changed(config, "data", seed=5))


def test_a_limit_takes_from_the_training_photos_alone(config):
    whole = [{photo.id for photo in split} for split in listed(config)]
    few, more, over = (
        [{photo.id for photo in split} for split in listed(changed(config, "data", limit=limit))]
        for limit in (3, 8, 99)
    )
    assert (len(few[0]), len(more[0])) == (3, 8) and few[0] < more[0] < whole[0]
    assert few[1:] == more[1:] == whole[1:] and over == whole


def test_the_papers_photos_take_no_limit(tmp_path):
    with pytest.raises(UserError, match=r"fixed list.*train\.share"):
        shipped("studies/paper.yaml", tmp_path, limit=5)


def test_what_0_1_0_stored_keeps_its_keys(tmp_path):
    """These are the last keys of its chain, so they stand for all before them."""
    as_released = {"inject": {"grammar": True}}
    keys = {spec.key for spec in shipped("studies/coco-small.yaml", tmp_path, as_released)}
    assert {"085d9092eee01d14", "0bc616e5b0a901dd", "17739ef20c724554", "5ce7ca4615203ca2"} <= keys


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff19\r\n\r\n15 \r\n16\r\n17\r\n18\r\n",
        "# val2017\nTest photos\n\nimage_id\n15\n16\n17\n18\n19",
        "15, 16;17\t18,19",
        "".join(f'"{number:012}"\n' for number in range(15, 20)),
    ],
)
def test_a_list_of_ids_as_people_save_it(config, text):
    clean = planned(config)[1].needs
    (COCO / "test_ids.txt").write_bytes(text.encode())
    assert planned(config)[1].needs == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("15\nsixteen", "'sixteen' is not a COCO image id"),
        ("ids: 15, 16\n17", "'ids:' is not a COCO image id"),
        ("15\n15", "lists 15 more than once"),
        ("\n", "lists no photo"),
        ("14\n15", "such as 14, are in both"),
    ],
)
def test_a_bad_list_of_ids_is_refused(config, text, message):
    (COCO / "test_ids.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        planned(config)


def test_an_unreadable_photo_is_named_before_any_model_loads(config):
    (COCO / "images/000000000015.jpg").write_text("not a photo")
    with pytest.raises(UserError, match=r"Cannot read the photo .*my mirror.*000000000015.jpg"):
        listed(config)


def test_a_photo_edited_during_a_run_is_refused(config):
    photo = listed(config)[0][0]
    tiny.save_photo(Path(photo.image), seed=99)
    with pytest.raises(UserError, match="changed after the run was planned"):
        photo.open()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def shipped(name, tmp_path, settings=None, **data):
    file = WORKFLOW / "config" / name
    config = changed(yaml.safe_load(file.read_text()), "data", **data) | (settings or {})
    plan_study(load_study(config, file), plan := Plan(tmp_path, Mirror()))
    return plan.specs.values()


def test_the_demo_downloads_only_its_model(tmp_path):
    specs = shipped("config.yaml", tmp_path)
    assert [spec.stage for spec in specs if spec.stage in ("fetch", "model")] == ["model"]
    train, test = (spec for spec in specs if spec.stage == "photos")
    jobs.run(test)
    labels = read_json(WORKFLOW / "config/demo/labels.json")
    assert {photo.id for photo in read_photos(test.folder / "photos.jsonl")} == labels.keys()
    assert len(train.hints["entries"]) == 21
    known = read_vocabulary(WORKFLOW / "config/demo/everyday.txt").keys()
    assert {name for names in labels.values() for name in names} <= known


def test_the_demos_dev_photos_are_labelled_and_never_trained_on(tmp_path):
    specs = [spec for spec in shipped("config.yaml", tmp_path, dev=2) if spec.stage == "photos"]
    train, dev, _ = ({entry["id"] for entry in spec.hints["entries"]} for spec in specs)
    assert (len(train), len(dev)) == (15, 2)
    assert dev <= read_json(WORKFLOW / "config/demo/labels.json").keys()
    assert not {name.split("/")[0] for name in dev} & {name.split("/")[0] for name in train}


def test_coco_small_is_planned_with_no_data_at_hand(tmp_path):
    specs = shipped("studies/coco-small.yaml", tmp_path)
    assert [len(s.hints["entries"]) for s in specs if s.stage == "photos"] == [700, 100, 400, 300]
