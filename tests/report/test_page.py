"""The report in a real browser."""

import os
import shutil

import polars as pl
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from metalloy.settings.report import ReportSettings
from metalloy.steps.report import write_report
from tests.support.consortia import consortium, pooled

MARKUP = "</script><img src=x onerror=\"document.title='ran'\">$\\frac{$&amp;"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in (*flags.split(), f"user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Sixty cohorts and two hundred loci, with markup in a cohort's name and in every ID."""
    tables = consortium(1, 60, variants=3000, signals=200, strength=12)
    tables[MARKUP] = tables.pop("cohort7").with_columns(-pl.col("beta"))
    tables = {
        name: table.with_columns(marker=pl.col("marker") + MARKUP[:20])
        for name, table in tables.items()
    }
    folder = tmp_path_factory.mktemp("crowded")
    settings = ReportSettings(title=MARKUP, locus_plots=1)
    write_report(pooled(tables, folder), settings=settings, fail=False)
    return folder


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return browser.execute_script(script, selector)


def wait_for_locus(browser, number):
    title = browser.find_element(By.ID, "locus-title")
    WebDriverWait(browser, 30, 0.02).until(lambda _: title.text.startswith(f"Locus {number}:"))


def assert_whole_and_offline(browser):
    for width in (380, 1300):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []


def test_names_stay_text_and_the_bad_cohort_comes_first(browser, crowded):
    browser.get((crowded / "report.html").as_uri())
    wait_for_locus(browser, 1)
    assert browser.title.startswith(MARKUP)
    assert texts(browser, "#verdict article.error h3") == [MARKUP]
    assert len(texts(browser, "#verdict .cohort.ok")) == 59
    assert len(texts(browser, "img")) == 2
    assert sum(text.startswith(MARKUP) for text in texts(browser, "svg title")) == 2
    assert_whole_and_offline(browser)


def test_loci_can_be_sorted_searched_and_chosen(browser, crowded):
    loci = pl.read_csv(crowded / "loci.tsv", separator="\t", null_values="NA")
    assert loci.height > 150
    browser.get((crowded / "report.html").as_uri())
    shown = "#loci-table tbody tr:not([hidden])"
    heading = browser.find_element(By.XPATH, "//th[.='Beta']")
    for descending in (False, True):
        heading.click()
        betas = list(map(float, texts(browser, f"{shown} td:nth-child(6)")))
        assert betas == sorted(betas, reverse=descending)
        assert len(betas) == loci.height

    browser.find_element(By.ID, "search").send_keys("chr7:")
    numbers = list(map(int, texts(browser, f"{shown} td:first-child")))
    assert sorted(numbers) == loci.filter(chromosome=7)["locus"].to_list()

    browser.find_element(By.CSS_SELECTOR, shown).click()
    wait_for_locus(browser, numbers[0])
    locus = loci.row(numbers[0] - 1, named=True)
    assert texts(browser, "svg .heading") == ["Region", "Each cohort", "Without each cohort"]
    assert len(texts(browser, "svg rect")) == 2 * locus["n_cohorts"]
    hits = browser.find_element(By.CSS_SELECTOR, "svg .points.strong").get_attribute("d")
    assert hits.count("M") == locus["n_hits"]


def test_two_cohorts_without_hits(browser, tmp_path):
    write_report(pooled(consortium(2, 2, signals=0), tmp_path))
    browser.get((tmp_path / "report.html").as_uri())
    assert texts(browser, ".headline") == ["The checks of 2 cohorts found nothing wrong."]
    assert "No variant reaches" in browser.find_element(By.ID, "loci").text
    assert_whole_and_offline(browser)
