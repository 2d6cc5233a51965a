"""Where each outside file comes from: the user's mirror if it has it, or else a download."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.source import COCO, GITHUB, HUB_DATA, Packed, Source
from apasi.records.spec import Input
from apasi.text.own_vocabulary import read_entries

VOCABULARIES = {
    "coco": Source(
        "chair/synonyms.txt",
        f"{GITHUB}/LisaAnne/Hallucination/6e4d33c4bedf6dfcd24c61bf527f40714717be47"
        "/data/synonyms.txt",
        "b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2",
    ),
    "lvis": Source(
        "vocab/LVIS_CATEGORIES.json",
        f"{GITHUB}/davidluciolu/APASI/849fa4c212e6fc97c7b56abdfe65d20b1d73292b"
        "/playground/data/neg_data/LVIS_CATEGORIES.json",
        "87c9b60de69754e551994dd4f1330e55fcbfc40141468e125b02abb3a7549670",
    ),
    "v3det": Source(
        "vocab/v3det_category_names.txt",
        f"{GITHUB}/V3Det/V3Det/09aafeea215c11ef41d930195dda0a1df0f6bfca"
        "/category_name_13204_v3det_2023_v1.txt",
        "f85169608aa6315fd677ecdfd38970b2ca650b07eb4595e0e4fbe109b6d0f1f9",
    ),
}
SHIPPED = {"common": "vocabularies/common.txt", "everyday": "demo/everyday.txt"}
# OPERA drew its 500 photos without a seed, so only its log names them.
OPERA_LOG = Source(
    "chair/opera_greedy.jsonl",
    f"{GITHUB}/shikiw/OPERA/61426efe4e2e53207f32d9112a86ba5f8364d1d9"
    "/log/chair_eval_results/llava-1.5/greedy.jsonl",
    "3d70bbefa95f1894a09e97e83f2a40531be39b12db50f4e2386c5bfc99842fdd",
)
OPERA_IDS = "5bce5dbff9695a0a265773cdacbdd00ef12472cc681abcfdc02a52e097afd2a9"  # their value_digest
DETAIL = Source(
    "llava/detail_23k.json",
    f"{HUB_DATA}/liuhaotian/LLaVA-Instruct-150K/resolve/main/detail_23k.json",
)
_POVID = f"{HUB_DATA}/YiyangAiLab/POVID_preference_data_for_VLLMs"
POVID = Source(
    "povid/POVID_preference_data_for_VLLMs.json",
    f"{_POVID}/resolve/main/POVID_preference_data_for_VLLMs_version_1.json",
    page=_POVID,
)
Origin = tuple[str, float]  # an address that must answer, and the gigabytes that a download needs
VISUAL_GENOME: dict[str, Origin] = {
    "VG_100K": ("https://cs.stanford.edu/people/rak248/VG_100K_2/images.zip", 19.5),
    "VG_100K_2": ("https://cs.stanford.edu/people/rak248/VG_100K_2/images2.zip", 5.5),
}
# Says which of Visual Genome's photos are COCO's.
VISUAL_GENOME_IDS = Packed(
    "vg/image_data.json",
    Source(
        "vg/image_data.json.zip",
        "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/image_data.json.zip",
    ),
    ("image_data.json",),
)
COCO_ANNOTATIONS = {
    2014: "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
    2017: "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
}
TEST2017 = Packed(
    "coco/annotations/image_info_test2017.json",
    Source(
        "coco/annotations/image_info_test2017.zip",
        f"{COCO}/annotations/image_info_test2017.zip",
        "e52f412dd7195ac8f98d782b44c6dd30ea10241e9f42521f67610fbe055a74f8",
    ),
    ("image_info_test2017.json",),
)
NLTK_INDEX = f"{GITHUB}/nltk/nltk_data/gh-pages/index.xml"
NLTK_PACKAGES = ["punkt_tab", "averaged_perceptron_tagger_eng", "wordnet"]


def vocabulary(plan: Plan, name: str) -> Input:
    """`name` may be the path of the user's own."""
    if name in VOCABULARIES:
        return file(plan, VOCABULARIES[name])
    if name in SHIPPED:
        return plan.own_file(WORKFLOW / "config" / SHIPPED[name])
    if not (path := Path(name).expanduser().absolute()).is_file():
        raise UserError(
            f"The vocabulary `{name}` is neither a known name nor a file: there is none at {path}. "
            f"`objects.vocabulary` may be {', '.join([*VOCABULARIES, *SHIPPED])} or a path, and "
            f"`evaluate.chair.vocabulary` coco, {', '.join(SHIPPED)} or a path."
        )
    _check_vocabulary(own := plan.own_file(path))
    return own


@cache
def _check_vocabulary(own: Input) -> None:
    """Before anything is queued, and once for all of a study's runs."""
    read_entries(Path(own.path))


def reading_of(name: str) -> Record:
    """The settings that tell a stage how to read this vocabulary."""
    if name == "v3det":
        return {"has_synonyms": False}
    return {} if name in (*VOCABULARIES, "everyday") else {"own_vocabulary": True}


def inputs(plan: Plan, files: Mapping[str, Source | Packed]) -> dict[str, Input]:
    return {
        role: file(plan, source) if isinstance(source, Source) else unpacked(plan, source)
        for role, source in files.items()
    }


def file(plan: Plan, source: Source) -> Input:
    if path := plan.mirrored(source.name):
        return _in_mirror(plan, path, source)
    name = Path(source.name if "?" in source.url else source.url).name
    hints = {"as": source.name, "page": source.page, "file": name}
    download = plan.add("fetch", {"url": source.url, "sha256": source.checksum}, hints=hints)
    # The checksum is the identity, so a download and an equal file in a mirror share results.
    return replace(download.output(name), identity=source.checksum or download.key)


def _in_mirror(plan: Plan, path: Path, source: Source) -> Input:
    if source.checksum:
        if plan.digests.of_file(path, like=source.checksum) == source.checksum:
            return Input(str(path), source.checksum)
        plan.mirror.differs(path, source.name, source.url)
    return plan.own_file(path)


def unpacked(plan: Plan, packed: Packed) -> Input:
    names = [PurePosixPath(member).name for member in packed.members]
    if path := plan.mirrored(packed.name):
        digest = plan.digests.of_folder(path, *names) if names[1:] else plan.digests.of_file(path)
        if packed.checksum not in (None, digest):
            plan.mirror.differs(path, packed.name, packed.archive.url)
        return Input(str(path), digest)
    archive = file(plan, packed.archive)
    spec = plan.add("fetch", {"unpack": packed.members}, {"archive": archive})
    is_official = packed.checksum and archive.identity == packed.archive.checksum
    found = spec.output("files" if names[1:] else f"files/{names[0]}")
    return replace(found, identity=packed.checksum) if is_official else found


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
