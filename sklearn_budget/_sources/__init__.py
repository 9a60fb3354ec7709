"""Tables that need not fit in memory. See docs/many-rows.md.

A *source* has *parts*, each of which can be read without the others. A part is cut into *blocks*,
which are frames of a few megabytes. A *scan* reads the blocks, and keeps a sample of their rows.
"""
