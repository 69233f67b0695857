import pytest
from support.batches import Batches


@pytest.fixture
def batches(market, tmp_path, monkeypatch):
    monkeypatch.setattr("bidproof.batch.watch.POLL_SECONDS", 0.1)
    monkeypatch.setattr("bidproof.batch.collect.POLL_SECONDS", 0.1)
    return Batches(market, tmp_path)
