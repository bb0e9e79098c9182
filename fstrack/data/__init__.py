"""Read and check tables. File readers load on first use, so a served model needs only NumPy, pandas and SciPy."""

from fstrack.data.build import load_dataset, make_dataset
from fstrack.data.inference import encode_features, select_columns
from fstrack.data.inference_file import read_inference_data
from fstrack.data.statistics import describe_columns
from fstrack.data.target import encode_target

__all__ = [
    "describe_columns",
    "encode_features",
    "encode_target",
    "load_dataset",
    "make_dataset",
    "read_inference_data",
    "select_columns",
]
