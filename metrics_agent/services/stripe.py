from metrics_agent.config.loading import Config
from metrics_agent.periods import Period
from metrics_agent.warehouse.session import Session
from reports.model import SourceStatus
from reports.services.stripe import Revenue


def revenue(session: Session, config: Config, period: Period, status: SourceStatus) -> Revenue:
    return Revenue()
