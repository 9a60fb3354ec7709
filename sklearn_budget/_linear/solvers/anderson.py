"""Anderson's acceleration of a fixed-point iteration."""

import numpy as np

from ..._design import Array


def anderson_mixture(iterates: Array, steps: Array, images: Array) -> Array:
    """The mixture of the iterates whose like mixture of the steps to them is shortest.

    Each has a row for each iterate. `images` are the steps times the metric that measures them.
    """
    # Differences keep the digits that steps in nearly one direction would lose.
    changes, changed_images = np.diff(steps, axis=0), np.diff(images, axis=0)
    gram = changes @ changed_images.T
    gram += np.diag(1e-12 * gram.diagonal() + 1e-16 * abs(steps[-1] @ images[-1]) + 1e-300)
    return iterates[-1] - np.linalg.solve(gram, changes @ images[-1]) @ np.diff(iterates, axis=0)
