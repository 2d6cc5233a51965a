"""Where each outside file comes from: the user's mirror if it has it, or else a download."""

from dataclasses import replace
from pathlib import Path

from apasi.plan.config import WORKFLOW
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Input

GITHUB = "https://raw.githubusercontent.com"
FILES = {
    "chair/synonyms.txt": (
        f"{GITHUB}/LisaAnne/Hallucination/6e4d33c4bedf6dfcd24c61bf527f40714717be47"
        "/data/synonyms.txt",
        "b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2",
    ),
    "vocab/LVIS_CATEGORIES.json": (
        f"{GITHUB}/davidluciolu/APASI/849fa4c212e6fc97c7b56abdfe65d20b1d73292b"
        "/playground/data/neg_data/LVIS_CATEGORIES.json",
        "87c9b60de69754e551994dd4f1330e55fcbfc40141468e125b02abb3a7549670",
    ),
}
VOCABULARIES = {"coco": "chair/synonyms.txt", "lvis": "vocab/LVIS_CATEGORIES.json"}
COCO = "http://images.cocodataset.org"
COCO_ANNOTATIONS = {
    2014: "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
    2017: "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
}
NLTK_PACKAGES = ["punkt_tab", "averaged_perceptron_tagger_eng", "wordnet"]
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]


def vocabulary(plan: Plan, name: str) -> Input:
    if name == "everyday":
        return plan.own_file(WORKFLOW / "config" / "demo" / "everyday.txt")
    if path := plan.mirrored(VOCABULARIES[name]):
        return plan.own_file(path)
    url, sha256 = FILES[VOCABULARIES[name]]
    download = plan.add("fetch", {"url": url, "sha256": sha256}, hints={"as": VOCABULARIES[name]})
    # The checksum is the identity, so a download and an equal file in a mirror share results.
    return replace(download.output(Path(url).name), identity=sha256)


def language_data(plan: Plan, normaliser: str) -> dict[str, Input]:
    """NLTK's data, for the normalisers that need it."""
    if normaliser == "inflect":
        return {}
    if folder := plan.mirrored("nltk_data"):
        return {"nltk": Input(str(folder), plan.digests.of_folder(folder, "**/*"))}
    archive = plan.mirrored("nltk_data.tar.xz")
    inputs = {"archive": plan.own_file(archive)} if archive else {}
    spec = plan.add("fetch", {"nltk": NLTK_PACKAGES}, inputs, {"as": "nltk_data"})
    return {"nltk": spec.output("nltk_data")}


def coco_annotations(plan: Plan, kind: str, year: int) -> Input:
    """`kind` is `instances` or `captions`."""
    if path := plan.mirrored(f"coco/{kind}.json"):
        return plan.own_file(path)
    return official_coco_annotations(plan, kind, year)


def official_coco_annotations(plan: Plan, kind: str, year: int) -> Input:
    members = {name: f"annotations/{name}_val{year}.json" for name in ("instances", "captions")}
    settings = {
        "url": f"{COCO}/annotations/annotations_trainval{year}.zip",
        "sha256": COCO_ANNOTATIONS[year],
        "members": list(members.values()),
    }
    hints = {"as": "coco/instances.json and coco/captions.json"}
    return plan.add("fetch", settings, hints=hints).output(members[kind])


def model(plan: Plan, run: Record) -> Input:
    folder = Path(run["model"]).expanduser().resolve()
    if folder.is_dir():
        return Input(str(folder), plan.digests.of_folder(folder, *MODEL_FILES))
    settings = {"id": run["model"], "revision": run["revision"]}
    return plan.add("model", settings, hints={"files": MODEL_FILES}).output("files")
