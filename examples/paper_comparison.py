"""The comparison of Qin et al. on each CSV in a directory: python paper_comparison.py DIRECTORY

The label is the last column. Each cell is the lowest 10-fold error over every k, at default hyperparameters.
"""

import sys
from pathlib import Path

import pandas as pd

from fstrack import FeatureSearchCV

SELECTORS, MODELS = ["none", "rf_importance", "cmi", "fscore"], ["cart", "svm", "rf", "irf"]

for path in sorted(Path(sys.argv[1]).glob("*.csv")):
    table = pd.read_csv(path)
    sweep = FeatureSearchCV(sweep=True, selectors=SELECTORS, models=MODELS, groups="none", experiment=path.stem)
    best = sweep.fit(table, table.columns[-1]).answer_.selector_by_model
    cells = pd.Series({(entry.selector, entry.model): f"{entry.value:.4f} (k={entry.k})" for entry in best})
    print(f"\n{path.stem}\n{cells.unstack().reindex(index=SELECTORS, columns=MODELS).to_string()}")
