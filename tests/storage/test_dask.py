"""Dask's collections, computed in this process. `test_cluster` has them on real workers."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_budget import EarlyStoppedKernelBoost, NewtonSketchLogistic, SketchedRidge
from tests.storage.models import MODELS, X, Y, assert_fits_as_in_memory

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def ragged(values):
    """Blocks of uneven height, one of them empty, which split the columns too."""
    return da.from_array(values, ((1, 0, 179, 120), (2, 4)) if values.ndim == 2 else 77)


@pytest.mark.parametrize("name", MODELS)
def test_any_chunks_give_the_model_of_the_array(name):
    assert_fits_as_in_memory(name, ragged, lambda lazy: lazy.compute())


@pytest.mark.parametrize("name", ["ridge, sketched", "logistic", "kernel"])
def test_blocks_may_be_sparse(name):
    rows = np.where(X > 5, X, 0)
    rows[:, 0] = 1.7e9 + X[:, 0]

    def moved(values):
        whole = da.from_array(values, (170, -1)[: values.ndim])
        return whole.map_blocks(sparse.csr_array) if values.ndim == 2 else whole

    assert_fits_as_in_memory(name, moved, lambda lazy: lazy.compute(), rows)


def test_sparse_blocks_take_as_few_passes_as_sparse_x_in_memory():
    rng = np.random.default_rng(0)
    common = sparse.random_array((3000, 1), density=0.5, rng=rng)
    rare = sparse.random_array((3000, 5000), density=0.001, rng=rng)
    twins = [common * (1 + 0.01 * k * rng.standard_normal((3000, 1))) for k in range(30)]
    rows, y = sparse.hstack([*twins, rare], format="csr"), rng.standard_normal(3000)
    here = SketchedRidge(solver="pcg").fit(rows, y)
    blocks = da.from_array(rows, (1500, -1), asarray=False)
    assert SketchedRidge(solver="pcg").fit(blocks, y).n_iter_[0] <= here.n_iter_[0] + 2


def test_a_filtered_frame_keeps_its_names_and_text_labels():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(n=np.arange(300), flag=X[:, 2] > 5)
    frame["label"] = np.where(Y > 4.5, "high", "low")
    lazy = dd.from_pandas(frame, npartitions=3).query("n >= 110")
    frame, columns = frame.query("n >= 110"), list(frame.columns[:-1])
    expected = NewtonSketchLogistic().fit(frame[columns], frame["label"])
    model = NewtonSketchLogistic().fit(lazy[columns], lazy["label"])
    assert_array_equal(model.feature_names_in_, columns)
    assert_array_equal(model.predict(lazy[columns]).compute(), expected.predict(frame[columns]))
    assert model.score(lazy[columns], lazy["label"]) == expected.score(frame[columns], frame.label)
    with pytest.raises(ValueError, match="same order"):
        model.predict(lazy[columns[::-1]])


def test_predict_is_lazy_and_is_not_changed_by_a_later_fit():
    reads = []
    rows = da.from_array(X, (100, -1)).map_blocks(lambda b: reads.append(1) or b, meta=X[:0])
    model = SketchedRidge().fit(X, Y)
    expected, lazy = model.predict(X), model.predict(rows)
    assert (lazy.shape, reads) == ((300,), [])
    model.fit(X, -Y)
    assert_allclose(lazy.compute(), expected)


def test_a_target_equal_to_the_weights_is_not_mistaken_for_them():
    model = SketchedRidge(fit_intercept=False)
    assert_allclose(model.fit(ragged(X), np.ones(300)).coef_, model.fit(X, np.ones(300)).coef_)


def test_fewer_rows_than_columns():
    model = SketchedRidge().fit(da.from_array(X.T, 4), Y[:6])
    assert_allclose(model.coef_, SketchedRidge().fit(X.T, Y[:6]).coef_, atol=1e-9)


@pytest.mark.parametrize("model", [SketchedRidge(), EarlyStoppedKernelBoost()], ids=repr)
def test_bad_input_names_its_cause(model):
    with pytest.raises(ValueError, match="infinity"):
        model.fit(ragged(np.where(X > 7.5, np.inf, X)), Y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(ragged(X), Y[1:])
    with pytest.raises(ValueError, match="2D"):
        model.fit(ragged(Y), Y)
    with pytest.raises(ValueError, match="could not convert"):
        model.fit(dd.from_pandas(pd.DataFrame({"a": Y, "b": "text"}), npartitions=2), Y)
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(da.zeros((0, 3)), Y[:0])


def test_rows_in_no_fixed_order_are_refused_until_they_are_persisted():
    frame = pd.DataFrame({"a": Y, "y": 2 * Y, "k": np.arange(300) % 7})
    frame = dd.from_pandas(frame, npartitions=3).shuffle("k")
    for rows in (frame[["a"]], frame[["a"]].to_dask_array()):
        with pytest.raises(ValueError, match="persist"):
            SketchedRidge().fit(rows, Y)
    frame = frame.persist()
    assert_allclose(SketchedRidge(0).fit(frame[["a"]], frame["y"]).coef_, [2])


def test_a_sketch_is_no_taller_than_a_block():
    rows = da.random.default_rng(0).standard_normal((40_000, 50), chunks=(2000, -1))
    assert 0 < SketchedRidge(solver="pcg").fit(rows, rows[:, 0]).sketch_size_ <= 2000


def test_kernel_boosting_takes_gaps_and_gives_intervals_lazily():
    gapped = np.where(X > 6.5, np.nan, X)
    expected = EarlyStoppedKernelBoost().fit(gapped, Y).predict_interval(gapped, coverage=0.8)
    model = EarlyStoppedKernelBoost().fit(ragged(gapped), Y)
    found = model.predict_interval(ragged(gapped), coverage=0.8)
    assert_allclose(found.compute(), expected, atol=1e-4)
