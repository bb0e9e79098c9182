"""The parts of an exported script that read and encode the columns."""

import math
import pprint
from typing import TYPE_CHECKING

from fstrack.data.normalization import MISSING_MARKERS, NUMERIC_MISSING_MARKERS
from fstrack.export.markers import list_numeric_markers
from fstrack.preprocessing import Inputs
from fstrack.preprocessing.preprocessor import COMPRESSION_GAIN, MAX_ONE_HOT_COLUMNS
from fstrack.preprocessing.target_encoding import MIN_CATEGORY_COUNT
from fstrack.serving import FinalModel

if TYPE_CHECKING:
    from fstrack.export.script import Script

# It raises on text that it cannot read, unlike a pattern that keeps only the digits.
READ_NUMBER = r"""def read_number(value, decimal='.', unit=''):
    if not isinstance(value, str):
        return value
    text = value.replace(unit, '').strip().lower()
    if text in NOT_NUMBERS:
        return np.nan
    text = sub(r'^\((.*)\)$|^[−–](.*)$|^(.*)-$', r'-\1\2\3', text)  # other ways to write a negative number
    thousands = '.' if decimal == ',' else ','
    text = sub(rf"[ '’]|(?<!^0)(?<!^-0)[{thousands}](?=(\d\d,)*\d\d\d(?!\d))", '', text)
    return float({'true': 1, 'false': 0}.get(text, text.replace(',', '.')))"""


def write_read_function(script: Script, model: FinalModel) -> str:
    """Define `read_columns`, which selects and parses the model's columns. Return the constants that name them."""
    schema, groups = model.schema, _group_columns(model)
    columns, constants = [schema.columns[index] for index in model.columns], {k: v for k, v in groups.items() if v}
    if schema.named:
        lines = [f"X = X[{' + '.join(constants)}].copy()"]
    else:
        constants["POSITIONS"] = {column.name: schema.source_columns.index(column.name) for column in columns}
        lines = ["X = pd.DataFrame(X).iloc[:, list(POSITIONS.values())].set_axis(list(POSITIONS), axis=1)"]
    if schema.na:
        constants["MISSING"] = [*schema.na, *filter(math.isfinite, list_numeric_markers(schema))]
        lines.append("X = X.mask(X.isin(MISSING))")
    cycles = []
    for index, column in enumerate(columns):
        cell = f"X[{column.name!r}]"
        if column.kind == "date":
            dates = f"pd.to_datetime({cell}, format='mixed', dayfirst={column.date_order == 'dmy'}, utc=True)"
            lines.append(f"{cell} = ({dates} - pd.Timestamp(0, tz='UTC')) / pd.Timedelta(days=1)")
        elif column.unit or column.decimal != ".":
            lines.append(f"{cell} = {cell}.map(read_number, decimal={column.decimal!r}, unit={column.unit!r})")
        for period in model.preprocessor.periods.get(index, []):
            for function in ("sin", "cos"):
                cycles.append(f"{column.name} {function} {period:g}")
                lines.append(f"X[{cycles[-1]!r}] = np.{function}(2 * np.pi * {cell} / {period}).fillna(0)")
    if cycles:
        constants["CYCLES"] = cycles
    if groups["NUMBERS"]:
        script.imports["re"].add("sub")
        script.define(READ_NUMBER)
        constants["NOT_NUMBERS"] = sorted({marker.lower() for marker in MISSING_MARKERS} | NUMERIC_MISSING_MARKERS)
        lines.append("for name in X[NUMBERS].select_dtypes(exclude=['number', 'bool']):")
        lines.append("    X[name] = X[name].map(read_number)")
        lines.append("X[NUMBERS] = X[NUMBERS].astype(float).replace([np.inf, -np.inf], np.nan)")
    if texts := " + ".join(name for name in ("CATEGORIES", "MANY_CATEGORIES") if groups[name]):
        folding = "" if all(column.case_sensitive for column in columns if column.kind == "text") else ".str.casefold()"
        lines.append(f"for name in {texts}:")
        lines.append(f"    X[name] = X[name].astype(str).str.strip(){folding}.fillna('')")
    script.define("\n    ".join(["def read_columns(X):", *lines, "return X"]))
    return "\n".join(
        f"{name} = {pprint.pformat(value, width=100, compact=True, sort_dicts=False)}"
        for name, value in constants.items()
    )


def write_column_steps(script: Script, model: FinalModel, inputs: Inputs) -> str:
    """Define the function that encodes the columns for `inputs`, and return its call."""
    groups, steps = _group_columns(model), []
    if groups["NUMBERS"]:
        options = {"strategy": "median", "add_indicator": True, "keep_empty_features": True}
        numbers = [script.call("sklearn.impute", "SimpleImputer", **options)]
        if inputs == "scaled":
            numbers.append(script.call("sklearn.preprocessing", "StandardScaler"))
        elif inputs == "compressed":
            script.define(f"def compress_tails(X):\n    return {COMPRESSION_GAIN} * np.arcsinh(X)")
            numbers.append(script.call("sklearn.preprocessing", "RobustScaler"))
            numbers.append(script.call("sklearn.preprocessing", "FunctionTransformer", "compress_tails"))
        steps.append(f"({script.call('sklearn.pipeline', 'make_pipeline', *numbers)}, NUMBERS)")
    for name in ("CATEGORIES", "MANY_CATEGORIES"):
        if groups[name] and inputs == "tree" and name == "MANY_CATEGORIES":
            target_type = "auto" if model.schema.classes else "continuous"
            steps.append(f"({script.call('sklearn.preprocessing', 'TargetEncoder', target_type=target_type)}, {name})")
        elif groups[name]:
            limits = {"min_frequency": MIN_CATEGORY_COUNT, "max_categories": MAX_ONE_HOT_COLUMNS["scaled"] + 1}
            encoder = script.call("sklearn.preprocessing", "OneHotEncoder", handle_unknown="ignore", **limits)
            steps.append(f"({encoder}, {name})")
    steps += ["('passthrough', CYCLES)"] if model.preprocessor.periods else []
    transformer = script.call("sklearn.compose", "make_column_transformer", *steps, sparse_threshold=0)
    script.define(f"def build_{inputs}_encoder():\n    return " + transformer.replace("\n", "\n    "))
    return f"build_{inputs}_encoder()"


def _group_columns(model: FinalModel) -> dict:
    groups: dict[str, list[str]] = {"NUMBERS": [], "CATEGORIES": [], "MANY_CATEGORIES": []}
    for index, name in enumerate(model.features):
        encoding = model.preprocessor.encodings.get(index)
        has_many = encoding is not None and len(encoding.target_means) - 1 > MAX_ONE_HOT_COLUMNS["tree"]
        groups["NUMBERS" if encoding is None else "MANY_CATEGORIES" if has_many else "CATEGORIES"].append(name)
    return groups
