"""The routes that the web page stands on, with no browser."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest
from serving import browser, threaded_server

import medtriage_env as mt
from medtriage_env.agents import registry as agents
from medtriage_env.clinic.vitals import findings_of

ONE_OF_EACH_FAMILY = [
    "treatment-safety", "ambiguous-cases", "time-critical-triage", "oct-easy", "full-encounter",
    "ed-shift",
]  # fmt: skip


@pytest.fixture(scope="module")
def url():
    with threaded_server() as served:
        yield served


@pytest.fixture
def http(url):
    with browser(url) as client:
        yield client


def give_up(http):
    while not http.post("/step", json={"message": ""}).json()["done"]:
        pass


def test_a_browser_lands_on_the_page_with_its_query_and_other_clients_get_json(http):
    page = http.get("/?seed=7", headers={"accept": "text/html,*/*"}, follow_redirects=True)
    assert (page.url.path, page.url.query) == ("/web", b"seed=7")
    assert "Not for patient care" in page.text
    assert http.get("/").json() == http.get("/metadata").json()
    assert http.get("/web/", follow_redirects=True).url.path == "/web"


def test_the_page_may_load_only_its_own_files_and_names_no_other_host(http):
    policy = http.get("/web").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
    for file in files("medtriage_env.server").joinpath("web").iterdir():
        served = http.get(f"/web/{file.name}", follow_redirects=True)
        assert served.content == file.read_bytes()
        assert set(re.findall(r"https?://[^/]+", served.text)) <= {"http://www.w3.org"}
    assert http.get("/web/page.py").status_code == 404
    assert http.get("/web/..%2Fpage.py").status_code == 404


@pytest.mark.parametrize("task", ONE_OF_EACH_FAMILY)
def test_the_experts_play_is_what_it_plays_in_process_and_each_action_has_a_form(http, task):
    http.post("/reset", json={"task": task, "seed": 9, "split": "test"})
    give_up(http)
    opening, *steps = http.get("/expert").json()["steps"]
    forms = http.get("/guide", params={"task": task}).json()["forms"]
    env, expert = mt.make(task), agents.make_agent("expert", task)
    observation = env.reset(seed=9, split="test")
    assert opening["observation"] == observation.model_dump(mode="json")
    for step in steps:
        action = expert(observation)
        observation = env.step(action)
        assert (step["action"], step["observation"]) == (
            action,
            observation.model_dump(mode="json"),
        )
        assert any(
            action.items() >= form["fixed"].items()
            and (action[form["under"]] if form["under"] else action).keys()
            <= {*form["fixed"], *form["fields"]["properties"]}
            for form in forms
        )
    assert observation.done


def test_the_expert_plays_the_same_what_if(http):
    http.post("/reset", json={"seed": 1, "patient": {"language": "Welsh"}})
    give_up(http)
    assert http.get("/expert").json()["steps"][0]["observation"]["patient"]["language"] == "Welsh"


def test_no_expert_is_offered_for_an_episode_that_is_open_closed_or_opened_again(http):
    def status():
        reply = http.get("/expert", params={"episode_id": "mine"})
        assert ("steps" in reply.json()) == (reply.status_code == 200)
        return reply.status_code

    assert status() == 404
    http.post("/reset", json={"episode_id": "mine"})
    assert status() == 409
    give_up(http)
    assert status() == 200
    http.post("/reset", json={"episode_id": "mine"})
    assert status() == 409
    http.post("/close")
    assert status() == 404
    assert http.get("/expert", params={"task": "vital-triage", "seed": 1}).status_code == 422


def test_steps_go_on_while_the_expert_thinks(http, url, monkeypatch):
    thinking, go_on = threading.Event(), threading.Event()

    def slow_expert(observation):
        thinking.set()
        assert go_on.wait(30)
        return {"esi_level": 3}

    monkeypatch.setattr(agents, "make_agent", lambda *_: slow_expert)
    http.post("/reset")
    give_up(http)
    with ThreadPoolExecutor(1) as pool, browser(url) as other:
        play = pool.submit(http.get, "/expert")
        assert thinking.wait(30)
        other.post("/reset", json={"task": "oct-easy"})
        assert other.post("/step", json={"tool_name": "request_oct_scan"}).status_code == 200
        go_on.set()
        assert play.result().json()["steps"][-1]["done"]


def test_a_vital_is_beyond_its_limits_exactly_when_the_triage_rules_find_something(http):
    bands = http.get("/guide").json()["vitals"]
    for age in (0, 0.2, 0.25, 1, 2.9, 3, 7, 8, 11, 12, 40, 99):
        *_, band = [each for each in bands if each["from_age"] <= age]
        for name, (low, high) in band["limits"].items():
            values = [n / 10 for n in range(300, 420)] if name == "temperature" else range(250)
            for value in range(3, 16) if name == "gcs_score" else values:
                beyond = (low is not None and value < low) or (high is not None and value > high)
                assert beyond == bool(findings_of({name: value}, age)), (age, name, value)


def test_the_price_on_an_eye_tool_is_what_it_costs(http):
    left = http.post("/reset", json={"task": "oct-easy"}).json()["observation"]["available_budget"]
    *tools, _ = http.get("/guide?task=oct-easy").json()["forms"]
    for tool in tools:
        before = left
        left = http.post("/step", json=tool["fixed"]).json()["observation"]["available_budget"]
        assert tool["price"] == f"${before - left:g}"


def test_a_task_that_declares_no_offers_gets_a_form_of_the_fields_that_it_reads(http):
    (form,) = http.get("/guide?task=vital-triage").json()["forms"]
    assert list(form["fields"]["properties"]) == ["esi_level", "triage_reason"]
    assert form["fields"]["required"] == ["esi_level"]
    assert http.get("/guide?task=nothing").status_code == 422
