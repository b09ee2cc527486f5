"""The time from a label's key to the next item on screen, in Chromium on a slow connection.

python -m benchmarks.next_item [--latency MS] [--labels N]

The same page is run twice: as it is, and with its calls stripped of `ahead`, so that it waits for each reply.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.site import running

PASSWORD = "a long password for a benchmark"
READING_MS = 600
ONLY_THIS_HOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
WITHOUT_AHEAD = """const send = fetch;
const stripped = (body) => body?.replace('"ahead":true', '"ahead":false');
window.fetch = (url, options) => send(url, { ...options, body: stripped(options.body) });"""
PRESS = """() => new Promise((resolve) => {
  const start = performance.now();
  const painted = () => requestAnimationFrame(() => resolve(performance.now() - start));
  new MutationObserver((_, observer) => (observer.disconnect(), painted())).observe(item, { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
})"""


def write_project(folder, items):
    rows = (json.dumps({"id": number, "text": f"Review {number}"}) for number in range(items))
    (folder / "items.jsonl").write_text("\n".join(rows))
    scheme = {"annotation_type": "radio", "name": "tone", "description": "Tone?", "labels": ["good", "bad"]}
    config = {
        "annotation_task_name": "bench",
        "data_files": ["items.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "user_config": {"allow_all_users": True},
        "annotation_schemes": [scheme | {"sequential_key_binding": True}],
    }
    (folder / "config.yaml").write_text(json.dumps(config))


def waits(browser, address, name, args, script=""):
    page = browser.new_context(base_url=address).new_page()
    page.add_init_script(script)
    page.goto("/join/bench")
    for field, value in {"username": name, "password1": PASSWORD, "password2": PASSWORD}.items():
        page.fill(f"[name={field}]", value)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/join/" not in url)
    page.goto("/p/bench/annotate")
    page.wait_for_selector("#workspace[aria-busy=false]")
    conditions = {"offline": False, "latency": args.latency, "downloadThroughput": -1, "uploadThroughput": -1}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", conditions)
    for _ in range(args.labels):
        page.wait_for_timeout(READING_MS)
        yield page.evaluate(PRESS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=int, default=200)
    parser.add_argument("--labels", type=int, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as site, sync_playwright() as driver:
        write_project(Path(folder), args.labels + 2)
        site.serve("start", "config.yaml")
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=[ONLY_THIS_HOST])
        for name, script in (("waiting", WITHOUT_AHEAD), ("ahead", "")):
            times = list(waits(browser, site.url, name, args, script))
            print(
                f"{name}: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms, n = {len(times)}"
            )


if __name__ == "__main__":
    main()
