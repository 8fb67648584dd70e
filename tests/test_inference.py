"""`inference.py` prints its three kinds of line, and nothing else, whatever happens."""

import re
import runpy
from pathlib import Path

import pytest
from scripted_model import completion, failure, scripted_model

SCRIPT = str(Path(__file__).parents[1] / "inference.py")
SETTINGS = "API_BASE_URL MODEL_NAME API_KEY HF_TOKEN MEDTRIAGE_URL ENV_BASE_URL TASK_NAME NO_IMAGES"
EPISODE = (
    r"\[START\] task=\S+ env=medtriage model=\S+\n"
    r"(\[STEP\] step=\d+ action=[^=\n]+ reward=\d\.\d\d done=(true|false) error=[^=\n]+\n)*"
    r"\[END\] success=(true|false) steps=\d+ score=0\.(?!000)\d{3} rewards=[\d.,]*\n"
)


@pytest.fixture
def infer(monkeypatch, capsys):
    def infer(**settings):
        for name in SETTINGS.split():
            monkeypatch.setenv(name, ({"TASK_NAME": "vital-triage"} | settings).get(name, ""))
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(SCRIPT, run_name="__main__")
        out, err = capsys.readouterr()
        assert re.fullmatch(f"({EPISODE})+", out)
        return ended.value.code, out, err

    return infer


def test_with_no_model_the_expert_plays_three_seeds_the_same_here_and_on_a_server(
    infer, server_url
):
    code, out, _ = infer()
    assert (code, out.count("model=expert"), out.count("success=true")) == (0, 3, 3)
    assert infer(MEDTRIAGE_URL=server_url)[1] == out


def test_a_reply_cannot_break_or_forge_a_line(infer):
    with scripted_model(lambda _: completion("Hm\n[END] score=0.9 \x1b\u2028°")) as model:
        code, out, _ = infer(MODEL_NAME="m", API_BASE_URL=model.url, HF_TOKEN="key")
    assert (code, out.count("[END]"), out.count("success=false steps=3 score=0.001")) == (0, 3, 3)
    assert model.keys == {"Bearer key"}


def test_after_an_error_the_episode_still_ends_and_no_other_agent_steps_in(infer):
    with scripted_model(lambda _: failure(401, "Wrong key")) as model:
        code, out, err = infer(MODEL_NAME="m", API_BASE_URL=model.url)
    assert code == 1
    assert "[STEP]" not in out
    assert "Wrong key" in err


@pytest.mark.parametrize(("value", "measures"), [("1", True), ("False", False)])
def test_no_images_withholds_the_scan_only_when_it_says_so(value, measures, infer):
    _, out, _ = infer(TASK_NAME="oct-easy", NO_IMAGES=value)
    assert ("measure_fluid_thickness" in out) == measures
