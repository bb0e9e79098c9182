"""A study from Python. Afterwards, `fstrack ui` opens its trials."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from fstrack import FeatureSearchCV

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X, X_new, y, y_new = train_test_split(X, y, random_state=0)

search = FeatureSearchCV(n_trials=30, experiment="breast-cancer").fit(X, y)

print(*search.answer_.verdict, sep="\n")
print("Features:", ", ".join(search.best_features_))
print(f"Error on new rows: {1 - search.score(X_new, y_new):.4f}")
