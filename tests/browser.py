"""Just enough of the DevTools protocol to open a file in chromium, over a pair of pipes."""

import json
import os
import select
import subprocess

FLAGS = (
    "--headless --no-sandbox --disable-gpu --no-first-run --remote-debugging-pipe "
    "--disable-background-networking --disable-component-update"
)


class Browser:
    """`events` gathers what the page reports: requests, console messages and exceptions."""

    def __init__(self, program, profile):
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={profile}",
            "--host-resolver-rules=MAP * ^NOTFOUND",
        ]
        # Chromium reads commands from descriptor 3 and answers on 4, each ended by a zero byte.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = subprocess.Popen([*shell, program, *flags], **pipes)
        self.events, self._unread, self._sent, self._session = [], b"", 0, {}

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "chromium does not answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "chromium has ended"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self._sent += 1
        command = {"id": self._sent, "method": method, "params": params} | self._session
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, path):
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def close(self):
        self.process.stdin.close()  # chromium ends with its pipe
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.stdout.close()
