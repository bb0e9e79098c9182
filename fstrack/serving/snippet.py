"""The Python code that the report shows for using a stored model."""

from fstrack.serving.model import FinalModel


def build_snippet(model_uri: str, tracking_uri: str, model: FinalModel) -> str:
    """Return a script that predicts the rows of `new_rows.csv` as `fstrack predict` does.

    Parameters
    ----------
    model_uri : str
        The URI that `mlflow.pyfunc.load_model` takes.
    tracking_uri : str
        The tracking URI, without credentials. It is set only if `model_uri` depends on it.
    model : FinalModel

    Returns
    -------
    str
    """
    header_argument = "" if model.schema.named else ", header=None"
    lines = ["import mlflow", "import pandas as pd", ""]
    if model_uri.startswith(("runs:", "models:", "mlflow-artifacts:")):
        lines.append(f"mlflow.set_tracking_uri({tracking_uri!r})")
    lines += [
        f"model = mlflow.pyfunc.load_model({model_uri!r})",
        "# Read cells as text: the model parses numbers, dates and missing values as in training.",
        f'rows = pd.read_csv("new_rows.csv", dtype=str, keep_default_na=False{header_argument})',
        "predictions = model.predict(rows)",
    ]
    if model.schema.classes:
        lines.append('probabilities = model.predict(rows, params={"probabilities": True})')
    return "\n".join(lines)
