"""Where each outside file comes from: the user's mirror if it has it, or else a download."""

from dataclasses import replace
from pathlib import Path

from apasi import WORKFLOW
from apasi.plan.specs import Plan
from apasi.records.spec import Input

GITHUB = "https://raw.githubusercontent.com"
FILES: dict[str, tuple[str, str | None]] = {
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
    # OPERA drew its 500 photos without a seed, so only its log names them.
    "chair/opera_greedy.jsonl": (
        f"{GITHUB}/shikiw/OPERA/61426efe4e2e53207f32d9112a86ba5f8364d1d9"
        "/log/chair_eval_results/llava-1.5/greedy.jsonl",
        "3d70bbefa95f1894a09e97e83f2a40531be39b12db50f4e2386c5bfc99842fdd",
    ),
    "llava/detail_23k.json": (
        "https://huggingface.co/datasets/liuhaotian/LLaVA-Instruct-150K/resolve/main/detail_23k.json",
        None,  # we know of no published checksum
    ),
}
Origin = tuple[str, float]  # an address that must answer, and the gigabytes that a download needs
VISUAL_GENOME: dict[str, Origin] = {
    "VG_100K": ("https://cs.stanford.edu/people/rak248/VG_100K_2/images.zip", 19.5),
    "VG_100K_2": ("https://cs.stanford.edu/people/rak248/VG_100K_2/images2.zip", 5.5),
}
VOCABULARIES = {"coco": "chair/synonyms.txt", "lvis": "vocab/LVIS_CATEGORIES.json"}
COCO = "http://images.cocodataset.org"
COCO_ANNOTATIONS = {
    2014: "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
    2017: "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
}
NLTK_INDEX = f"{GITHUB}/nltk/nltk_data/gh-pages/index.xml"
NLTK_PACKAGES = ["punkt_tab", "averaged_perceptron_tagger_eng", "wordnet"]


def vocabulary(plan: Plan, name: str) -> Input:
    if name == "everyday":
        return plan.own_file(WORKFLOW / "config" / "demo" / "everyday.txt")
    return file(plan, VOCABULARIES[name])


def file(plan: Plan, name: str) -> Input:
    """One of `FILES`."""
    if path := plan.mirrored(name):
        return plan.own_file(path)
    url, sha256 = FILES[name]
    download = plan.add("fetch", {"url": url, "sha256": sha256}, hints={"as": name})
    # The checksum is the identity, so a download and an equal file in a mirror share results.
    return replace(download.output(Path(url).name), identity=sha256 or download.key)


def language_data(plan: Plan, normaliser: str) -> dict[str, Input]:
    """NLTK's data, for the normalisers that need it."""
    if normaliser == "inflect":
        return {}
    if folder := plan.mirrored("nltk_data"):
        return {"nltk": Input(str(folder), plan.digests.of_folder(folder, "**/*"))}
    archive = plan.mirrored("nltk_data.tar.xz")
    inputs = {"archive": plan.own_file(archive)} if archive else {}
    hints = {"as": "nltk_data", "downloads": {} if archive else {NLTK_INDEX: 0.1}}
    spec = plan.add("fetch", {"nltk": NLTK_PACKAGES}, inputs, hints)
    return {"nltk": spec.output("nltk_data")}


def coco_photos(count: int) -> Origin:
    return f"{COCO}/val2017/000000000139.jpg", count * 0.000164


def coco_annotations(plan: Plan, kind: str, year: int) -> Input:
    """`kind` is `instances` or `captions`."""
    if path := plan.mirrored(f"coco/{kind}.json"):
        return plan.own_file(path)
    return official_coco_annotations(plan, kind, year)


def official_coco_annotations(plan: Plan, kind: str, year: int) -> Input:
    if path := plan.mirrored(f"coco/annotations/{kind}_val{year}.json"):
        return plan.own_file(path)
    members = {name: f"annotations/{name}_val{year}.json" for name in ("instances", "captions")}
    settings = {
        "url": f"{COCO}/annotations/annotations_trainval{year}.zip",
        "sha256": COCO_ANNOTATIONS[year],
        "members": list(members.values()),
    }
    hints = {"as": " and ".join(f"coco/{member}" for member in members.values())}
    return plan.add("fetch", settings, hints=hints).output(members[kind])
