"""Small synthetic tables."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine


def load_wine_data():
    return load_wine(return_X_y=True, as_frame=True)


def make_noise(rows, columns, seed=0):
    generator = np.random.default_rng(seed)
    return generator.normal(size=(rows, columns)), generator.permutation(np.arange(rows) % 2)


def make_synthetic_data(rows=150, columns=8, classes=2, seed=0):
    """Columns c0 and c1 carry the signal. With `classes=0` the target is continuous."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(rows, columns))).add_prefix("c")
    signal = 2 * X.c0 - 1.5 * X.c1 + 0.5 * generator.normal(size=rows)
    return X, (pd.qcut(signal, classes, labels=False) if classes else signal).rename("target")


def make_mixed_data(rows=200, seed=0):
    """Every kind of column, with missing values. `city` and `age` carry the signal."""
    generator = np.random.default_rng(seed)
    age, city = generator.integers(18, 80, rows), generator.choice(["Oslo", "Lima", "Pune"], rows)
    X = pd.DataFrame(
        {
            "income": generator.lognormal(10, 1, rows),
            "age": pd.array(age, dtype="Int64"),
            "member": generator.random(rows) < 0.5,
            "city": city,
            "plan": pd.Categorical(generator.choice(list("abcdefgh"), rows)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(0, 60, rows), "D"),
        }
    )
    signal = (age - 50) / 12 + 2.5 * (city == "Lima") + 0.4 * generator.normal(size=rows)
    for column in ("income", "age", "city"):
        X.loc[generator.random(rows) < 0.05, column] = None
    return X, pd.Series(np.where(signal > 1.2, ">50K", "<=50K"), name="target")


def make_patient_data(patients=60, visits=5, seed=0):
    """Each patient's visits have nearly the same features and one random label, so there is no signal."""
    generator = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), visits)
    features = generator.normal(size=(patients, 6))[patient] + 0.05 * generator.normal(size=(len(patient), 6))
    X = pd.DataFrame(features).add_prefix("c").assign(patient_id=1000 + patient)
    return X, pd.Series(generator.permutation(np.arange(patients) % 2)[patient], name="target")


def make_daily_data(days=400, seed=0):
    """The target and the column `level` are independent random walks."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=days), "level": generator.normal(size=days).cumsum()})
    return X.assign(noise=generator.normal(size=days)), pd.Series(generator.normal(size=days).cumsum(), name="target")


def save_table(X, y, name="table.csv"):
    pd.DataFrame(X).assign(target=np.asarray(y)).to_csv(name, index=False)
    return name


def make_ensemble_data(rows=300, seed=0):
    """A linear effect and an interaction, so that no one model is best."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(rows, 4))).add_prefix("c")
    signal = 1.5 * X.c0 + 2 * X.c1 * X.c2 + 0.7 * generator.normal(size=rows)
    return X, pd.Series(np.where(signal > 0, "yes", "no"), name="target")
