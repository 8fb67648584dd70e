"""The web page, played in Chromium."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from urllib.parse import urlencode

import pytest
from serving import free_port, threaded_server
from toy_task import toy  # noqa: F401

import medtriage_env as mt
from medtriage_env.core.extras import require

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><b id="typed">it\'s</b> $(echo no) `echo no`'
DESKTOP, PHONE = {"width": 1360, "height": 900}, {"width": 360, "height": 740}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-component-update", "--disable-sync"]
PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def url():
    with threaded_server() as served:
        yield served


@pytest.fixture(scope="module")
def chromium():
    playwright = require("playwright.sync_api", "browser")
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    path = next(filter(None, found), None)
    assert path, "These tests need Chromium on PATH."
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET)


class Player:
    """A person at the page. Whatever the console or another host hears goes in `faults`."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", self._check_host)

    def _check_host(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            self.faults.append(request.url)

    def open(self, task, seed, **options):
        """Opens the case, and gives the same one in process."""
        query = urlencode({"task": task, "seed": seed, "options": json.dumps(options)})
        self.page.goto(f"{self.url}/?{query}")
        self.settle()
        env = mt.make(task)
        return env, env.reset(seed=seed, **options)

    def settle(self):
        self.page.wait_for_selector("#desk:not([aria-busy=true])")

    def button(self, name, within="body"):
        return self.page.locator(within).get_by_role("button", name=re.compile(f"^{name}")).first

    def press(self, name, within="body"):
        self.button(name, within).click()
        self.settle()

    def field(self, label):
        return self.page.get_by_label(re.compile(f"^{label}")).locator("visible=true").first

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def problem(self):
        return self.page.locator(".problem:not(:empty)").inner_text()

    def sees(self, result):
        assert float(self.text(".score b")) == pytest.approx(result.score, abs=0.0051)
        assert self.page.locator(".parts dt").count() == len(result.parts)
        assert self.text(".why").split() == result.explanation.split()

    def audit(self):
        """Axe finds no serious fault, and nothing is wider than the screen."""
        axe = require("axe_playwright_python.sync_playwright", "browser").Axe()
        for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            found = axe.run(self.page).response["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []

    @contextmanager
    def failing_requests(self):
        """The browser logs each request that fails, and nothing else may be logged."""
        yield
        self.faults[:] = [fault for fault in self.faults if "Failed to load resource" not in fault]


@pytest.fixture
def player(chromium, url):
    page = chromium.new_page(viewport=DESKTOP)
    yield (playing := Player(page, url))
    page.close()
    assert playing.faults == []


def test_a_physician_answers_and_typed_markup_stays_text_everywhere(player):
    env, opening = player.open("differential-diagnosis", 7, patient={"language": MARKUP})
    assert MARKUP in player.text(".banner")
    assert player.page.locator(".labs li").count() == len(opening.patient.lab_results)
    first = env.answer()["diagnoses"][0]
    player.field("Diagnoses").fill(f"{first}\n\n{MARKUP}")
    player.audit()
    player.press("Submit")
    player.sees(env.step({"diagnoses": [first, MARKUP]}).result)
    assert MARKUP in player.text(".verdict")
    player.press("Prompt and code")
    assert player.text(".turn pre") == opening.to_text()
    assert player.page.locator("#typed, img[src=x]").count() == 0
    player.audit()


def test_a_nurse_plays_by_keyboard_alone(player):
    env, _ = player.open("masked-presentations", 3)
    keys = player.page.keyboard
    for key in ("Tab", "Enter"):  # The skip link.
        keys.press(key)
    for _ in range(15):
        keys.press("Tab")
        if player.page.evaluate("document.activeElement.type") == "radio":
            break
    for key in ("ArrowRight", "Tab", "ArrowRight", "Tab", "0", ".", "8", "Enter"):
        keys.press(key)
    player.sees(env.step({"triage_level": 2, "care_pathway": "acute", "confidence": 0.8}).result)
    assert player.text(":focus").startswith("Your score")
    player.audit()


def test_a_health_post_pays_to_look_and_then_steps_through_the_experts_play(player):
    env, _ = player.open("investigative-triage", 7)
    assert player.button("The expert").count() == 0
    assert "−0.06" in player.button("Investigate vitals").inner_text()
    player.press("Investigate vitals")
    found = env.step({"action_type": "investigate", "investigation_target": "vitals"})
    pulse = re.search(r"HR (\d+)", found.discovered_vitals)[1]
    assert player.text(".heart_rate .reading").startswith(pulse)
    player.field("High").check()
    player.field("Emergency room").check()
    player.press("Triage")
    decision = {"urgency_level": "high", "recommended_action": "emergency_room"}
    player.sees(env.step({"action_type": "triage", **decision}).result)
    player.press("The expert")
    steps = int(re.match(r"Step 1 of (\d+)", player.text(".said"))[1])
    for _ in range(steps - 1):
        assert player.page.locator(".score").count() == 0
        player.press("Next")
    assert player.text(".score").startswith("The expert’s score")
    player.audit()


def test_a_dragged_box_is_sent_in_the_scans_pixels_and_shown_beside_the_true_one(player):
    env, _ = player.open("oct-easy", 3)
    player.press("Get the OCT scan")
    width, _ = env.step({"tool_name": "request_oct_scan"}).image_size
    player.audit()
    stage, mouse = player.page.locator(".stage").bounding_box(), player.page.mouse
    scale = stage["width"] / width
    mouse.move(stage["x"] + 430 * scale, stage["y"] + 240 * scale)
    mouse.down()
    mouse.move(stage["x"] + 180 * scale, stage["y"] + 325 * scale, steps=3)
    mouse.up()
    player.field("DME").check()
    with player.page.expect_request("**/step") as sent:
        player.press("Submit diagnosis")
    action = sent.value.post_data_json["action"]
    near, far = action["parameters"]["heatmap_coordinates"]
    assert [*near, *far] == pytest.approx([180, 240, 430, 325], abs=1)
    result = env.step(action).result
    player.sees(result)
    (x1, _), (x2, _) = result.answer["parameters"]["heatmap_coordinates"]
    true = player.page.locator(".box.true").bounding_box()
    assert [true["x"] - stage["x"], true["width"]] == pytest.approx(
        [x1 * scale, (x2 - x1) * scale], abs=1
    )
    assert player.page.locator(".box.given").is_visible()


def test_a_box_is_also_drawn_by_arrow_keys_or_typed(player):
    player.open("oct-easy", 3)
    player.press("Get the OCT scan")
    for edge, value in (("Left", 10), ("Top", 20), ("Right", 110), ("Bottom", 120)):
        player.field(edge).fill(str(value))
    for key in ("ArrowRight", "Shift+ArrowDown"):
        player.page.locator(".stage").press(key)
    assert player.text("#actions output") == "(15, 20) to (115, 125)"
    player.page.locator(".stage").press("Delete")
    assert "no lesion" in player.text("#actions output")


def test_an_encounter_builds_its_record_and_the_shown_code_replays_it(player):
    env, _ = player.open("full-encounter", 7, patient={"language": MARKUP})
    moves = [("Ask", f"allergies; {MARKUP}"), ("Order test", "troponin"), ("Wait", "all")]
    for label, target in moves:
        player.press(label, "#actions .switcher")
        player.field("Target").fill(target)
        player.press(label, "#actions form:visible")
        last = env.step({"action_type": label.lower().replace(" ", "_"), "target": target})
    assert "Troponin" in player.text(".chart .labs")
    assert f"${last.dollars:,}" in player.text(".meters")
    assert player.page.locator("#typed, img[src=x]").count() == 0
    player.audit()
    player.press("Finish", "#actions .switcher")
    player.field("Diagnosis").fill(diagnosis := env.answer()["diagnosis"])
    player.field("Admit").check()
    result = env.step(
        {"action_type": "finish", "diagnosis": diagnosis, "disposition": "admit"}
    ).result

    player.press("Prompt and code")
    player.press("Python")
    with redirect_stdout(StringIO()) as printed:
        exec(player.text(".code"), {})
    assert float(printed.getvalue().split()[-1]) == result.score
    player.press("curl")
    curled = subprocess.run(["sh", "-c", player.text(".code")], capture_output=True, check=True)
    assert b'"score":%r' % result.score in curled.stdout
    assert json.dumps(MARKUP)[1:-1].encode() in curled.stdout
    player.press("Close")

    player.press("Finish", "#actions form:visible")
    player.sees(result)


def test_a_shift_is_run_from_its_board_to_its_end(player):
    env, last = player.open("ed-shift", 7, load=0.25)
    while not (last.board and last.free_beds):
        player.press("Wait")
        last = env.step({"action_type": "wait"})
    number = last.board[0].patient
    player.press(f"Assess .* patient {number}$")
    last = env.step({"action_type": "assess", "patient": number})
    assert last.board[0].note in player.text(".rows")
    assert player.text(":focus").startswith("Reassess")
    player.audit()
    player.press(f"Bed .* patient {number}$")
    last = env.step({"action_type": "bed", "patient": number})
    assert player.page.locator(".beds .free").count() == last.free_beds
    player.button("Wait").focus()
    while not last.done:
        player.page.keyboard.press("Enter")
        player.settle()
        last = env.step({"action_type": "wait"})
    player.sees(last.result)


@pytest.mark.parametrize(("age", "marks"), [(0.5, 0), (40, 1)])
def test_a_pulse_of_140_is_marked_in_an_adult_and_not_in_an_infant(player, age, marks):
    player.open("vital-triage", 1, patient={"age": age, "vitals": {"heart_rate": 140}})
    assert player.page.locator(".heart_rate").get_by_role("img", name="high").count() == marks


def test_the_address_reproduces_a_case_with_its_what_if_and_a_seed_past_javascripts_numbers(player):
    seed = 2**63 - 1
    player.open("treatment-safety", seed)
    player.press("What if")
    player.field("Condition").fill("no such illness")
    with player.failing_requests():
        player.press("Start the case again")
        assert "no such illness" in player.problem()
    player.field("Condition").fill("strep throat")
    player.field("Allergies").fill("penicillin")
    player.press("Start the case again")
    player.page.wait_for_url(re.compile("strep"))
    player.page.reload()
    options = {"condition": "strep throat", "patient": {"allergies": ["penicillin"]}}
    patient = mt.make("treatment-safety").reset(seed=seed, **options).patient
    assert patient.patient_id in player.text(".banner")
    assert player.text(".allergies") == "penicillin"
    player.press("Give up")
    assert "Accepted for this patient" in player.text(".why")


def test_a_refused_action_says_why_and_keeps_what_was_typed(player):
    player.open("full-encounter", 1)
    player.field("Target").fill(long := "pain " * 300)
    player.press("Ask", "#actions form:visible")
    assert "at most 1000 characters" in player.problem()
    assert player.field("Target").input_value() == long


def test_a_lost_connection_keeps_what_was_typed_and_play_goes_on_with_a_new_server(player):
    port = free_port()
    with threaded_server(port) as player.url:
        env, _ = player.open("investigative-triage", 5)
        player.press("Investigate symptoms")
    player.field("Low").check()
    player.field("Clinic visit").check()
    player.field("Reasoning").fill("Looks well")
    with player.failing_requests():
        player.press("Triage")
        assert "cannot be reached" in player.problem()
        assert player.field("Reasoning").input_value() == "Looks well"
        with threaded_server(port):
            player.press("Triage")
    env.step({"action_type": "investigate", "investigation_target": "symptoms"})
    decision = {"urgency_level": "low", "recommended_action": "clinic_visit"}
    player.sees(env.step({"action_type": "triage", **decision}).result)


def test_a_step_whose_reply_was_lost_is_not_charged_twice(player):
    player.open("oct-easy", 1)
    player.page.route("**/step", lambda route: (route.fetch(), route.abort()), times=1)
    with player.failing_requests():
        player.press("Get the OCT scan")
        assert "cannot be reached" in player.problem()
    player.press("Get the OCT scan")
    assert "$850" in player.text(".meters")


def test_a_bad_link_says_what_is_wrong_and_the_page_still_works(player):
    with player.failing_requests():
        player.page.goto(f"{player.url}/web?task=vital-triag")
        assert "vital-triage" in player.problem()
        player.page.get_by_role("link", name="oct-hard").click()
        assert "$200" in player.text(".meters")


def test_the_page_plays_behind_a_proxy_that_adds_a_path(player, url):
    def proxy(route):
        assert route.request.url.startswith(f"{url}/medtriage/")
        route.fulfill(response=route.fetch(url=route.request.url.replace("/medtriage/", "/", 1)))

    player.page.route("**/*", proxy)
    player.page.goto(f"{url}/medtriage/web?seed=1")
    player.press("Give up")
    assert player.text(".score b") == "0.00"


def test_a_new_task_is_playable_with_no_page_code(player, toy):  # noqa: F811
    _, opening = player.open("toy", 1)
    player.field("Add").fill("5")
    player.field("Say").fill("hello")
    player.press("Submit")
    assert player.text(".entries").lower().split() == [
        "total", str(opening.total + 5), "said", "hello",
    ]  # fmt: skip
    player.field("Action$").fill("stop")
    player.press("Submit")
    assert player.text(".score b") == "1.00"
