"""A linear model on hashed levels, bins, words and their crosses, which learns in one pass.

A row's *fields* are its levels and the bins of its numbers, and its *bag* has its words or its
sparse entries. A *term* is one field, or a cross of two or three. Each term's value, and each entry
of the bag, is hashed to a *slot*, which holds a weight for each output.
"""
