"""Running the command as a user does, and waiting for things."""

import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

AUTOFLY = str(Path(sys.executable).with_name("autofly"))
ROOT = Path(__file__).parents[2]
QUIET_BROWSER = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-first-run"]


def run(*arguments, timeout=300, **options):
    command = [AUTOFLY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, stdin=subprocess.DEVNULL, **options)


def result(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, progress=False, **options):
    """The one line with which the command exits 2, after its progress if it has begun."""
    done = run(*arguments, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    (line,) = done.stderr.splitlines()[-1 if progress else 0 :]
    return line


def until(condition, seconds=10.0):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01 if seconds <= 10 else 0.2)
    return value


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def alive(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(runs, processes))


def isolated(*command):
    """The command in a network of its own, which has nothing but loopback."""
    prefix = ["unshare", "--net", "--mount", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("network namespaces are not available here")
    return [*prefix, *map(str, command)]


def in_own_network(test):
    """Runs the test in a pytest of its own, isolated. There it may bind any address, and can reach nothing else."""

    @functools.wraps(test)
    def outside(*arguments, **fixtures):
        if os.environ.get("AUTOFLY_TEST_ISOLATED"):
            return test(*arguments, **fixtures)
        name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        command = isolated("env", "AUTOFLY_TEST_ISOLATED=1", sys.executable, "-m", "pytest", "-qs", name)
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
        print(done.stdout, done.stderr[-8000:])
        assert (done.returncode, "1 passed" in done.stdout) == (0, True)
        return None

    return outside


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


@contextmanager
def running(*command, **options):
    with psutil.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()


def fetch(url, body=None, method=None, token=None, **headers):
    """The status and the text of an HTTP answer; 0 where nothing listens."""
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {}), **headers}
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    try:
        with urllib.request.urlopen(request, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)
