"""Runs commands in this process."""

import json

from typer.testing import CliRunner

from graphprep.cli.app import app


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result


def document(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)
