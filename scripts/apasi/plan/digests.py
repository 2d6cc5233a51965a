"""Content digests of the user's files, remembered until a file's size or times change."""

from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import MD5, file_digest, files_below, read_json, value_digest, write_json


class Digests:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.known: dict[str, list[int | str]] = read_json(file) if file.exists() else {}
        self.changed = False

    def of_file(self, path: Path, like: str = "") -> str:
        name = MD5 * like.startswith(MD5) + str(path)
        try:
            status = path.stat()
            # ctime notices an edit that kept the size and restored mtime, as `cp -p` can.
            signs: list[int | str] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if self.known.get(name, [])[:-1] != signs:
                self.known[name] = [*signs, file_digest(path, like)]
                self.changed = True
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
        return str(self.known[name][-1])

    def of_folder(self, folder: Path, *patterns: str) -> str:
        files = {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}
        return value_digest({str(path.relative_to(folder)): self.of_file(path) for path in files})

    def of_tree(self, folder: Path) -> str:
        return value_digest(
            {str(p.relative_to(folder)): self.of_file(p) for p in files_below(folder)}
        )

    def save(self) -> None:
        if self.changed:
            write_json(self.file, self.known)
