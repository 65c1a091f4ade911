"""A real PostgreSQL server of the tests' own, with the roles that a Supabase project has."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.waiting import wait_for

ROLES = """
    create role anon nologin;
    create role authenticated nologin;
    create role service_role nologin bypassrls;
"""
#: Older projects give every new table to all three roles, which our SQL has to undo.
DEFAULT_GRANTS = """
    alter default privileges grant all on tables to anon, authenticated, service_role;
    alter default privileges grant all on sequences to anon, authenticated, service_role;
"""


def _programs():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    for initdb in [*([Path(on_path).resolve()] if on_path else []), *debian]:
        if initdb.with_name("postgres").exists():
            return initdb.parent
    pytest.skip("no PostgreSQL server is installed (apt install postgresql)")


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()

    def connect(self, database="postgres"):
        return psycopg.connect(
            host=str(self.folder), user="owner", dbname=database, autocommit=True
        )

    def new_database(self, *, default_grants=True):
        """Gives a function that connects to it."""
        name = f"project_{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"create database {name}")
        if default_grants:
            with self.connect(name) as connection:
                connection.execute(DEFAULT_GRANTS)
        return lambda: self.connect(name)


@contextmanager
def running_postgres():
    programs = _programs()
    # Not under pytest's folder, which is closed to other users and too deep for a socket.
    with tempfile.TemporaryDirectory(prefix="skillmem-pg-", dir="/tmp") as name:
        folder = Path(name)
        options = {"cwd": folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        initdb = [programs / "initdb", "-N", "-A", "trust", "-U", "owner", "-E", "UTF8", "data"]
        subprocess.run(initdb, check=True, **options)
        command = [programs / "postgres", "-F", "-D", "data", "-k", folder, "-h", ""]
        server = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
        postgres = Postgres(folder)

        def connected():
            assert server.poll() is None, "PostgreSQL did not start"
            with suppress(psycopg.OperationalError):
                return postgres.connect()

        try:
            with wait_for(connected, timeout=120) as connection:
                connection.execute(ROLES)
            yield postgres
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(60)
