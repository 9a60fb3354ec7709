"""The budgeted search. It knows estimators only through scikit-learn's interface.

`planning` decides which fits to make, and knows no clock, data or process. `running` makes them.
`driver` joins the two and keeps the ledger, from which every result derives.
"""
