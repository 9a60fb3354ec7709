"""The budgeted search. It knows estimators only through scikit-learn's interface.

`planning` decides which trials to make, and knows no clock, data or process. `running` makes them.
`loop` joins the two, and every result derives from its list of trials.
"""
