"""The commands of the tutorial and the guides work as printed, and print what the pages show.

Each `sh` block of a page runs in turn. It must succeed, or fail if it ends with `# fails`. A `text`
block after it is its output, in which `…` stands for anything.
"""

import os
import re
import subprocess

from harness import ROOT, TIMEOUT, Postgres, binary, wait_until

# What these show comes a moment after its cause, so a reader would run them again.
LOOKS = re.compile(r"elxmqttctl (events|\w+ (list|aside)|history)\b|sudo -u postgres psql .* -c ")


def steps(page):
    """Each block of commands, and the output that is shown for it."""
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(r"^```sh\n(.*?)\n```\n(?:\n```text\n(.*?)\n```\n)?", text, re.S | re.M)
    assert len(found) == text.count("```sh") > 0
    assert sum(bool(shown) for _, shown in found) == text.count("```text")
    return found


def steady(text):
    """Without what differs from run to run: times, clients' ports and the width of columns."""
    text = re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME", text)
    return " ".join(re.sub(r"127\.0\.0\.1:\d+", "ADDRESS", text).split())


def is_shown(output, shown):
    parts = [re.escape(part.strip()) for part in steady(shown).split("…")]
    return re.fullmatch(".*".join(parts), steady(output))


class Terminal:
    """A shell in the broker's folder, which looks like a built checkout."""

    def __init__(self, broker, replacements):
        self.dir = broker.dir
        self.replacements = {"-p 8883": f"-p {broker.tls_port}", **replacements}
        (self.dir / "build").mkdir()
        (self.dir / "build/bin").symlink_to(binary("elxmqttctl").parent)
        # Their default options, which they read from XDG_CONFIG_HOME.
        for client in ("mosquitto_pub", "mosquitto_sub"):
            (self.dir / client).write_text(f"-p {broker.port}\n")
        (self.dir / "variables").touch()
        self.env = {**os.environ, **broker.env, "XDG_CONFIG_HOME": str(self.dir)}

    def run(self, commands):
        for printed, here in self.replacements.items():
            commands = commands.replace(printed, here)
        script = f"set -ae -o pipefail\n. ./variables\n{commands}\nexport -p >variables"
        return subprocess.run(["bash", "-c", script], cwd=self.dir, env=self.env, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, timeout=TIMEOUT)

    def check(self, commands, shown):
        def attempt():
            nonlocal done
            done = self.run(commands)
            return (bool(done.returncode) == commands.endswith("# fails")
                    and (not shown or is_shown(done.stdout, shown)))

        done = None
        try:
            passed = wait_until(attempt) if LOOKS.match(commands) else attempt()
        except TimeoutError:
            passed = False
        assert passed, f"{commands}\nended with {done.returncode}, and printed:\n{done.stdout}"


def follow(page, broker, replacements=None, instead=None):
    """instead maps the blocks that start or stop a server to what does that here."""
    terminal = Terminal(broker, replacements or {})
    if page.startswith("guides/"):
        terminal.check("PATH=$PWD/build/bin:$PATH", "")
    for commands, shown in steps(page):
        if commands in (instead or {}):
            instead[commands]()
        else:
            terminal.check(commands, shown)


def test_the_tutorial(make_broker):
    broker = make_broker(start=False, config={"tls": None})
    follow("tutorial.md", broker,
           instead={"deploy/start": lambda: broker.restart(*broker.processes)})


def test_a_home(broker):
    follow("guides/home.md", broker)


def test_a_fleet(broker):
    follow("guides/fleet.md", broker)


def test_data_into_postgresql(broker):
    with Postgres() as server:
        psql = f"PGDATABASE=postgres psql -X -h {server.dir} -p {server.port} -U admin"
        follow("guides/postgresql.md", broker,
               {"sudo -u postgres psql": psql, "localhost:5432": f"localhost:{server.port}"},
               {"sudo systemctl stop postgresql": server.stop,
                "sudo systemctl start postgresql": server.start})
