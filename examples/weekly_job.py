"""A weekly job: retrain on all rows but the newest, and promote the model only if it is better on those.

MLFLOW_TRACKING_URI names the store. The table is synthetic, and its labels of week 3 are corrupted.
"""

import numpy as np
import pandas as pd

from fstrack import FeatureSearchCV, promote_model

NEW_ROW_COUNT = 400


def load_table(week):
    """Stand in for a query. The table grows each week, and gains a useful column in week 2."""
    values = np.random.default_rng(0).normal(size=(NEW_ROW_COUNT * (week + 1), 5))
    table = pd.DataFrame(values, columns=["usage", "complaints", "tenure", "discount", "churned"])
    table["churned"] = np.where(table.churned + 3 * table.complaints - table.usage > 0, "yes", "no")
    if week == 3:
        history = table.index[:-NEW_ROW_COUNT]
        table.loc[history, "churned"] = np.random.default_rng(0).permutation(table.churned[history])
    return table


def run_job(week):
    table, previous = load_table(week), f"churn-week-{week - 1}" if week > 1 else None
    history, newest = table[:-NEW_ROW_COUNT], table[-NEW_ROW_COUNT:]
    search = FeatureSearchCV(
        8,
        folds=3,
        models="linear,cart",
        drop=None if previous else "complaints",
        experiment="churn",
        name=f"churn-week-{week}",
        warm_start=previous,
    ).fit(history, "churned")
    outcome = promote_model(search.study_name_, register="churn", alias="champion", data=newest)
    print(f"Week {week}: {search.answer_.verdict[0]}\n{outcome.reason} The champion is version {outcome.version}.")


if __name__ == "__main__":
    for week in (1, 2, 3):
        run_job(week)
