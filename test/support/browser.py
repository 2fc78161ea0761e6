"""Headless Chromium, kept off the network, and a reader's view of the html export."""
import os
from contextlib import contextmanager

import pytest

import scenes
from harness import need, selfprof

OFFLINE = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-dev-shm-usage",
           "--disable-background-networking", "--disable-component-update", "--disable-sync",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


@contextmanager
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in [*OFFLINE, "--window-size=1400,1000", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")),
                          options=options) as driver:
        yield driver


def errors(driver):
    """What the console has called an error since the last look, policy violations included."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def wait_for(driver, condition):
    from selenium.webdriver.support.wait import WebDriverWait
    return WebDriverWait(driver, 60, poll_frequency=0.05).until(lambda _: condition())


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture
def open_page(driver, tmp_path):
    yield lambda *arguments: Page(driver, tmp_path / "page.html", *arguments)
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert errors(driver) == []


@pytest.fixture
def page(open_page, tmp_path):
    return open_page(scenes.phases(tmp_path))


class Page:
    """Exports a profile to `path`, and opens it."""

    def __init__(self, driver, path, *arguments):
        selfprof("export", "--format", "html", "-o", path, *arguments)
        self.driver, self.path = driver, path
        self.visit("")

    def visit(self, fragment):
        """Opens the page afresh, as a link that ends in `fragment` would."""
        self.driver.get("about:blank")
        self.driver.get(self.path.as_uri() + fragment)
        self.await_start()

    def await_start(self):
        wait_for(self.driver, lambda: self.text("#selected") or self.check())

    def fragment(self):
        return self.driver.execute_script("return location.hash")

    def travel(self, steps):
        """Back or Forward."""
        self.driver.execute_async_script(
            "addEventListener('popstate', () => arguments[1](), {once: true}); history.go(arguments[0])",
            steps)

    def resize(self, width, height=800):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1,
                                     "mobile": False})
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def in_sight(self, selector):
        """Whether both ends of an element can be seen: not scrolled away, cut off or covered."""
        return self.driver.execute_script("""
            const element = document.querySelector(arguments[0]), box = element.getBoundingClientRect();
            return element.scrollWidth <= element.clientWidth + 1 && [box.left + 2, box.right - 2].every(
                x => element.contains(document.elementFromPoint(x, box.top + box.height / 2)));""", selector)

    def self_times(self):
        return {name: own.rsplit(" ", 1)[0] for own, _, name, _ in self.table("functions") if own}

    def zoom(self, across, depth):
        self.point("#flame", across, depth * 19 + 9).click().perform()

    def search(self, text):
        self.driver.execute_script("document.activeElement.blur()")
        self.press("/", text, "ENTER")

    def check(self):
        assert errors(self.driver) == []

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def cells(self, selector):
        """For each element, its children's text."""
        return self.driver.execute_script("return [...document.querySelectorAll(arguments[0])].map("
                                          "e => [...e.children].map(c => c.textContent.trim()))", selector)

    def table(self, name):
        self.find(f"#tab-{name}").click()
        return self.cells(f"#{name} tbody tr")

    def click(self, selector, start):
        """Clicks the element whose text begins with `start`."""
        index = [text.startswith(start) for text in self.texts(selector)].index(True)
        self.driver.find_elements("css selector", selector)[index].click()

    def pick(self, picker, start):
        self.click(f"#{picker} option", start)

    def actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        """A key is its character, or its name in Selenium's Keys."""
        from selenium.webdriver import Keys
        self.actions().send_keys(*[getattr(Keys, key, key) for key in keys]).perform()

    def point(self, selector, across, y):
        """Actions that start at a fraction of an element's width, and `y` pixels below its top."""
        element = self.find(selector)
        size = element.size
        return self.actions().move_to_element_with_offset(element, round(size["width"] * (across - 0.5)),
                                                          round(y - size["height"] / 2))

    def tip(self, selector, across, y):
        self.point(selector, across, y).perform()
        return self.texts("#tip > div")

    def box(self, across, depth):
        """The name and the amount of the flame graph's box at a place."""
        return self.tip("#flame", across, depth * 19 + 9)[:2]

    def set_range(self, start, end):
        for selector, seconds in ("#from", start), ("#until", end):
            self.driver.execute_script("arguments[0].select()", self.find(selector))
            self.press(str(seconds), "ENTER")
        self.driver.execute_script("document.activeElement.blur()")
