"""The budgeted search. It knows estimators only through scikit-learn's interface.

`planning` decides which trials to make, and knows no clock, data or process. `fitting` makes one of
them in a worker. The engine runs the two.
"""
