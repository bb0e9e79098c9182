"""A model is any scikit-learn estimator with a range for each hyperparameter to search."""

from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fstrack import FeatureSearchCV, Model

lda = Model("lda", LinearDiscriminantAnalysis(solver="lsqr"), {"shrinkage": {"low": 0.0, "high": 1.0}})

X, y = load_wine(return_X_y=True, as_frame=True)
search = FeatureSearchCV(n_trials=20, models=[lda, "svm"]).fit(X, y)
print(*search.answer_.verdict, sep="\n")
