"""A loopback stand-in for Supabase's REST API over a real database, after PostgREST's docs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qsl, urlsplit

import psycopg
from psycopg.sql import SQL, Identifier

from tests.tokens.fakes import fake

SCHEMA = files("skillmemd.tokens").joinpath("schema.sql").read_text()
SECRET_KEY = fake("supabase")
LEGACY_KEY = fake("jwt")
ANON_KEY = fake("jwt", 1)
_ROLES = {SECRET_KEY: "service_role", LEGACY_KEY: "service_role", ANON_KEY: "anon"}
_ERRORS = {"42501": (403, "42501"), "42P01": (404, "PGRST205"), "42703": (400, "PGRST204")}


class StandIn(ThreadingHTTPServer):
    def __init__(self, connect):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.connect = connect
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: Each as its request line, headers and body.
        self.requests = []
        self.max_rows = 1000
        #: A status to answer everything with, or "hang up".
        self.outage = None
        #: Runs before the next write, once.
        self.before_write = None

    def sql(self, query, *values):
        with self.connect() as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._serve(self._select)

    def do_POST(self):
        self._serve(self._upsert)

    def log_message(self, *_):
        pass

    def _serve(self, action):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(f"{self.requestline}\n{self.headers}\n{body}")
        address, key = urlsplit(self.path), self.headers.get("apikey", "")
        bearer = None if key.startswith("sb_") else f"Bearer {key}"
        if self.server.outage == "hang up":
            return None
        if self.server.outage:
            return self._answer(self.server.outage, "<html>Something is wrong</html>")
        if key not in _ROLES or self.headers.get("Authorization") != bearer:
            return self._answer(401, '{"message": "Invalid API key"}')
        if not address.path.startswith("/rest/v1/"):
            return self._answer(404, '{"error": "requested path is invalid"}')
        table = Identifier(address.path.removeprefix("/rest/v1/"))
        try:
            with self.server.connect() as connection:
                connection.execute(SQL("set role {}").format(Identifier(_ROLES[key])))
                return action(connection, table, dict(parse_qsl(address.query)), body)
        except psycopg.Error as error:
            status, code = _ERRORS.get(error.sqlstate, (400, error.sqlstate))
            details = {"code": code, "message": str(error), "details": body, "hint": None}
            return self._answer(status, json.dumps(details))

    def _select(self, connection, table, query, body):
        limit = min(int(query.pop("limit", self.server.max_rows)), self.server.max_rows)
        order = Identifier(query.pop("order").removesuffix(".asc"))
        ((column, condition),) = query.items()
        operator, _, operand = condition.partition(".")
        select = SQL(
            "select coalesce(json_agg(page), '[]')::text from "
            "(select * from {} where {} {} %s order by {} limit %s) page"
        ).format(table, Identifier(column), SQL({"gt": ">", "eq": "="}[operator]), order)
        self._answer(200, connection.execute(select, (operand, limit)).fetchone()[0])

    def _upsert(self, connection, table, query, body):
        action, self.server.before_write = self.server.before_write, None
        if action:
            action()
        (names,) = {tuple(row) for row in json.loads(body)}
        columns = SQL(", ").join(map(Identifier, names))
        insert = SQL(
            "insert into {0} ({1}) select {1} from json_populate_recordset(null::{0}, %s)"
        ).format(table, columns)
        if "resolution=merge-duplicates" in self.headers.get("Prefer", ""):
            updates = (SQL("{0} = excluded.{0}").format(Identifier(name)) for name in names)
            insert += SQL(" on conflict (token_id) do update set ") + SQL(", ").join(updates)
        connection.execute(insert, (body,))
        self._answer(201, "")

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


@contextmanager
def running_stand_in(connect):
    with StandIn(connect) as server:
        server.sql(SCHEMA)
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
