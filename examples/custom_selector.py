"""A selector is a function that scores each column; higher is better."""

from scipy.stats import kruskal
from sklearn.datasets import load_wine

from fstrack import FeatureSearchCV


def score_kruskal_wallis(X, y):
    return kruskal(*(X[y == label] for label in set(y))).statistic


X, y = load_wine(return_X_y=True, as_frame=True)
search = FeatureSearchCV(n_trials=20, selectors=[score_kruskal_wallis, "fscore"], models=["svm"]).fit(X, y)
print(*search.answer_.verdict, sep="\n")
