"""What `ledger` and `spend` say of every call, as a table for the export. Other engines then need none of their rules."""

from datetime import UTC, datetime

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.spend.breakdown import keys_of_calls
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)


def label_calls(data: Dataset) -> None:
    """Create the temporary table `call_labels`, for all calls until now."""
    db = Attribution(data, Window(datetime(1970, 1, 1, tzinfo=UTC), data.now)).db
    db.execute(sql("labelled_runs"))
    keys, joins = keys_of_calls(data, ("session", "project", "person"))
    db.execute(f"CREATE OR REPLACE TEMP TABLE call_labels AS SELECT labelled_runs.*, {keys} FROM labelled_runs {joins}")
