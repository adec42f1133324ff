"""A real PostgreSQL server in a temporary folder, for `pytest --postgres`."""

import os
import shutil
import socket
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest


class Server:
    def __init__(self, folder):
        if not (pg_ctl := shutil.which("pg_ctl")):
            raise pytest.UsageError("--postgres needs PostgreSQL, with pgvector, on PATH.")
        self._folder, self._pg_ctl = folder, Path(pg_ctl).resolve()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}"
        self.control("init", "-o", "--username=postgres --auth=trust --encoding=UTF8 --no-sync")

    def control(self, *arguments):
        command = [self._pg_ctl, "--pgdata", f"{self._folder}/data", "--silent", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True)

    def start(self):
        options = f"-p {self._port} -k {self._folder} -c listen_addresses=127.0.0.1"
        options += " -c fsync=off"  # that guards against a power cut, and not against a crash
        self.control("start", "--log", f"{self._folder}/log", "-o", options)

    def crash(self):
        self.control("stop", "--mode", "immediate")

    @contextmanager
    def database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run(f"CREATE DATABASE {name}")
        try:
            yield f"{self.url}/{name}"
        finally:
            self._run(f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def started():
    with TemporaryDirectory() as folder:
        server = Server(folder)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@pytest.fixture(scope="session")
def postgres():
    with started() as server:
        yield server
