"""The package works when it is installed away from the checkout."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from serving import browser, free_port, process_on

import medtriage_env as mt

ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_eval_and_serve_work_from_a_wheel_and_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    venv.create(tmp_path / "venv", with_pip=True)
    pip, command = (tmp_path / "venv" / "bin" / name for name in ("pip", "medtriage"))
    for source in (next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"):
        run(pip, "install", "--quiet", source, cwd=tmp_path)
        runs = json.loads(run(command, "eval", "-n", "2", "--json", cwd=tmp_path))["runs"]
        assert [each["scored"] for each in runs] == [2] * 2 * len(mt.list_tasks())
        port = free_port()
        serving = process_on(port, [command, "serve", "--port", str(port)], cwd=tmp_path)
        with serving, browser(f"http://127.0.0.1:{port}") as http:
            shown = http.get("/reset?task_name=direct_triage&case_index=0").json()["observation"]
            assert shown["patient_id"] == mt.make("direct-triage").reset(seed=0).patient_id
            assert http.get("/web", follow_redirects=True).status_code == 200
        run(pip, "uninstall", "--quiet", "--yes", "openenv-medtriage-env", cwd=tmp_path)
