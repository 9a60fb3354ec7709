"""How tests are collected. It is at the root so that it covers the package's doctests too."""


def pytest_ignore_collect(collection_path, config):
    """With `-m processes`, leave unopened every module that does not use that marker.

    pytest would import them all to read their markers, and most need libraries that the
    `test-processes` extra lacks. A marked module that cannot be imported is still an error.
    """
    if config.option.markexpr == "processes" and collection_path.suffix == ".py":
        return b"mark.processes" not in collection_path.read_bytes() or None
    return None
