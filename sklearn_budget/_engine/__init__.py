"""The life of a budgeted fit. It knows trials, rows and time, and nothing of what is fitted.

A client supplies a planner, which chooses trials, and a job, which carries them out in a worker.
`lifecycle` joins them, and every result derives from the list of finished trials.
"""
