"""A real PostgreSQL server in a temporary folder, for `pytest --postgres`."""

import os
import shutil
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from serving import free_port


class Server:
    def __init__(self, folder):
        if not (pg_ctl := shutil.which("pg_ctl")):
            raise pytest.UsageError("--postgres needs PostgreSQL, with pgvector, on PATH.")
        self._folder, self._pg_ctl = folder, Path(pg_ctl).resolve()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._port = free_port()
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

    @contextmanager
    def pooler(self, url, mode):
        """The address of that database through a PgBouncer."""
        import psycopg

        if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
            (pytest.fail if os.environ.get("STILLTRUE_CI") else pytest.skip)("No pgbouncer.")
        port, settings = free_port(), Path(self._folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port} user=postgres\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\n"
        )
        pooled = url.replace(f":{self._port}/", f":{port}/")
        with subprocess.Popen([program, "--quiet", settings], user=self._user) as process:
            try:
                while process.poll() is None:
                    with suppress(psycopg.OperationalError), psycopg.connect(pooled):
                        break
                    time.sleep(0.05)
                yield pooled
            finally:
                process.kill()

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
