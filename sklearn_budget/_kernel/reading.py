"""What `fit` and `predict` are given, as the matrix that the kernel is evaluated on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._common.inputs import check_rows, check_training, check_weights
from .._design import Array, RemoteRows, Shards, fetched, without_duplicates
from .._table.codes import Codes, as_targets, find_codes
from .._table.copies import find_copies
from .._table.estimator import ReadsTables
from .._table.frames import Frame, holds_text, is_frame
from .._table.ids import find_ids
from .._table.inference import Uses, check_only_numbers
from .._table.number_columns import takes_plain_numbers
from .._table.reader import learn_schema, read_weighted, with_codes
from .._table.schema import MatrixLayout
from .._table.spreads import as_dense
from . import drawn
from .settings import Settings


class Checked(NamedTuple):
    """`n_levels` has the number of codes of each categorical column. `dates` are columns too."""

    X: Any
    y: Array
    weights: Array
    n_levels: Mapping[int, int]
    dates: Sequence[int] = ()


class Reading(ReadsTables, Settings):
    """`_sources` has the user's column for each of the matrix's, if X was read by a schema."""

    _sources: Array | None

    def _check_data(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: object, **options: bool
    ) -> Checked:
        X, y, self._target = self._split_target(X, y)
        is_declared = self.column_types is not None and isinstance(X, np.ndarray | list)
        if self._encodes and (_is_dense_frame(X) or holds_text(X) or is_declared) and len(X):
            return self._check_table(X, y, sample_weight, options)
        gather = groups is not None or not self._may_draw_sample
        matrix, y = check_training(self, X, y, finite=True, gather=gather, **options)
        if isinstance(matrix, Shards) and (gather or len(y) <= drawn.MOST_FETCHED):
            matrix, y = fetched(matrix), fetched(y)
        why = "for this kind of X" if self._encodes else "with a kernel of your own"
        self._schema = self._sources = None
        check_only_numbers(self.column_types, self._feature_names(), why)
        if self.kernel == "precomputed" and isinstance(matrix, RemoteRows):
            raise ValueError("A precomputed kernel must be a numpy array or a sparse matrix.")
        if self.kernel == "precomputed" and matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                f"A precomputed kernel must be a square matrix; got shape {matrix.shape}."
            )
        matrix = without_duplicates(matrix) if sparse.issparse(matrix) else matrix
        return Checked(matrix, y, check_weights(sample_weight, len(y), y), {})

    @property
    def _may_draw_sample(self) -> bool:
        """Whether the settings let y and the weights stay with dask's blocks."""
        rank = 0 if isinstance(self.n_components, str) else self.n_components
        has_low_rank = rank is not None and 4 * rank <= drawn.DRAWN_ROWS[0]
        return self._encodes and self.cv is None and self.budget is None and has_low_rank

    def _check_table(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, options: dict[str, bool]
    ) -> Checked:
        frame = Frame(X)
        check_consistent_length(range(frame.shape[0]), y)
        weights = check_weights(sample_weight, frame.shape[0])
        # A kernel that is not tuned is a formula in the columns as given, constant or not.
        uses = Uses(calendar=self._learns_metric, words=False, constants=not self._learns_metric)
        schema = learn_schema(frame, self.column_types, uses, weights)
        matrix, layout = read_weighted(frame, schema, weights)
        matrix, y = check_training(self, matrix, y, finite=False, **options)
        if (
            self._learns_metric
            and layout.whole
            and (codes := _codes(matrix, layout, y, weights, is_classification=is_classifier(self)))
        ):
            schema = with_codes(schema, layout, codes, as_levels=True)
            matrix, layout = read_weighted(frame, schema, weights)
        self._keep_schema(schema, frame.shape[1])
        self._sources = np.array(layout.sources)
        return Checked(matrix, y, weights, layout.categories, layout.dates)

    def _check_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._encodes and (_is_dense_frame(X) or holds_text(X)):
            if self._schema is None:
                validate_data(self, X, skip_check_array=True, reset=False)
            return self._read_rows(X)[0]
        if self._schema is not None and type(X) is np.ndarray and X.ndim == 2:
            validate_data(self, X, skip_check_array=True, reset=False)
            return self._read_rows(X)[0]
        X = check_rows(self, X, ("csr",))
        if self._schema is None or all(map(takes_plain_numbers, self._schema["columns"])):
            return without_duplicates(X) if sparse.issparse(X) else X
        return self._read_rows(as_dense(X[:]))[0]


def _codes(
    X: Array, layout: MatrixLayout, y: Array, weights: Array, *, is_classification: bool
) -> dict[int, Codes]:
    """A row's copies agree with it in y, which would make a code of any column of whole numbers."""
    if not weights.all():
        X, y = X[weights > 0], y[weights > 0]
    y = pd.factorize(y, sort=True)[0] if is_classification else y.astype(np.float64)
    if not (codes := find_codes(X, layout, as_targets(y, is_classification=is_classification))):
        return codes
    given = X, y.reshape(len(y), -1), np.arange(len(y))
    ids = find_ids(*given, layout.dates, is_classification=is_classification)
    copies = find_copies(
        *(*given, weights[weights > 0], layout.categories, ids.columns),
        is_classification=is_classification,
        merge_near=False,
    )
    rows = copies.unrepeated() if copies.recur_by_nature else copies.first
    if len(rows) == len(y):
        return codes
    return find_codes(X[rows], layout, as_targets(y[rows], is_classification=is_classification))


def _is_dense_frame(X: Any) -> bool:
    """A pandas frame of sparse numbers stands for a sparse matrix."""
    is_sparse = isinstance(X, pd.DataFrame) and hasattr(X, "sparse")
    return is_frame(X) and not (is_sparse and all(dtype.kind in "biuf" for dtype in X.dtypes))
