"""Sphinx's settings. `make docs` builds the site into build/html."""

project = "sklearn-budget"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
html_theme, html_title, html_show_copyright = "furo", project, False
myst_heading_anchors = 3
default_role, smartquotes = "literal", False
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,_MetadataRequester"}
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False


def _skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds a `set_fit_request` and its like to each class, and documents them."""
    return True if name.endswith("_request") else None


def setup(app):
    app.connect("autodoc-skip-member", _skip_routing)
