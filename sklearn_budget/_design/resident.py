"""A design over an array on a device. Its tiles stay there, and only their products leave."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .base import Design
from .devices import DEVICE_ENTRIES, Resident, cast, like, namespace, to_host
from .rowwise import Array, Rowwise
from .storage import DeviceMatrix, spans
from .tiled import TiledDesign


class DeviceDesign(TiledDesign):
    X: DeviceMatrix
    is_sparse = False
    # A sketch is multiplied out on the host, and so seldom beats the Gram matrix on the device.
    gram_speed = 20.0

    def __init__(self, X: DeviceMatrix, shift: Array, constant: float) -> None:
        super().__init__(X, shift, constant)
        self._xp, self._shift = namespace(X.array), like(shift, X.array)

    @property
    def _tile_rows(self) -> int:
        return max(min(DEVICE_ENTRIES, self.entries // 16) // self.n_columns, 256)

    @property
    def _useful_threads(self) -> int:
        return 1

    def _centred(self, rows: Array | slice) -> Array:
        return cast(self.X.take(rows), np.float64) - self._shift

    def _shifted(self, rows: slice | Array) -> Resident:
        return Resident(self._centred(rows))

    def _dense(self, tile: Resident) -> Array:
        return to_host(tile.matrix)

    def columns(self, chosen: Array) -> Design:
        narrow = self._xp.take(self.X.array, like(chosen, self.X.array), axis=1)
        return DeviceDesign(DeviceMatrix(narrow), self.shift[chosen], self.constant)

    def _scaled(self, rows: slice, scale: Array) -> Array:
        factors = like(scale[rows, None], self.X.array)
        return self._xp.concat([self._centred(rows) * factors, self.constant * factors], axis=1)

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        root, total = np.sqrt(weights), like(np.zeros((self.n_columns,) * 2), self.X.array)
        for rows in spans(0, self.n_rows, max(self._tile_rows, min(self.n_columns, 4096))):
            tile = cast(self._scaled(rows, root), dtype)
            total += tile.T @ tile
        return to_host(total)

    def root(self, scale: Array) -> Array:
        root = like(np.empty((0, self.n_columns)), self.X.array)
        for rows in spans(0, self.n_rows, max(self._tile_rows, 2 * self.n_columns)):
            root = self._xp.linalg.qr(self._xp.concat([root, self._scaled(rows, scale)]))[1]
        return to_host(root)

    def sweep(self, coef: Array, rowwise: Rowwise) -> tuple[float, Array]:
        return super().sweep(coef.astype(np.float64), rowwise)

    def outer(self) -> Array:
        centred = self._centred(slice(None))
        return to_host(centred @ centred.T)

    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        # The array API has no scattered sum, so each row gathers its terms, padded with zeros.
        out, counts = np.zeros((mixing.shape[0], self.n_columns), dtype), np.diff(mixing.indptr)
        width = int(counts.max(initial=0))
        with np.errstate(over="ignore"):
            for rows in spans(0, len(out) if width else 0, max(self._tile_rows // (width or 1), 1)):
                places = mixing.indptr[rows, None] + np.arange(width)
                used = np.arange(width) < counts[rows, None]
                places[~used] = 0
                terms = self._centred(mixing.indices[places].ravel())
                terms = self._xp.reshape(terms, (len(places), width, -1))
                factors = like((used * mixing.data[places])[:, None], terms)
                out[rows, :-1] = to_host(factors @ terms)[:, 0]
            out[:, -1] = self.constant * mixing.sum(axis=1)
        return out
