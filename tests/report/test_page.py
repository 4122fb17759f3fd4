"""The page in a real browser, on stored runs."""

import pytest

from report.stored_runs import verdict, write_build, write_eval

ROWS = 700
MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\">&amp;{index}${1}'\"`]]>é漢"
KERNEL = '@triton.jit\ndef kernel(x):  # adds\n    return f(x, 1.5, "if")\n'


def numbered_classes():
    for row in range(ROWS):
        yield {
            "name": f"Block{row}",
            "source": row % 2,
            "task": f"class Block{row}: secret = 'a[{row}] b'\n",
            "triton": KERNEL,
            "ops": ["aten.add", *["aten.mm"] * (row % 100 == 0)],
            "licenses": ["MIT"] if row < 140 else [],
            "pure": row % 4 > 0,
        }
    for number in range(250):
        message = "the common one" if number else "a rare one"
        yield {"name": f"Lost{number}", "task": "x = 1\n", "reason": "no_kernel", "message": message}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return write_build(
        tmp_path_factory.mktemp("build"), [{"repo_name": "even"}, {"repo_name": "odd"}], numbered_classes()
    )


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    def answers(*verdicts):
        return [("x = 1\n", found) for found in verdicts]

    tasks = [
        ("level1/quick", 1, "", answers(verdict(speedup=1.2), verdict(speedup=3.0))),
        ("level1/slow", 1, "", answers(verdict(speedup=0.6), verdict("wrong"))),
        ("level1/broken", 1, "", answers(verdict("bad_task"))),
        ("level2/unanswered", 2, "", []),
        ("level2/even", 2, "", answers(verdict(speedup=1.0), verdict("internal_error"))),
    ]
    return write_eval(tmp_path_factory.mktemp("eval"), tasks)


def test_totals_lead_to_their_items(open_report, build):
    page = open_report(build)
    assert page.texts(".figures .value") == ["700", "75.0%", "0.0%", "0.0%", "20.0%"]
    assert page.card("By source", "tbody tr") == [
        "even 600 600 350 175 350 250 58.3%",
        "odd 350 350 350 350 350 0 100.0%",
    ]
    assert page.card("Licences") == ["MIT 140 20.0%", "none stated 560 80.0%"]
    assert page.card("Operators") == ["aten.add 700 100.0%", "aten.mm 7 1.0%"]
    assert page.texts(".reason .message") == ["the common one", "a rare one"]
    page.follow("aten.mm")
    page.expect(".row > :first-child .name", [f"Block{row}" for row in range(0, ROWS, 100)])
    page.browser.back()
    page.follow("none stated")
    page.expect(".found", ["560 of 700 pairs"])


def test_the_keyboard_reaches_every_row_and_few_are_drawn(open_report, build):
    page = open_report(build, "pairs")
    page.press("/", "ENTER", "END", "ARROW_UP")
    page.expect(".detail .defined", ["Block698", "@triton.jit", "kernel"])
    assert page.find("[aria-selected=true]").is_displayed()
    assert len(page.texts(".row")) < 40
    assert (page.texts(".keyword"), page.texts(".comment")) == (["class", "def", "return"], ["# adds"])
    assert (page.texts(".string"), page.texts(".constant")) == (["'a[698] b'", '"if"'], ["1.5"])
    page.find("[aria-posinset='695']").click()
    page.press("ARROW_DOWN")
    page.expect("[aria-selected=true] > :first-child .name", ["Block695"])


def test_search_takes_words_literally_and_survives_a_reload(open_report, build):
    page = open_report(build, "pairs")
    page.press("/", "BLOCK69 odd")
    page.expect(".row > :first-child .name", [f"Block{row}" for row in (69, 691, 693, 695, 697, 699)])
    page.press(' "a[693] b"')
    page.expect(".found", ["0 of 700 pairs"])
    page.press("TAB", "SPACE")
    page.expect(".marked", ["class Block693: secret = 'a[693] b'\n"])
    page.wait(lambda: page.browser.current_url.endswith("item=693"))
    page.browser.refresh()
    page.expect(".marked", ["class Block693: secret = 'a[693] b'\n"])
    page.expect(".found", ["1 of 700 pairs"])


def test_a_dropped_class_says_when_its_code_is_left_out(open_report, build):
    page = open_report(build, "dropped")
    page.expect(".code", ["x = 1\n"])
    page.press("/", "ENTER", "END")
    page.expect(".detail code", ["kettlecorn show DIR NAME --task"])


def assert_nothing_became_markup(page):
    assert page.texts("body img, a[href^='javascript']") == []
    assert page.browser.title != "ran"


def test_a_builds_text_stays_text(open_report, tmp_path):
    code = f"{MARKUP}\n\n'''never closed {MARKUP}\n"
    source = {"repo_name": MARKUP, "repo_link": "javascript:document.title='ran'", "sha": MARKUP}
    named = {"name": MARKUP, "path": MARKUP, "ops": [MARKUP, "__proto__"], "licenses": [MARKUP]}
    classes = [
        {**named, "task": code, "triton": "a\0b\x1b[2J\u202ec\r\n"},
        {**named, "reason": "missing_import", "message": MARKUP},
        {"name": b"not\xffUTF-8", "reason": "crash", "message": ""},
    ]
    folder = write_build(tmp_path / "<b>?%41#", [source, {"label": MARKUP, "error": MARKUP}], classes, [(0, MARKUP)])
    page = open_report(folder)
    assert page.texts("h1") == ["Kettlecorn build <b>?%41#"]
    assert page.texts(".ranking .name") == [MARKUP, MARKUP, "__proto__", MARKUP]
    assert_nothing_became_markup(page)
    page.find("a[href^='#pairs?operator']").click()
    page.expect(".code", [code, "a\\x00b\\x1b[2J\\u202ec\n"])
    assert_nothing_became_markup(page)
    page.follow("Dropped")
    page.expect(".detail .message", [MARKUP])
    assert page.texts(".row > :first-child .name") == [MARKUP, "not\ufffdUTF-8"]
    assert_nothing_became_markup(page)


def test_an_evals_text_stays_text(open_report, tmp_path):
    found = verdict("wrong", message=MARKUP * 20, reason=MARKUP, candidate=MARKUP, notes=[MARKUP])
    page = open_report(write_eval(tmp_path, [(MARKUP, 0, MARKUP, [("'" + "x" * 500_000, found)]), (MARKUP, 0, "", [])]))
    assert page.texts(".message") == [MARKUP]
    assert_nothing_became_markup(page)
    page.follow("Verdicts")
    page.expect(".detail .message", [MARKUP * 20])
    assert page.texts(".pane header .note") == ["1 line", "the first 400,000 characters; Copy takes all"]
    assert_nothing_became_markup(page)


def test_scores_and_the_curve(open_report, timed):
    page = open_report(timed)
    assert page.card("pass@k", "tbody tr") == ["1 62.5% 4", "2 75.0% 4"]
    by_p = ["0 62.5% 75.0%", "0.5 62.5% 75.0%", "0.8 50.0% 50.0%", "1 25.0% 25.0%", "1.5 12.5% 25.0%", "2 12.5% 25.0%"]
    assert page.card("fast_p", "tbody tr") == by_p
    assert page.card("Tasks with no scored answer", "pre") == ["level1/broken", "level2/unanswered"]
    page.browser.execute_script("document.querySelector('[aria-label=fast_p]').focus()")
    page.press("ARROW_LEFT")
    assert page.card("fast_p", ".readout") == ["fast_0.98 = 50.0%, best answer 50.0%, over 4 tasks"]
    page.follow("Level 1")
    page.expect(".figures .value", ["75.0%", "75.0%", "100.0%", "50.0%", "1.29×"])  # noqa: RUF001
    page = open_report(timed, "verdicts?order=speedup")
    page.expect(".detail h2 .note", [" sample 1"])
    assert "3 ms, eager" in page.find(".facts").text


def test_an_unfinished_eval_scores_only_whole_tasks(open_report, tmp_path):
    right, wrong = ("", verdict()), ("", verdict("wrong"))
    page = open_report(write_eval(tmp_path, [("a", 0, "", [right]), ("b", 0, "", [wrong, None])], finished=False))
    assert "had not finished" in page.find(".notice").text
    assert page.card("pass@k", "tbody tr") == ["1 100.0% 1"]
    assert page.texts("#top nav a") == ["Overview", "Verdicts 2"]


def test_empty_runs(open_report, tmp_path):
    for folder, tab in (
        (write_build(tmp_path / "b", [], []), "Pairs"),
        (write_eval(tmp_path / "e", [], False), "Verdicts"),
    ):
        page = open_report(folder)
        assert "NaN" not in page.find("main").text
        page.follow(tab)
        page.expect(".detail", [f"There are no {tab.lower()}."])


def test_a_file_that_was_cut_short_says_so(open_report, build, tmp_path):
    page = open_report(build)
    html = (build / "report.html").read_text()
    (tmp_path / "cut.html").write_text(html[: html.index('id="block-9"')])
    page.browser.get((tmp_path / "cut.html").as_uri() + "#pairs?item=600")
    page.expect(".detail", ["This part of the report cannot be read: the file is cut short"])


def test_narrow_screens_and_themes(open_report, browser, build, timed):
    def background():
        return browser.execute_script("return getComputedStyle(document.body).backgroundColor")

    metrics = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        for folder, view in (build, ""), (build, "pairs"), (timed, ""), (timed, "verdicts"):
            page = open_report(folder, view)
            page.find(".code, .card")
            assert (
                browser.execute_script(
                    "const root = document.documentElement; return root.scrollWidth - root.clientWidth"
                )
                == 0
            )
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    light = background()
    page.find("option[value=dark]").click()
    dark = background()
    page.find("option[value=auto]").click()
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    )
    assert background() == dark != light
