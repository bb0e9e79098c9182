"""Streams are configured once per process, so each test starts an interpreter."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
from pathlib import Path
from fstrack import cli
from fstrack.cli.output import print_json, print_message, print_table

def run_command(arguments):
    print_json('{"name": "类别 é"}')
    print_table(["± se", "类别"], [[0.5, "é"]] * 300)
    print_message("类别 × é")
    Path("completed").touch()
    return 0

cli.run_command = run_command
cli.main()
"""


def run_program(**options):
    result = subprocess.run([sys.executable, "-c", PROGRAM], stderr=subprocess.PIPE, **options)
    assert (result.returncode, b"Traceback" in result.stderr) == (0, False)
    assert Path("completed").exists()
    return result


@pytest.mark.parametrize(("encoding", "header"), [("ascii", "+/- se"), ("cp1252", "± se"), ("utf-8", "± se")])
def test_json_is_utf_8_and_tables_print_in_any_encoding(encoding, header):
    result = run_program(stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": encoding})
    json_line, _, table = result.stdout.partition(b"\n")
    assert json.loads(json_line.decode("utf-8")) == {"name": "类别 é"}
    assert header in table.decode(encoding)


def test_command_completes_with_closed_stdout():
    assert run_program(preexec_fn=lambda: os.close(1)).stderr.decode() == "类别 × é\n"


def test_command_completes_with_broken_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as pipe:
        assert run_program(stdout=pipe).stderr.decode() == "类别 × é\n"
