"""`stilltrue service`, with a temporary home and stand-ins for systemctl and launchctl."""

import os
import plistlib
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from test_cli import run

from stilltrue.cli import service

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has neither manager")

ANALYZE = shutil.which("systemd-analyze")
FAIL_IF_TOLD = '[ -z "$FAULT" ] || { echo "$FAULT" >&2; exit 1; }'
AWKWARD = 'a b 100%h $HOME ${X} "q" \\n é;'


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    """The stand-ins are all that is on PATH, so no test can reach the real ones."""
    folder, log = tmp_path / "bin", tmp_path / "calls"
    folder.mkdir()
    log.touch()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(f'#!/bin/sh\necho "$*" >> "{log}"\n{FAIL_IF_TOLD}\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return lambda: log.read_text().splitlines()


@pytest.fixture
def on(monkeypatch):
    return lambda platform: monkeypatch.setattr(service, "sys", SimpleNamespace(platform=platform))


def test_systemd_install_and_uninstall(on, calls, own_store):
    on("linux")
    unit, printed = service.Systemd().path, run("service", "print", "--port", 9000)
    assert not unit.exists() and not calls()
    run("service", "install", "--port", 9000)
    assert unit.read_text() == printed
    assert f'"--store={own_store}" "--user=default" "serve" "--port" "9000"' in printed
    run("service", "uninstall")
    verbs = [call.split()[1] for call in calls()]
    assert verbs == ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]
    assert not unit.exists() and own_store.exists()
    assert "No service" in run("service", "uninstall")


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
def test_systemd_reads_awkward_paths_as_they_are(on, tmp_path, monkeypatch):
    on("linux")
    program = tmp_path / "my $env 5%" / "python"
    program.parent.mkdir()
    program.symlink_to(sys.executable)
    monkeypatch.setattr("stilltrue.cli.launch.STILLTRUE", [str(program)])
    monkeypatch.setenv("STILLTRUE_CONFIG", f"/{AWKWARD}")
    run("service", "install", "--store", tmp_path / AWKWARD)
    checked = subprocess.run(
        [ANALYZE, "verify", "--user", "--man=no", service.Systemd().path],
        env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug", "XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stderr
    assert f"Environment: STILLTRUE_CONFIG=/{AWKWARD}\n" in checked.stdout
    # Its dump quotes each argument for a shell.
    dumped = checked.stdout.partition("Command Line: ")[2].splitlines()[0]
    words = subprocess.check_output(f"printf '%s\\n' {dumped}", shell=True, text=True).splitlines()
    assert words[:2] == [str(program), f"--store={tmp_path / AWKWARD}"]


def test_launchd_install_and_uninstall(on, calls, tmp_path):
    on("darwin")
    run("service", "install", "--store", tmp_path / f"<&> {AWKWARD}")
    path = tmp_path / "Library" / "LaunchAgents" / "local.stilltrue.plist"
    command = plistlib.loads(path.read_bytes())["ProgramArguments"]
    assert f"--store={tmp_path}/<&> {AWKWARD}" in command
    assert command[-3:] == ["serve", "--port", "8765"]
    run("service", "uninstall")
    assert [call.split()[0] for call in calls()] == ["bootout", "bootstrap", "bootout"]
    assert not path.exists()


def test_launchd_is_asked_again_while_the_old_agent_stops(on, calls, monkeypatch):
    on("darwin")
    monkeypatch.setenv("FAULT", "Bootstrap failed: 5")
    monkeypatch.setattr(service, "time", SimpleNamespace(sleep=lambda _: os.environ.pop("FAULT")))
    run("service", "install")
    assert [call.split()[0] for call in calls()] == ["bootout", "bootstrap", "bootstrap"]
    monkeypatch.setenv("FAULT", "Bootstrap failed: 5")
    monkeypatch.setattr(service, "time", SimpleNamespace(sleep=lambda _: None))
    assert "Bootstrap failed" in run("service", "install", exit_code=1)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_service_shares_the_shells_cache(on, platform, monkeypatch, tmp_path):
    on(platform)
    monkeypatch.setenv("STILLTRUE_CACHE", "~/graphs")
    assert str(tmp_path / "graphs") in run("service", "print")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_no_secret_is_written(on, platform, monkeypatch):
    on(platform)
    for name in ("STILLTRUE_TOKEN", "STILLTRUE_LLM_KEY", "OPENAI_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    assert "hunter2" not in run("service", "print")
    for url in ("postgresql://me:hunter2@db.invalid/m", "postgresql://db.invalid?password=hunter2"):
        refusal = run("service", "install", "--store", url, exit_code=1)
        assert ".pgpass" in refusal and "hunter2" not in refusal


def test_failures_name_their_cause(on, tmp_path, monkeypatch):
    on("linux")
    assert "control" in run("service", "print", "--user", "a\nExecStartPre=x", exit_code=1)
    monkeypatch.setenv("FAULT", "Failed to connect to bus")
    assert "connect to bus" in run("service", "install", exit_code=1)
    (tmp_path / "bin" / "systemctl").unlink()
    assert "systemctl" in run("service", "install", exit_code=1)
    on("win32")
    assert "systemd or launchd" in run("service", "install", exit_code=1)
