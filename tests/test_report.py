"""`everything` on tiny models, and its report in a real browser."""

import csv
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import servers
import standin_data
from apasi import jobs
from apasi.cluster.forecast import forecast
from apasi.cluster.launch import Launch
from apasi.plan.experiments import experiments
from apasi.records.files import read_json, read_jsonl, write_json, write_jsonl
from apasi.report import layout
from studies import changed, local_command, planned, rules_run, run_here, snakemake, tiny_paper

RESULTS = Path("results/tiny")
SCRIPT = "<script>document.title='run'</script>"
IMAGE = "<img src=x onerror=document.title='run'>$x^$"


@pytest.fixture(scope="module")
def everything(model_folders, nltk_data, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, servers.judge(servers.mark) as judge:
        patch.setattr("torch.cuda.is_available", lambda: False)
        patch.chdir(tmp_path_factory.mktemp("everything"))
        mirror = standin_data.make(Path("mirror"))
        rows = read_json(mirror / "llava/detail_23k.json")
        (mirror / "coco/train2017" / rows[1]["image"]).rename(
            mirror / f"coco/train2017/{IMAGE}.jpg"
        )
        rows[1]["image"] = f"{IMAGE}.jpg"
        write_json(mirror / "llava/detail_23k.json", rows)
        config = tiny_paper(model_folders["llava"], mirror)
        config = changed(config, "data", prompts=[f"=1+1 | {SCRIPT} 100% & _x_"])
        config = changed(config, "evaluate", chair={"normaliser": "apasi", "max_new_tokens": 24})
        families = {"llava-1.6-7b": "llava-next", "qwen2-vl-7b": "qwen2-vl"}
        families |= {"llava-1.5-13b": "smolvlm", "llava-1.6-13b": "llava"}
        config["experiments"] = {
            k: {"model": str(model_folders[v]), "precision": "fp32"} for k, v in families.items()
        }
        config |= {"paths": {"nltk_data": str(nltk_data)}}
        config |= {"judge": {"model": "gpt", "url": judge.url}}
        yield SimpleNamespace(config=config, view=run_here(config, "everything")[1])


def table(name):
    with (RESULTS / "tables" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_every_target_has_its_files_and_every_cell_a_score(everything):
    for name, target in experiments("apasi")["targets"].items():
        files = layout.target_files(RESULTS, name)
        assert all(path.stat().st_size for path in files)
        if name.startswith("figure"):
            assert Image.open(files[0]).width > 700 and files[1].read_bytes().startswith(b"%PDF")
        elif target["kind"] == "scores":
            cells = table(name)
            gaps = sum(map(len, target.get("against", {}).values()))
            assert len(cells) == (len(target["rows"]) + gaps) * len(target["columns"])
            assert {cell["note"] for cell in cells} <= {"", "not submitted"}
            assert not any(cell["paper"] for cell in cells)


def test_a_cell_is_its_runs_score_and_its_change_from_its_own_untuned_model(everything):
    def chair_i(run, iteration):
        answers = read_jsonl(RESULTS / run / f"iter{iteration}/chair.jsonl")
        counts = [sum(len(a[name]) for a in answers) for name in ("hallucinated", "objects")]
        return 100 * counts[0] / counts[1]

    for name, label, run, last in [
        ("table1", "APASI-IACL", "iacl", 3),
        ("table3", "Qwen2-VL-7B with APASI", "qwen2-vl-7b", 1),
    ]:
        [cell] = [c for c in table(name) if (c["model"], c["metric"]) == (label, "chair_i")]
        assert float(cell["value"]) == pytest.approx(chair_i(run, last))
        assert float(cell["change"]) == pytest.approx(chair_i(run, last) - chair_i(run, 0))


def test_a_users_text_stays_text_in_each_format(everything):
    assert table("table5")[0]["Prompt"].startswith("'=1+1")
    assert r"=1+1 \| \<script\>" in (RESULTS / "tables/table5.md").read_text()
    assert r"100\% \& \_x\_" in (RESULTS / "tables/table5.tex").read_text()


def test_snakemake_finds_nothing_to_do_draws_a_lost_figure_and_writes_its_own_report(everything):
    assert rules_run(snakemake(Path(), everything.config, "everything")) == {}
    assert rules_run(snakemake(Path(), everything.config, "-n")) == {}
    (lost := RESULTS / "figures/figure6.pdf").unlink()
    assert rules_run(snakemake(Path(), everything.config, "figure6")) == {"view": 1}
    assert lost.exists() and (RESULTS / "tables/table2.csv").exists()
    subprocess.run(local_command("--report", "snakemake.zip"), check=True, capture_output=True)
    names = {Path(name).name for name in zipfile.ZipFile("snakemake.zip").namelist()}
    assert {"table1.csv", "figure3.png", "scores.csv"} <= names


def test_a_changed_setting_drops_the_targets_that_it_outdates_and_changing_back_restores_them(
    everything,
):
    config = changed(everything.config, "experiments", **{"no-guide": {"train": {"lr": 1}}})
    plan, view = planned(config)
    assert experiments("apasi")["targets"].keys() - view.settings["targets"].keys() == {"table2"}
    assert [spec.stage for spec in plan.unfinished()] == ["view"]
    assert planned(everything.config)[1].key == everything.view.key


def test_the_view_stays_while_a_run_only_adds_to_it(everything):
    more = changed(everything.config, "runs", more={"train": {"lr": 1}})
    layout.clear_outdated(planned(more)[1])
    assert layout.is_current(everything.view)


def test_the_plan_names_the_setting_and_rests_on_measured_time(everything):
    config = changed(everything.config, "experiments", **{"no-guide": {"train": {"epochs": 100}}})
    text = forecast(Launch(config, [Path("tiny.yaml")], in_image=False, targets=["table2"]))
    [(hours, why)] = re.findall(r"^train +no-guide/iter1 +1 +([\d.]+) +(.*)", text, re.MULTILINE)
    [process] = read_json(RESULTS / "no-guide/iter1/train.provenance.json")["processes"]
    assert (why, hours) == ("epochs 100 (was 1)", f"{process['seconds'] * 100 / 3600:.2f}")
    assert "4 jobs of a model" in text and "nearest finished one, on CPU" in text
    assert re.search(
        r"^answer +no-guide/iter1 amber generative .* its adapter$", text, re.MULTILINE
    )


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


def test_the_page_in_a_browser_with_hostile_text_and_130_000_pairs(everything, browser):
    def edited(name, edit):
        path = (RESULTS / name).resolve()
        write_jsonl(path, edit(read_jsonl(path)))

    def longer(row, side):
        return row | {side: row[side] + SCRIPT + " It is a long answer." * 30}

    edited("base/iter1/chair.jsonl", lambda rows: [longer(row, "text") for row in rows])
    for run, count in [
        ("scaled", 130_000),
        *((run, 100) for run in everything.view.settings["runs"] if run.startswith("rate")),
    ]:
        edited(
            f"{run}/iter1/pairs.jsonl",
            lambda rows, n=count: (longer(rows[k % len(rows)], "rejected") for k in range(n)),
        )
    jobs.run(everything.view)
    assert (RESULTS / "report.html").stat().st_size < 10**7

    page, events = browser.new_page(), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address := (RESULTS / "report.html").resolve().as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "Verdict",
        "Tables",
        "Figures",
        "Training",
        "Pairs",
        "Checklists",
        "Answers",
        "Provenance",
    ]
    assert SCRIPT in page.locator("#answers .set:visible").inner_text()
    assert page.locator("#answers .wrong:visible").count() > 1

    pairs = page.locator("#pairs")
    pairs.locator("select").select_option("scaled, iteration 1")
    assert pairs.locator(".card:visible").count() > 5 and SCRIPT in pairs.inner_text()
    pairs.locator("input").fill("ONERROR")
    assert {IMAGE in text for text in pairs.locator(".card:visible").all_inner_texts()} == {True}
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (page.title(), page.locator("script").count()) == ("tiny: APASI report", 1)
    assert [event for event in events if not event.startswith("data:")] == [address]
    assert not re.search(r"in the paper\s+[-+\d]|\(quoted\)|Reproduced", page.inner_text("body"))
