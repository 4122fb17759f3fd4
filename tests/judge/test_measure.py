import dataclasses

import pytest
import torch

from kettlecorn.worker.judge import measure


@pytest.mark.parametrize("error", [0, 1e-6, 0.01, 5])
def test_chunks_give_the_distance_of_the_whole(error, monkeypatch):
    want = torch.randn(1000, generator=torch.Generator().manual_seed(0))
    got = want.clone()
    got[500:560] *= 1 + error
    whole = dataclasses.astuple(measure.distance(got, want, 1, 0.1))[:-1]
    monkeypatch.setattr(measure, "_CPU_CHUNK", 128)
    assert dataclasses.astuple(measure.distance(got, want, 1, 0.1))[:-1] == pytest.approx(whole, rel=1e-4)
