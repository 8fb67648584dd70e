"""The examples in the README and the docs run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_model import level, scripted_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These install, serve, train for minutes or need a user's data. Tests of their own cover them.
NOT_RUN = re.compile(
    r"make |pip |docker|nginx|openenv|medtriage (serve|check)|train_rl|grpo|vf-eval|inspect eval"
    r"|policy\.pt|trainer\.train|first-200|validation/|benchmarks/|grader\.py|git clone|^cd "
    r"|^pytest "
)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def examples(page):
    """The page's Python as one program, and its shell commands."""
    python = [block for block in blocks(page, "python") if not NOT_RUN.search(block)]
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    commands = [line.partition("#")[0].strip() for line in lines]
    return "\n".join(python), [line for line in commands if line and not NOT_RUN.search(line)]


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("docs/tasks/*.md"))], ids=lambda p: p.stem
)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda p: p.stem
)
def test_the_examples_run(page, tmp_path, server_url):
    (tmp_path / "visits.csv").write_text("complaint,ESI,nurse_level\nchest pain,2,3\n")
    for folder in ("PATH", "scans"):
        (tmp_path / folder / "DME").mkdir(parents=True)
        shutil.copy(ROOT / "docs/images/eye-clinic.jpg", tmp_path / folder / "DME")
    kept = {
        name: value for name, value in os.environ.items() if not re.search("KEY|TOKEN|URL", name)
    }
    kept["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{kept['PATH']}"

    with scripted_model(lambda _: level(3)) as model:

        def run(*command):
            *program, text = command
            text = text.replace("http://127.0.0.1:8000/v1", model.url)
            text = text.replace("http://127.0.0.1:7860", server_url)
            if re.match("medtriage (eval|sample)", text):
                text += " -n 1"
            done = subprocess.run(
                [*program, text], cwd=tmp_path, env=kept, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{text}\n{done.stderr}"

        python, commands = examples(page)
        run(sys.executable, "-c", python)
        run("bash", "-c", "medtriage eval --task vital-triage --out runs/other")
        for command in commands:
            run("bash", "-c", command.replace("curl -s", "curl -sf"))
