"""What the HTML page costs at 1,000 nodes: `python -m bench.page`. It needs Chromium.

The times are processor time, of this process and of the browser's main thread.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bayplan
from bayplan.api.reporting import render
from bench import mix
from tests.conformance.browser.chromium import chromium

_PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def main() -> None:
    nodes, deployments = list(map(mix.node, range(1_000))), list(map(mix.deployment, range(300)))
    with tempfile.TemporaryDirectory() as folder:
        cluster = bayplan.load(mix.write_files(nodes, deployments, Path(folder)))
        for detail in (False, True):
            start = time.process_time()
            reply = bayplan.plan(cluster, detail=detail)
            page = render(reply, "html" if detail else "text")
            print(f"{'-o html' if detail else '-o text'}: {time.process_time() - start:.1f} s")
        path = Path(folder) / "plan.html"
        path.write_text(page, "utf-8")
        played = sum(loss.played for loss in reply.detail.losses)
        print(f"{path.stat().st_size / 1e6:.1f} MB, {played} of {len(reply.detail.losses)} played")
        _in_the_browser(path)


def _in_the_browser(path: Path) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        def report(what: str, act: Callable[[], object], before: float) -> None:
            act()
            page.evaluate(_PAINTED)
            page.evaluate(_PAINTED)
            print(f"{what}: {(busy() - before) * 1000:.0f} ms")

        report("opening", lambda: page.goto(path.as_uri()), 0)
        for what, selector in (("zone", ".zone > .head"), ("node", ".node"), ("workload", ".chip")):
            click = f"document.querySelector('{selector}').click()"
            report(f"picking a {what}", lambda click=click: page.evaluate(click), busy())


if __name__ == "__main__":
    main()
