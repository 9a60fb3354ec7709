import pytest

from sklearn_budget._sources import blocks, kinds, sampling


@pytest.fixture
def small_samples(monkeypatch):
    """So that a table of a few megabytes is far more than a sample can hold."""
    monkeypatch.setattr(sampling.system, "memory_limit", lambda: 30_000 * sampling._BYTES_AN_ENTRY)
    monkeypatch.setattr(blocks, "_BLOCK_ENTRIES", 2**15)
    monkeypatch.setattr(kinds, "_LEAST_PART_ROWS", 10_000)
    monkeypatch.setattr(kinds, "_PART_ENTRIES", 60_000)
