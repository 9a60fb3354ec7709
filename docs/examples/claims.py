"""Claims frequency: categories, an exposure, a cross-validated lasso and a table of estimates."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_budget import NewtonSketchRegressor, NewtonSketchRegressorCV
from sklearn_budget.inference import summary
from sklearn_budget.plot import PathDisplay

# Simulated policies. Age, city driving and sports cars matter; the region and the colour do not.
rng, n = np.random.default_rng(0), 60_000
policies = pd.DataFrame(
    {
        "age": rng.integers(18, 80, n),
        "area": rng.choice(["country", "town", "city"], n),
        "car": rng.choice(["family", "sports", "van"], n, p=[0.7, 0.1, 0.2]),
        "colour": rng.choice(["black", "blue", "red", "white"], n),
        "region": rng.choice([f"R{number}" for number in range(12)], n),
    }
)
years = rng.uniform(0.1, 1, n)
risk = -0.015 * policies.age + 0.4 * (policies.area == "city") + 0.6 * (policies.car == "sports")
claims = rng.poisson(years * np.exp(risk - 1.5))
exposure = np.log(years)  # as an offset, this makes the expected count proportional to the years
first, second = slice(0, n // 2), slice(n // 2, n)


def encoder(categories: list[str]):
    return make_column_transformer(
        (StandardScaler(), ["age"]),
        (OneHotEncoder(drop="first", sparse_output=False), categories),
        verbose_feature_names_out=False,
    )


# The lasso chooses the columns, on the first half of the policies.
lasso = NewtonSketchRegressorCV("poisson", l1_ratios=[1])
model = Pipeline([("encode", encoder(["area", "car", "colour", "region"])), ("glm", lasso)])
model.fit(policies[first], claims[first], glm__offset=exposure[first])
display = PathDisplay.from_estimator(model)
relativities = pd.Series(np.exp(lasso.coef_), model[:-1].get_feature_names_out())
print(relativities[lasso.coef_ != 0].round(2))

# With the offset, predictions are counts. Without it, they are claims a year.
expected = model.predict(policies[second], offset=exposure[second])
print(f"{expected.sum():.0f} claims expected, and {claims[second].sum()} made")

# Standard errors come from a fit with no penalty, on rows that did not choose its columns.
plain = Pipeline([("encode", encoder(["area", "car"])), ("glm", NewtonSketchRegressor(alpha=0))])
plain.fit(policies[second], claims[second], glm__offset=exposure[second])
table = summary(plain, policies[second], claims[second], offset=exposure[second])
print(table)
