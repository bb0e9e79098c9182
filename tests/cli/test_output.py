import json
from dataclasses import replace

from fstrack.cli.output import print_answer, print_notice
from fstrack.records.notice import Notice
from tests.report.studies import make_custom_objective_study, make_study


def test_print_answer_omits_pipeline_columns_for_custom_objective(capsys):
    answer = replace(make_custom_objective_study()[0], data=None)
    print_answer(answer, False, None)
    header = next(line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("trial "))
    assert answer.metric in header
    assert not {"selector", "k", "model"} & set(header)
    print_answer(answer, True, None)
    assert json.loads(capsys.readouterr().out)["data"] is None


def test_print_answer_grid_has_cell_for_each_selector_and_model(capsys):
    answer = make_study()[0]
    print_answer(answer, False, None, grid=True)
    assert capsys.readouterr().out.count("(k=") == len(answer.selector_by_model) > 1


def test_print_notice_renders_flag_and_escapes_control_characters(capsys):
    print_notice(Notice("code", "Column \x1b[2J is [bold]empty.", option="date_order"))
    assert capsys.readouterr().err == "Column \\x1b[2J is [bold]empty (--date-order).\n"
