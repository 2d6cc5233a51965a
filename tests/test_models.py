"""A model that cannot work is refused before any job starts."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest

from apasi import PACKAGE, WORKFLOW
from apasi.errors import UserError
from apasi.plan import refusals
from apasi.plan.refusals import check_folder
from apasi.records.files import file_digest, read_json, write_json, write_text
from studies import make_mirror, snakemake, tiny_config

COMMIT = "c" * 40


@pytest.fixture
def model(model_folders, tmp_path):
    return shutil.copytree(model_folders["qwen2-vl"], tmp_path / "model")


def test_every_working_model_is_accepted(any_folder):
    assert check_folder(any_folder) == read_json(any_folder / "config.json")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "llama"}, "`llama` is not an image-text model"),
        ({"model_type": "newer_vl"}, "`newer_vl` is not an image-text model that transformers"),
        ({"model_type": None}, "names no `model_type`"),
        ({"model_type": "llava", "mm_vision_tower": "clip"}, "original LLaVA.*llava-hf"),
        ({"model_type": "llava_llama", "mm_vision_tower": "clip"}, "original LLaVA"),
        ({"model_type": "internvl_chat", "auto_map": {}}, "needs code from the model's own"),
        ({"model_type": "florence2", "is_encoder_decoder": True}, "an encoder and a decoder"),
    ],
)
def test_a_wrong_kind_of_model(model, config, cause):
    write_json(file := model / "config.json", read_json(file) | config)
    with pytest.raises(UserError, match=f"{file}.*{cause}"):
        check_folder(model)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("config.json", "no config.json"),
        ("model.safetensors", "no model.safetensors"),
        ("processor_config.json", "no image processor"),
        ("tokenizer.json", "no tokenizer"),
        ("chat_template.jinja", "no chat template"),
    ],
)
def test_a_missing_file(model, file, cause):
    (model / file).rename(model / "pytorch_model.bin")
    with pytest.raises(UserError, match=f"{model} has {cause}"):
        check_folder(model)


def test_a_missing_shard(model):
    (model / "model.safetensors").rename(model / "1.safetensors")
    write_json(model / refusals.INDEX, {"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})
    with pytest.raises(UserError, match=r"lacks 2\.safetensors"):
        check_folder(model)
    (model / "2.safetensors").touch()
    check_folder(model)


def test_the_listed_types_are_those_of_the_pinned_transformers():
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    if f"transformers=={version('transformers')}" not in (WORKFLOW / "envs/compute.in").read_text():
        pytest.skip("another transformers is installed")
    assert refusals.TYPES.read_text().split() == sorted(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES)


def test_a_login_node_tells_without_torch_or_transformers(other_folder, model):
    write_json(model / "config.json", {"model_type": "llama"})
    code = (
        "import pathlib, sys; sys.modules.update(torch=None, transformers=None)\n"
        "from apasi.cluster.checks.models import check_folder\n"
        "for name in sys.argv[1:]: print(check_folder(pathlib.Path(name))['model_type'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, other_folder, model],
        env=os.environ | {"PYTHONPATH": str(PACKAGE.parent)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "gemma3\n"
    assert "`llama` is not an image-text model" in done.stderr


@pytest.mark.parametrize(
    ("name", "cause"), [("model", "no chat template"), ("gone", "not a folder")]
)
def test_a_dry_run_refuses_a_folder(model, name, cause, tmp_path):
    make_mirror(tmp_path / "my mirror")
    (model / "chat_template.jinja").unlink()
    done = snakemake(tmp_path, tiny_config(tmp_path / name), "-n")
    assert done.returncode and str(tmp_path / name) in done.stdout and cause in done.stdout
    assert "Traceback" not in done.stdout


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    """Serves `model` as me/tiny on loopback, and lists the files that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(name := self.path.partition("?")[0].rpartition("/")[2])
            if "/tree/" in self.path:
                listing = [
                    {
                        "type": "file",
                        "path": p.name,
                        "size": p.stat().st_size,
                        "oid": file_digest(p),
                    }
                    for p in model.iterdir()
                ]
                body = json.dumps(listing).encode()
            else:
                body = (model / name).read_bytes() if (model / name).exists() else b""
            self.send_response(200 if body else 404)
            tag = hashlib.sha1(body).hexdigest()
            headers = {"Content-Length": len(body), "X-Repo-Commit": COMMIT, "ETag": tag}
            for key, value in headers.items():
                self.send_header(key, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    make_mirror(tmp_path / "my mirror")
    yield asked
    server.shutdown()


def test_a_hub_model_is_refused_before_its_weights_are_fetched(model, hub, tmp_path):
    (model / "chat_template.jinja").unlink()
    assert snakemake(tmp_path, tiny_config("me/tiny"), "-n").returncode == 0
    assert hub == []
    done = snakemake(tmp_path, tiny_config("me/tiny"))
    assert done.returncode and "me/tiny has no chat template" in done.stdout
    assert "config.json" in hub and "model.safetensors" not in hub
    assert not list(Path(tmp_path, "store").rglob("done"))


def test_a_hub_model_in_the_cache_needs_no_network(model, hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shutil.copytree(model, tmp_path / "cache/models--me--tiny/snapshots" / COMMIT)
    write_text(tmp_path / "cache/models--me--tiny/refs/main", COMMIT)
    done = snakemake(tmp_path, tiny_config("me/tiny"), "--until", "model")
    assert done.returncode == 0, done.stdout
    assert [path.read_text() for path in tmp_path.glob("store/model/*/commit")] == [COMMIT]
    done = snakemake(tmp_path, tiny_config("me/other"))
    assert done.returncode and "Cannot download the model me/other" in done.stdout
    assert hub == []
