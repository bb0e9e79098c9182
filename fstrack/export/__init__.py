"""A final model in a form that needs no fstrack."""

from fstrack.exceptions import make_unknown_name_error
from fstrack.records.result import Answer
from fstrack.serving import FinalModel
from fstrack.utils.extras import import_extra

FORMATS = ("sklearn", "onnx")


def export_model(model: FinalModel, answer: Answer, file_format: str) -> bytes:
    """Return a script that rebuilds `model` from scikit-learn and LightGBM, or the fitted model as ONNX."""
    members = answer.ensemble.members if answer.ensemble else [answer.picked]
    if file_format == "sklearn":
        from fstrack.export.script import write_script

        return write_script(model, [(member.model, member.params) for member in members]).encode()
    if file_format == "onnx":
        import_extra("onnx", "onnx", "ONNX export")
        from fstrack.export.onnx_model import build_onnx_model

        return build_onnx_model(model, [member.model for member in members]).SerializeToString()
    raise make_unknown_name_error("export format", file_format, FORMATS)
