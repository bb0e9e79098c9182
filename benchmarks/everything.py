"""Time each selector, model, validation scheme and command on four shapes of table, each as a whole process."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import FSTRACK, load_table, make_parser, make_synthetic_table, print_header, print_row, time_process

from fstrack.config.options import CV_SCHEMES
from fstrack.models import MODELS
from fstrack.selectors import SELECTORS

FROM_PYTHON = """
import json, sys, pandas, fstrack
X = pandas.read_parquet(sys.argv[1])
y, settings = X.pop("class"), json.loads(sys.argv[3])
getattr(fstrack, sys.argv[2])(**settings).fit(X, y)
"""
SHAPES = ("small", "tall", "wide", "mixed")
# Leave-one-out is refused on the larger tables, and a default study of the tall one excludes svm and knn.
SKIPPED = {"tall": ("loo", "svm", "knn"), "mixed": ("loo",)}


def get_table_loaders(directory):
    return {
        "small": lambda: make_synthetic_table(200, 60),
        "tall": lambda: make_synthetic_table(100_000, 50),
        "wide": lambda: make_synthetic_table(100, 20_000),
        "mixed": lambda: load_table(directory, "mixed/telco_churn.csv"),
    }


def generate_jobs():
    """A title, the command's words, and the same from Python."""

    def describe_study(title, **settings):
        words = [word for name, value in settings.items() for word in (f"--{name}", value)]
        return (
            title,
            ["run", "table.csv", *words],
            ("FeatureSearchCV", {"n_trials": settings.pop("trials"), **settings}),
        )

    for name in sorted(SELECTORS.builtin.keys() - {"none"}):
        yield name, ["rank", "table.csv", "--selectors", name, "--k", 20], ("TopK", {"selector": name, "k": 20})
    for name in MODELS.builtin:
        yield describe_study(name, trials=3, folds=3, models=name, selectors="fscore")
    for name in CV_SCHEMES:
        yield describe_study(name, trials=3, cv=name, models="cart", selectors="fscore")
    yield "sweep", ["sweep", "table.csv", "--models", "cart", "--selectors", "fscore", "--k", "1:10"], None
    yield describe_study("default, 20 trials", trials=20)
    for command in (["show"], ["list"], ["report"], ["predict", "table.csv", "-o", "out.csv"], ["--help"]):
        yield command[0], command, None
    yield "explain 200 rows", ["explain", "head.csv", "-o", "reasons.csv"], None
    for file_format in ("sklearn", "onnx"):
        yield f"export {file_format}", ["export", "--format", file_format, "-o", f"model.{file_format}"], None


def time_job(words, python_call, directory):
    processes = [time_process([*FSTRACK, *words], directory)]
    if python_call:
        name, settings = python_call
        processes.append(
            time_process([sys.executable, "-c", FROM_PYTHON, "table.parquet", name, json.dumps(settings)], directory)
        )
    seconds = " / ".join(f"{process.seconds:.1f}" for process in processes)
    return f"{seconds} s, {max(process.megabytes for process in processes):,.0f} MB"


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=SHAPES)
    parser.add_argument("--only", nargs="*", help="the titles of the rows to time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for shape in arguments.shapes:
            Path(scratch, shape).mkdir()
            frame = pd.concat(get_table_loaders(arguments.data)[shape](), axis=1)
            frame.to_csv(f"{scratch}/{shape}/table.csv", index=False)
            frame[:200].to_csv(f"{scratch}/{shape}/head.csv", index=False)
            frame.to_parquet(f"{scratch}/{shape}/table.parquet")
        print_header("command line / Python, peak memory", *arguments.shapes)
        for title, words, python_call in generate_jobs():
            if not arguments.only or title in arguments.only:
                skipped = [title in SKIPPED.get(shape, ()) for shape in arguments.shapes]
                directories = (Path(scratch, shape) for shape in arguments.shapes)
                print_row(
                    title,
                    *(
                        "" if skip else time_job(words, python_call, directory)
                        for skip, directory in zip(skipped, directories, strict=True)
                    ),
                )


if __name__ == "__main__":
    main()
