"""What a result cost, from the provenance of the processes that made it."""

from pathlib import Path

from apasi.records.files import Record, read_json
from apasi.records.provenance import FILE


def cost_of(folder: str | Path) -> Record | None:
    """Killed attempts count too. None for a result of 0.1.0, which recorded nothing."""
    if not (path := Path(folder, FILE)).exists():
        return None
    processes = read_json(path)["processes"]
    # Under torchrun, the process that started the ranks only waits for them.
    working = [p for p in processes if p["part"].startswith("rank")] or processes
    devices = {p["gpu"] or f"CPU, {p['threads']} thread{'s' * (p['threads'] > 1)}" for p in working}
    return {
        "minutes": sum(process["seconds"] for process in working) / 60,
        "hardware": " and ".join(sorted(devices)),
        "on_gpu": any(process["gpu"] for process in working),
        "gibibytes": max(p["peak_gpu_memory_mib"] or p["peak_memory_mib"] for p in working) / 1024,
    }
