"""Runs the containers of the compose files as local processes, each from its own definition.

A container's mounts become links under a root of its own, its host name a loopback address, and
its ports free ones. Nothing else in a command or an environment is changed.
"""

import json
import os
import pwd
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import pytest

from bidproof_local.ports import free_port
from bidproof_local.programs import find_nats_server, find_postgres
from support.compose_program import ROOT, find_compose

SINGLE = ("compose.yaml",)
CLUSTER = ("compose.yaml", "compose.cluster.yaml")
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
IMAGE = "bidproof:local"

_PATIENCE_SECONDS = 120
_PORTS = ("4222", "5432", "6222", "8222", "8420", "9420")


def require(present, lack):
    if not present:
        (pytest.fail if os.environ.get("BIDPROOF_REQUIRE_COMPOSE") else pytest.skip)(lack)


@cache
def containers_of(files, **settings):
    """The services as Compose itself reads them, after validating the files."""
    require(
        find_compose(), "no Docker Compose: run `BIDPROOF_REQUIRE_COMPOSE=1 make setup-compose`"
    )
    options = [f"--file={ROOT / 'deploy' / file}" for file in files]
    options += [f"--env-file={os.devnull}", "--profile=admin"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("BIDPROOF_")}
    read = subprocess.run(
        [*find_compose(), *options, "config", "--format=json"],
        env=environment | settings,
        capture_output=True,
        text=True,
    )
    assert (read.returncode, read.stderr) == (0, "")
    return json.loads(read.stdout.replace("$$", "$"))["services"]


class Container:
    def __init__(self, host, name, number):
        self._host = host
        self.name, self.definition = name, host.definitions[name]
        self.address = host.address_of(name, number)
        self.root = host.folder / "containers" / f"{name}.{number}"
        self.log = self.root / "log"
        self.process = None
        self._mounts = self._mount()

    def start(self):
        definition = self.definition
        self.process = self._spawn(self._entrypoint() + definition["command"], self.log.open("a"))

    def run(self, *arguments):
        """As `docker compose run`. Returns what it printed."""
        process = self._spawn([*self._entrypoint(), *arguments], subprocess.PIPE)
        printed = process.communicate(timeout=_PATIENCE_SECONDS)[0]
        assert process.returncode == 0, printed
        return printed

    def meets(self, condition):
        status = self.process.poll()
        if condition == "service_completed_successfully":
            assert status in (None, 0), self.log.read_text()
            return status == 0
        assert status is None, self.log.read_text()
        kind, *check = self.definition["healthcheck"]["test"]
        assert (condition, kind) == ("service_healthy", "CMD")
        return self._spawn(check, subprocess.DEVNULL).wait(_PATIENCE_SECONDS) == 0

    def signal_to_stop(self):
        self.process.send_signal(signal.Signals[self.definition.get("stop_signal", "SIGTERM")])

    def _entrypoint(self):
        of_image = re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1]
        return self.definition["entrypoint"] or json.loads(of_image)

    def _mount(self):
        mounts = {
            mount["target"]: self._host.volume(mount["source"])
            for mount in self.definition["volumes"]
        }
        for tmpfs in self.definition.get("tmpfs", ()):
            mounts[tmpfs.partition(":")[0]] = self._host.volume(self.root.name)
        if self.definition["image"] == IMAGE:
            *sources, target = re.search(r"^COPY .*? (deploy/.*)", DOCKERFILE, re.M)[1].split()
            mounts |= {target + Path(source).name: ROOT / source for source in sources}
        for target, source in sorted(mounts.items()):
            link = self.root / target.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(source)
        return mounts

    def _local(self, text):
        tops = "|".join({Path(target).parts[1] for target in self._mounts})
        hosts, ports = "|".join(self._host.definitions), "|".join(_PORTS)
        text = re.sub(rf"\b({hosts})(?=:\d)", lambda name: self._host.address_of(name[0]), text)
        text = re.sub(rf"\b({ports})\b", lambda port: str(self._host.ports[port[0]]), text)
        text = text.replace("0.0.0.0", self.address)
        return re.sub(rf"(?<![\w/])/({tops})\b", lambda top: f"{self.root}{top[0]}", text)

    def _spawn(self, argv, output):
        settings = self.definition.get("environment", {})
        return subprocess.Popen(
            [self._local(word) for word in argv],
            env={"PATH": self._host.path} | {k: self._local(v) for k, v in settings.items()},
            cwd=self._local(self.definition.get("working_dir", "")) or self.root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT if output != subprocess.PIPE else self.log.open("a"),
            text=True,
            **self._account(),
        )

    def _account(self):
        """Postgres refuses to run as root."""
        if self.name != "postgres" or os.geteuid() != 0:
            return {}
        nobody = pwd.getpwnam("nobody")
        if self.process is None:
            for volume in self._mounts.values():
                for path in [volume, *volume.iterdir()]:
                    os.chown(path, nobody.pw_uid, nobody.pw_gid)
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Host:
    """Stands in for the container engine."""

    def __init__(self, folder, files):
        self.folder = folder
        self.definitions = containers_of(files)
        self.containers = {}
        self.ports = {port: free_port() for port in _PORTS}
        programs = [Path(sys.executable).parent, find_postgres(), find_nats_server().parent]
        self.path = os.pathsep.join([*map(str, programs), *os.get_exec_path()])
        self._network = "127.{}.{}".format(*random.SystemRandom().sample(range(1, 255), 2))
        self._addresses, self._numbers = {}, count(2)

    def address_of(self, name, number=0):
        if (name, number) not in self._addresses:
            self._addresses[name, number] = f"{self._network}.{next(self._numbers)}"
        return self._addresses[name, number]

    def endpoint(self, name, port):
        return f"{self.address_of(name)}:{self.ports[str(port)]}"

    def volume(self, name):
        path = self.folder / "volumes" / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def up(self, *names):
        """As `up --wait`: start each once its dependencies are met, and wait for health."""
        names = names or [name for name, it in self.definitions.items() if "profiles" not in it]
        met = set()

        def wait_for(name, condition):
            give_up_at = time.monotonic() + _PATIENCE_SECONDS
            for container in self.containers[name]:
                while container not in met and not container.meets(condition):
                    assert time.monotonic() < give_up_at, f"{name} never met {condition}"
                    time.sleep(0.5)
                met.add(container)

        def start(name):
            if name in self.containers:
                return
            definition = self.definitions[name]
            needs = definition.get("depends_on", {})
            for needed in needs:
                start(needed)
            for needed, need in needs.items():
                wait_for(needed, need["condition"])
            self.containers[name] = []
            for number in range(definition.get("deploy", {}).get("replicas", 1)):
                container = Container(self, name, number)
                container.start()
                self.containers[name].append(container)

        # Those that wait for `enroll` come last, so that the services start side by side.
        for name in sorted(names, key=lambda name: name.startswith(("agent", "enroll"))):
            start(name)
        for name in names:
            if "healthcheck" in self.definitions[name]:
                wait_for(name, "service_healthy")

    def run(self, name, *arguments):
        return Container(self, name, 0).run(*arguments)

    def down(self):
        """Stop all, and keep the volumes."""
        running = [each for replicas in self.containers.values() for each in replicas]
        self.containers = {}
        for container in running:
            if container.name == "postgres":
                container.signal_to_stop()
            else:
                container.process.kill()
        for container in running:
            with suppress(subprocess.TimeoutExpired):
                container.process.wait(20)
            container.process.kill()
            print(f"--- {container.root.name}", container.log.read_text()[-1500:], sep="\n")
