"""Runs the manual's ClickHouse views on the real engine, which has a Python of its own."""

import json
import os
import subprocess

from tests.support.needs import ROOT, need

_PROGRAM = """
import json, sys
from chdb import session
script, queries = json.load(sys.stdin)
engine = session.Session()
engine.query("SET output_format_json_quote_64bit_integers = 0")
engine.query(script)
print(json.dumps([json.loads(engine.query(query, "JSON").bytes())["data"] for query in queries]))
"""


def need_clickhouse():
    need(os.environ.get("CHDB_PYTHON"), "needs CHDB_PYTHON, a Python that has chdb; see .ci/run")


def recipe(name, bucket, zone="UTC"):
    text = (ROOT / f"docs/recipes/{name}.clickhouse.sql").read_text()
    return text.replace("EXPORT", str(bucket)).replace("ZONE", zone)


def ask(script, *queries):
    """Returns each query's rows. The server's own zone is one that no test uses."""
    done = subprocess.run(
        [os.environ["CHDB_PYTHON"], "-c", _PROGRAM],
        input=json.dumps([script, queries]),
        capture_output=True,
        text=True,
        env=os.environ | {"TZ": "Pacific/Auckland", "LD_PRELOAD": ""},
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
