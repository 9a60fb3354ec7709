"""A blend of a source: every family gets a sample, and the one-pass model gets the other rows too.

The sample's rows are kept from that pass. They can therefore judge it, and the family goes on from
where it ended: it learns the sample's training rows last, and fits its trees on those.
"""
