"""One column through the reader, as the blend reads it."""

import io

import pandas as pd
import polars as pl
import pyarrow as pa

from sklearn_budget._table.frames import Frame
from sklearn_budget._table.inference import Uses
from sklearn_budget._table.reader import learn_schema, read

LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "arrow in pandas": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
}


def as_table(values):
    is_table = isinstance(values, pd.DataFrame | pl.DataFrame | pa.Table)
    return values if is_table else pd.DataFrame({"x": values})


class Fitted:
    """Of a table, or of the values of its one column "x"."""

    def __init__(self, values, column_types=None):
        frame, uses = Frame(as_table(values)), Uses(calendar=True, words=True, constants=True)
        self.schema = learn_schema(frame, column_types, uses, None)
        self.matrix, self.layout = read(frame, self.schema)
        self.types = [column["type"] for column in self.schema["columns"]]
        self.type, self.values = self.types[0], self.matrix[:, 0]

    def read(self, values):
        return read(Frame(as_table(values), allow_same_names=True), self.schema)[0]


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)), skip_blank_lines=False)
