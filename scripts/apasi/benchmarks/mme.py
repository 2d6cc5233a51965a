"""MME (Fu et al., 2023): two yes-or-no questions a photo, asked as LLaVA asks them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import ClassVar

from apasi.benchmarks.answers import answers_in
from apasi.benchmarks.base import Benchmark, Files, Judge
from apasi.benchmarks.intervals import Tally, ratio
from apasi.errors import UserError
from apasi.records.files import Record, read_text
from apasi.records.source import GITHUB, HUB_DATA, Packed, PhotoSet, Source
from apasi.records.tables import check_size, read_rows

_TASKS = {
    "perception": "existence count position color posters celebrity scene landmark artwork OCR",
    "cognition": "commonsense_reasoning numerical_calculation text_translation code_reasoning",
}
SECTIONS = {task: section for section, tasks in _TASKS.items() for task in tasks.split()}
TASKS = {task.lower(): task for task in SECTIONS}
TOOL = Source(
    "mme/eval_tool.zip",
    f"{GITHUB}/BradyFU/Awesome-Multimodal-Large-Language-Models"
    "/dd2950902889cd614d4edf606827240166d29381/tools/eval_tool.zip",
    "b8125e2a7c3418e5761c12b3cfe4f1624b3c53ba44009e75b7d3f797d3d8acee",
)
LABELS = Packed(
    "mme/questions",
    TOOL,
    tuple(f"Your_Results/{task}.txt" for task in SECTIONS),
    "f197db342120e664299d74e1113d02416fb35391dc1c72b921aa57fb61cc27b9",
)
IMAGES = Source(
    "mme/MME_Benchmark_release_version.zip",
    f"{HUB_DATA}/darkyarding/MME/resolve/main/MME_Benchmark_release_version.zip",
)
# The official instruction and LLaVA's, which are no part of a question.
INSTRUCTIONS = ("Please answer yes or no.", "Answer the question using a single word or phrase.")


def reading(text: str) -> str | None:
    start = text.lower()[:4]
    return next((word for word in ("yes", "no") if word in start), None)


def _bare(question: str) -> str:
    for instruction in INSTRUCTIONS:
        question = question.replace(instruction, "")
    return question.strip()


def _id(photo: str | None, question: str) -> str:
    return f"{photo}: {' '.join(_bare(question).split())}"


def _lines(file: Path, columns: int) -> Iterator[list[str]]:
    check_size(file, file.stat().st_size if file.is_file() else 0)
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if line.strip():
            if len(cells := line.split("\t", columns - 1)) < columns:
                raise UserError(
                    f"Line {number} of {file} needs {columns} cells with tabs between them: image, "
                    "question, label and, in a file of answers, the answer with no line break."
                )
            yield cells


class Mme(Benchmark):
    photos: ClassVar[PhotoSet | None] = PhotoSet("mme/images", IMAGES)
    photo_count, work = 1187, 500

    def question_files(self) -> Files:
        return {"labels": LABELS}

    def _questions(self) -> Iterator[Record]:
        for task, section in SECTIONS.items():
            for image, question, label in _lines(self.files["labels"] / f"{task}.txt", 3):
                photo = self.photo_id(PurePosixPath(task, image.strip()))
                yield {
                    "id": _id(photo, question),
                    "photo": photo,
                    "question": _bare(question),
                    "section": section,
                    "category": task,
                    "label": {"yes": "yes", "no": "no"}[label.strip().lower()],
                }

    def photo_id(self, file: PurePath) -> str | None:
        """Some tasks keep their photos in a folder `images`, and the labels' suffixes are loose."""
        tasks = [TASKS[part.lower()] for part in file.parts[-3:-1] if part.lower() in TASKS]
        is_photo = file.suffix.lower() in (".jpg", ".jpeg", ".png")
        return f"{tasks[-1]}/{file.stem}" if tasks and is_photo else None

    def read(self, path: Path) -> list[Record]:
        """The official `<task>.txt` or a folder of them, or LLaVA's JSON lines."""
        if path.is_dir():
            files = (file for file in sorted(path.iterdir()) if file.stem.lower() in TASKS)
            return [answer for file in files if file.is_file() for answer in self.read(file)]
        if path.stem.lower() in TASKS:
            return [
                {"id": _id(self.photo_id(PurePosixPath(path.stem, image.strip())), question)}
                | {"text": text}
                for image, question, _, text in _lines(path, 4)
            ]
        rows = read_rows(path, self.id_names)
        for row in rows:
            if "question_id" in row:
                photo = self.photo_id(PurePosixPath(str(row["question_id"]).strip()))
                row["question_id"] = _id(photo, str(row.get("prompt", "(no `prompt`)")))
        return answers_in(rows, self.id_names, self.text_names, path)

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        return [
            row
            | {"read": (read := reading(row["text"]))}
            | {"correct": read == row["label"], "unparsed": read is None}
            for row in rows
        ]

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        by_photo: dict[str, list[Record]] = defaultdict(list)
        for row in rows:
            by_photo[row["photo"]].append(row)
        for photo, pair in by_photo.items():
            correct, size = [row["correct"] for row in pair], {"n": len(pair)}
            counts = size | {"correct": sum(correct), "photos": 1, "both": all(correct)}
            yield photo, {pair[0]["section"]: size, pair[0]["category"]: counts}

    def metrics(self, sums: Tally) -> Tally:
        tasks = {
            task: ratio(s["correct"], s["n"]) * 100 + ratio(s["both"], s["photos"]) * 100
            for task, s in sums.items()
            if task in SECTIONS
        }
        sections = {
            section: sum(score for task, score in tasks.items() if SECTIONS[task] == section)
            for section in _TASKS
            if section in sums
        }
        return {name: {"score": score} for name, score in (sections | tasks).items()}

    def _name(self, metric: str, category: str) -> str:
        return category if category in _TASKS else super()._name(metric, category)
