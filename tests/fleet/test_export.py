"""What `export` writes, and what is left when it is cut off."""

import json
import shutil
from itertools import count

import boto3
import duckdb
import pytest

from collectors.common.reading import SourceError
from metrics_agent.errors import MetricsError
from metrics_agent.fleet.download import fetch, read_manifest
from metrics_agent.fleet.manifest import TABLES, VIEWS
from metrics_agent.fleet.store import FolderStore
from tests.support.aws_server import KEYS, SECRET_KEY, post
from tests.support.project import closed, issue
from tests.support.stand_in import StandIn


@pytest.fixture
def site(machine):
    site = machine("one")
    site.track(closed("t-1"), issue("t-2", blocked_by=["t-1"]))
    site.session("old", None, hours=24 * 20)
    site.session("new", None, None)
    return site


@pytest.fixture
def s3(moto_port, monkeypatch):
    for name, value in (
        KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto_port}", "AWS_REGION": "us-east-1"}
    ).items():
        monkeypatch.setenv(name, value)
    post(moto_port, "/moto-api/reset")
    client = boto3.Session().client("s3", region_name="us-east-1")
    client.create_bucket(Bucket="metrics")
    return client


def dollars(bucket):
    return dict(
        duckdb.sql(f"SELECT month, sum(cost_usd) FROM '{bucket}/model_calls/**/*.parquet' GROUP BY month").fetchall()
    )


def test_every_table_is_exported_or_is_bookkeeping(site):
    left_out = {name for (name,) in site.rows("SHOW TABLES")} - {*TABLES, *VIEWS}
    bookkeeping = {"schema_migrations", "file_cursors", "model_prices", "changed_sessions", "derivations"}
    hashed_here = {"edits", "git_changes", "local_sessions", "local_commits"}
    bookkeeping |= {"report_rows"}  # exported as `reports`
    private = {"session_titles"}
    assert left_out == bookkeeping | hashed_here | private | {"machine", "exports", "fleet_machines", "fleet_folders"}


def test_only_months_that_changed_are_written_and_another_engine_needs_no_manifest(site, bucket):
    first = site.cli("export", "--to", bucket, "--json").json
    assert (dollars(bucket), first["rows"]["dependencies"], first["files_written"]) == (
        {"2025-12": 1, "2026-01": 2},
        1,
        first["files"],
    )
    assert site.cli("export", "--to", bucket, "--no-collect", "--json").json["files_written"] == 0
    december, january = sorted(bucket.glob("model_calls/*/*/*.parquet"))
    inodes = december.stat().st_ino, january.stat().st_ino
    site.session("newer", None)
    site.track(closed("t-1"))
    next(bucket.glob("issues/*/*/*.parquet")).unlink()
    site.export(bucket)
    assert (december.stat().st_ino == inodes[0], january.stat().st_ino == inodes[1]) == (True, False)
    assert (dollars(bucket), list(bucket.glob("dependencies/*/*/*"))) == ({"2025-12": 1, "2026-01": 3}, [])
    december.write_bytes(b"PAR1")
    assert (site.export(bucket, collect=False).files_written, dollars(bucket)["2025-12"]) == (1, 1)


def test_an_export_cut_off_at_any_step_leaves_a_whole_one(site, bucket, tmp_path, monkeypatch):
    machine = site.export(bucket).machine
    shutil.copytree(bucket, tmp_path / "before")
    site.session("newer", None, None, None, None)
    site.agent().collect("claude_code")
    seen = []
    # The first upload, the manifest, the first move and the last.
    changed = site.export(bucket, collect=False).files_written
    for last_step in (0, changed, changed + 1, 2 * changed):
        shutil.rmtree(bucket)
        shutil.copytree(tmp_path / "before", bucket)
        with monkeypatch.context() as patch, pytest.raises(MetricsError, match="gone"):
            break_after(patch, last_step)
            site.export(bucket, collect=False)
        store = FolderStore(bucket)
        copy = fetch(store, read_manifest(store, machine), tmp_path / f"copy{last_step}", lambda file: True)
        seen.append((sum(file.rows for file in copy.files("model_calls")), sum(dollars(bucket).values())))
        site.export(bucket, collect=False)
        assert (sum(dollars(bucket).values()), list(bucket.glob("_pending/*/*"))) == (7, [])
    assert seen == [(3, 3), (3, 3), (7, 3), (7, 7)]


def break_after(patch, last_step):
    steps = count()

    def failing(real):
        def step(*arguments):
            if next(steps) >= last_step:
                raise SourceError("The disk is gone.")
            real(*arguments)

        return step

    for name in ("put", "move", "delete"):
        patch.setattr(FolderStore, name, failing(getattr(FolderStore, name)))


def test_neither_a_new_warehouse_nor_a_copy_overwrites_an_export(site, bucket, tmp_path):
    first = site.export(bucket).machine
    shutil.copy(site.warehouse, tmp_path / "copy")
    site.export(bucket)
    shutil.copy(tmp_path / "copy", site.warehouse)
    copy = site.export(bucket)
    site.warehouse.unlink()
    assert len({first, copy.machine, site.export(bucket).machine}) == len(list(bucket.glob("_machines/*"))) == 3
    assert copy.warnings[0].startswith(f"A copy of this warehouse has exported as {first}")


def test_each_job_exports_and_a_failure_is_told(site, bucket):
    site.configure(export={"to": str(bucket)})
    assert [(each.target, each.state) for each in site.run().deliveries if each.target == "export"] == [
        ("export", "sent")
    ]
    assert json.loads(next(bucket.glob("_machines/*")).read_text())["repositories"][0]["name"] == "shop"
    assert f"Each job exports to {bucket}. The last was on 2026-01-07 12:00." in site.cli("doctor", "--no-collect").out
    site.configure(export={"to": "metrics-agent.yaml"})
    reply = site.cli("run", "collect")
    assert (reply.code, "Not a directory. Check the path" in reply.err) == (3, True)


@pytest.mark.parametrize(("to", "told"), [((), "set `export.to`"), (("--to", "gs://x"), "Give a folder, or s3://")])
def test_a_wrong_place(site, to, told):
    reply = site.cli("export", *to)
    assert (reply.code, told in reply.err) == (2, True)


def test_through_s3(site, machine, s3):
    site.export("s3://metrics/a b/")
    site.session("newer", None)
    done = site.export("s3://metrics/a b")
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket="metrics")["Contents"]]
    assert (len(keys), f"a b/model_calls/machine={done.machine}/month=2026-01/data.parquet" in keys) == (
        done.files + 1,
        True,
    )
    other = machine("two", sources={"fleet": {"paths": ["s3://metrics/a b"]}})
    assert other.totals("cost_usd") == (4,)
    with pytest.raises(MetricsError, match="there is no such bucket"):
        site.export("s3://absent", collect=False)


def test_s3s_refusals_name_the_fix_and_no_secret(site, s3, monkeypatch):
    site.collect()
    with StandIn() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        for code, told in (("AccessDenied", "Allow s3:GetObject"), ("ExpiredToken", "does not accept the credentials")):
            server.outage = (403, f"<Error><Code>{code}</Code><Message>{SECRET_KEY}</Message></Error>")
            with pytest.raises(MetricsError, match=told) as raised:
                site.export("s3://metrics", collect=False)
            assert SECRET_KEY not in str(raised.value)
        for name in KEYS:
            monkeypatch.delenv(name)
        with pytest.raises(MetricsError, match="No AWS credentials were found"):
            site.export("s3://metrics", collect=False)
