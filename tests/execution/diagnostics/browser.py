"""A real Chromium that stays open while a run goes on, driven through its DevTools pipes."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.execution.runs import until

CHROMIUM = shutil.which("chromium") if os.name == "posix" else None
_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update disable-sync no-proxy-server remote-debugging-pipe"
)


class Browser:
    """One page, which can reach nothing but this machine's loopback."""

    def __init__(self, folder):
        flags = [f"--{flag}" for flag in _FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0)]
        flags += [f"--user-data-dir={folder}"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        # Chromium reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >/dev/null 2>&1', "sh", CHROMIUM, *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._number, self._session, self.errors = b"", 0, {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)
        self._call("Runtime.enable")

    def open(self, link, width=1280, height=900):
        self.resize(width, height)
        self._call("Page.navigate", url=link)
        until(lambda: self.texts("#state") not in ([], ["connecting"]))

    def resize(self, width, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)

    def evaluate(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert not self.errors and "exceptionDetails" not in answer, self.errors or answer
        return answer["result"].get("value")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((node) => node.textContent)")

    def wait_for(self, state, seconds=120):
        until(lambda: self.texts("#state") == [state], seconds)

    def enter(self, field, value):
        node = f"document.getElementById('{field}')"
        self.evaluate(f"{node}.value = {json.dumps(value)}")
        for event in "input", "change":
            self.evaluate(f"{node}.dispatchEvent(new Event('{event}'))")

    def save(self, file):
        Path(file).write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))

    def close(self):
        self._process.communicate(timeout=60)  # it ends when its pipe does

    def _call(self, method, **params):
        self._number += 1
        request = {"id": self._number, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._number:
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message["params"])
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
