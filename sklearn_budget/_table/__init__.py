"""Reading a table: what each column holds, and the table as a matrix of numbers and level codes.

`inference` decides once how each column is read, and stores that as a `Schema` of plain data.
`reader` applies a schema, both in `fit` and in `predict`.
"""
