"""The `serve` command."""

import logging
import os

import click

from metrics_agent.agent import Agent
from metrics_agent.surfaces.cli.options import port_option, with_agent
from metrics_agent.surfaces.cli.output import DEBUG_VARIABLE, Exit, examples, printable

logger = logging.getLogger(__name__)


class SafeFormatter(logging.Formatter):
    """Keeps secrets and terminal controls out of the log."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@click.command(
    epilog=examples(
        {
            "Keep the schedule, with the console on http://127.0.0.1:8765": "serve",
            "Only the console and the Slack bot": "serve --no-scheduler --port 9000",
        }
    )
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Beyond loopback it needs METRICS_AGENT_TOKEN.",
)
@port_option
@click.option("--no-scheduler", is_flag=True, help="Run no scheduled job: only the pages and the Slack bot.")
@with_agent
def serve(agent: Agent, host: str, port: int, no_scheduler: bool) -> int:
    """Run schedules.yaml, answer in Slack, and serve the console and the API, until stopped.

    A first start posts nothing until its first slot. `metrics-agent run daily` posts a digest now.
    """
    return run_server(agent, host, port, with_scheduler=not no_scheduler, with_bot=True)


def run_server(agent: Agent, host: str, port: int, *, with_scheduler: bool, with_bot: bool) -> int:
    from metrics_agent.jobs.scheduler import build_scheduler
    from metrics_agent.jobs.targets import slack_client
    from metrics_agent.surfaces.slack.service import build_bot
    from metrics_agent.surfaces.web.app import create_app
    from metrics_agent.surfaces.web.console.preloading import preload
    from metrics_agent.surfaces.web.server import access_for, listen, serve_until_stopped
    from metrics_agent.surfaces.work_queue import WorkQueue

    _log_to_stderr()
    access = access_for(host, agent.config)
    with listen(host, port) as listener:
        queue = WorkQueue()
        app = create_app(agent, access, queue)
        preload(agent.config)
        scheduler = build_scheduler(agent) if with_scheduler else None
        bot = build_bot(agent, queue) if with_bot else None
        logger.info(
            "serving %s on http://%s:%d",
            agent.config.repo.name,
            f"[{host}]" if ":" in host else host,
            listener.getsockname()[1],
        )

        if scheduler and slack_client(agent.config) is None:
            logger.warning("reports are stored but not posted: set SLACK_WEBHOOK_URL or SLACK_BOT_TOKEN")

        def start() -> None:
            if scheduler:
                scheduler.start()
            if bot:
                bot.start()

        try:
            serve_until_stopped(app, listener, on_start=start)
        finally:
            if bot:
                bot.stop()
            if scheduler and scheduler.running:
                scheduler.shutdown()  # waits for a job that is running
    logger.info("stopped")
    return Exit.DONE


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("metrics_agent").setLevel(logging.DEBUG if os.environ.get(DEBUG_VARIABLE) else logging.INFO)
