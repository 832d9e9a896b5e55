"""The SQL files beside this module."""

from metrics_agent.warehouse.session import scripts_beside

sql = scripts_beside(__file__)
