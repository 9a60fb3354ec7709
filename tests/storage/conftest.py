import pytest

from sklearn_budget._common.graphs import Sealed
from sklearn_budget._design import RowVector, Shards


@pytest.fixture
def nothing_fetched(monkeypatch):
    """Fails if a whole vector is fetched, or if a function for the workers holds X or a vector."""
    cloudpickle = pytest.importorskip("cloudpickle")

    def refuse(*arguments, **settings):
        raise AssertionError("This must stay where it is.")

    def sent(self, value):
        self.value = cloudpickle.loads(cloudpickle.dumps(value))

    monkeypatch.setattr(RowVector, "__array__", refuse)
    monkeypatch.setattr(RowVector, "__reduce__", refuse)
    monkeypatch.setattr(Shards, "sent", lambda s, v, sent=Shards.sent: _constant(sent, s, v))
    monkeypatch.setattr(Sealed, "__init__", sent)


def _constant(sent, shards, values):
    assert not values.size or not values.strides[0], "A vector was made in this process."
    return sent(shards, values)
