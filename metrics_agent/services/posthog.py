from metrics_agent.config.loading import Config
from metrics_agent.periods import Period
from metrics_agent.warehouse.session import Session
from reports.model import SourceStatus
from reports.services.posthog import ProductUsage


def product_usage(session: Session, config: Config, period: Period, status: SourceStatus) -> ProductUsage:
    return ProductUsage()
