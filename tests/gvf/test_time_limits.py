"""Training without checkpoints must fit in one attempt."""

import math
from dataclasses import replace

from apasi.cluster.requests import SLOW_CARD, estimated_minutes, minutes, shortfall
from apasi.cluster.site import load_site
from studies import planned, shipped


def test_attempts_add_up_only_with_checkpoints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = next(s for s in planned(shipped("gvf"))[0].specs.values() if s.stage == "train")
    saving = replace(job, hints=job.hints | {"checkpoint_minutes": 10})
    site = replace(load_site(), train_gpus=1, max_hours=24)
    estimate = estimated_minutes(job, site)
    assert minutes(saving, site, 1) == math.ceil(estimate)
    assert minutes(job, site, 1) == math.ceil(SLOW_CARD * estimate)
    assert shortfall([job], site, retries=2) is None

    short = replace(site, max_hours=2)
    assert shortfall([saving], short, retries=2) is None
    assert "its longest attempt allows 2.0" in shortfall([job], short, retries=2)
