"""How long the page of a large simulated run takes to open and to filter, in headless Chromium."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from browser import Browser

RAILS, REPEATS = 8, 3
LOSSY = {"kind": "loss", "link": "n7:mlx5_3:1", "direction": "tx", "value": 0.0001}
NEXT_FRAME = "new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))"


def write_page(folder: Path, links: int) -> Path:
    scenario = folder / "scenario.json"
    scenario.write_text(json.dumps({"nodes": links // RAILS, "rails": RAILS, "faults": [LOSSY]}))
    command = [os.environ["FABRIC_PROBE_BIN"], "--per-link", "--simulate", str(scenario), "--out", str(folder / "run")]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    return folder / "run/report.html"


def seconds_until_drawn(browser: Browser, action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    browser.value(NEXT_FRAME)
    return time.monotonic() - started


def time_page(browser: Browser, page: Path) -> tuple[float, float]:
    opening_s = seconds_until_drawn(browser, lambda: browser.open(page))
    browser.focus("#links input")
    filtering_s = seconds_until_drawn(browser, lambda: browser.call("Input.insertText", text="n100:"))
    if len(browser.texts("#links tbody tr")) != RAILS or browser.complaints():
        sys.exit(f"error: {page} did not filter down to one node: {browser.complaints()}")
    return opening_s, filtering_s


def main() -> None:
    print(f"SIMULATED runs; the median of {REPEATS}\n  links   MiB  open, s  filter, s")
    browser = Browser()
    try:
        for links in (8_192, 131_072):
            with tempfile.TemporaryDirectory() as folder:
                page = write_page(Path(folder), links)
                opening_s, filtering_s = map(median, zip(*(time_page(browser, page) for _ in range(REPEATS))))
                print(f"{links:7} {page.stat().st_size / 2**20:5.1f} {opening_s:8.2f} {filtering_s:10.2f}")
    finally:
        browser.close()


if __name__ == "__main__":
    main()
