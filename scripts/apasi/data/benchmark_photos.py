"""The photos that a benchmark asks about, and no others."""

from pathlib import Path, PurePosixPath

from apasi import benchmarks
from apasi.benchmarks.base import Benchmark
from apasi.data.archives import unpack
from apasi.data.entries import Entry, place
from apasi.errors import UserError
from apasi.records.files import atomic, files_below
from apasi.records.spec import Spec


def entries(spec: Spec) -> list[Entry]:
    benchmark, mirror, own = (
        benchmarks.of_spec(spec),
        spec.folder / "mirror",
        spec.folder / "images",
    )
    ids = list(dict.fromkeys(question["photo"] for question in benchmark.questions()))
    if (wanted := benchmark.photos) is None:
        _save_embedded(benchmark, own)
        return [Entry(photo, own / f"{photo}.jpg") for photo in ids]
    if isinstance(origin := wanted.origin, str):
        return [
            Entry(photo, place(_flat(photo), mirror, own), (f"{origin}/{photo}",), wanted.name)
            for photo in ids
        ]
    archive = spec.optional_path("archive")
    found = _unpacked(benchmark, set(ids), archive, own) if archive else _below(benchmark, mirror)
    if lacking := [photo for photo in ids if photo not in found]:
        raise UserError(
            f"{(archive or mirror).resolve()} lacks {len(lacking)} of the {len(ids)} photos, such "
            f"as {lacking[0]}. Get them from {origin.page or origin.url}, and put them in "
            f"{wanted.name} of the mirror."
        )
    return [Entry(photo, found[photo]) for photo in ids]


def _flat(photo: str) -> str:
    return photo.replace("/", "-")


def _save_embedded(benchmark: Benchmark, folder: Path) -> None:
    with atomic(folder) as scratch:
        scratch.mkdir()
        for photo, content in benchmark.embedded_photos():
            (scratch / f"{photo}.jpg").write_bytes(content)


def _unpacked(benchmark: Benchmark, ids: set[str], archive: Path, folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}

    def name_of(member: PurePosixPath) -> str | None:
        if (photo := benchmark.photo_id(member)) is None or photo not in ids:
            return None
        name = _flat(photo).removesuffix(member.suffix) + member.suffix
        return found.setdefault(photo, folder / name).name

    unpack(archive, folder, name_of)
    return found


def _below(benchmark: Benchmark, folder: Path) -> dict[str, Path]:
    """At any depth, since archives unpack into folders of their own."""
    deepest_first = sorted(
        files_below(folder), key=lambda path: (len(path.parts), path), reverse=True
    )
    return {photo: path for path in deepest_first if (photo := benchmark.photo_id(path))}
