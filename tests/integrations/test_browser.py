"""The report, in a real browser."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn import metrics as sk

HOSTILE = ["<script>window.ran = 1</script>", "</svg><img src=x onerror='window.ran = 1'>", "$x^2$", "日本語"]


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_shows_the_numbers_and_runs_and_fetches_nothing(run, width):
    frame = pd.read_csv(Path(__file__).parents[2] / "docs/examples/breast_cancer.csv")
    frame["segment"] = [HOSTILE[i % 4] for i in frame.index]
    frame["malignant"] = frame.malignant.map({1: "<i>bad</i>", 0: "$ok$"})
    name = "<img src=y onerror='window.ran = 1'>.csv"
    Path(name).write_text(frame.to_csv(index=False) + "soon,,,,\n")
    options = "--task binary --true malignant --pos-label <i>bad</i> --score p --by segment --time time --window 1h"
    assert run(f"evaluate {options} --skip-unlabelled --report out.html", name).code == 0

    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        # The page's own policy is switched off, so that it cannot hide a fault in the escaping.
        page, requests = browser.new_page(viewport={"width": width, "height": 800}, bypass_csp=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("out.html").resolve().as_uri(), wait_until="networkidle")

        assert requests == [address]
        assert page.evaluate("window.ran") is None
        assert page.locator("script, img, i").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("h2").all_inner_texts() == [
            "Headline",
            "Plots",
            "Worst segments",
            "Trend",
            "Details",
            "What was read",
        ]
        area = sk.roc_auc_score(frame.malignant == "<i>bad</i>", frame.p)
        assert page.locator(".card", has_text="roc_auc").locator("b").inner_text() == f"{area:.4f}"
        assert {f"AUC {area:.3f}", "$x^2$", "日本語", "<i>bad</i>", "$ok$"} <= set(
            page.locator("svg text").all_text_contents()
        )
        assert {HOSTILE[0], name, "no label"} <= set(page.locator("td").all_inner_texts())
