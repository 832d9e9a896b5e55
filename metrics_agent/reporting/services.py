"""The report's business and infrastructure sections. A service that is off adds nothing."""

from metrics_agent.config.loading import Config
from metrics_agent.metrics.figures import Figures
from metrics_agent.services import aws, posthog, stripe
from metrics_agent.warehouse.session import Session
from reports.model import Business
from reports.services.aws import Infrastructure


def business(session: Session, config: Config, figures: Figures) -> Business:
    section, sources = Business(), figures.sources
    if sources["posthog"].state != "off":
        section.product = product = posthog.product_usage(session, config, figures.period, sources["posthog"])
        section.active_users, section.error_rate = product.active_users, product.error_rate
    if sources["stripe"].state != "off":
        section.revenue = revenue = stripe.revenue(session, config, figures.period, sources["stripe"])
        section.active_subscriptions, section.mrr = revenue.active_subscriptions, revenue.mrr
        section.recent_cancellations = revenue.recent_cancellations
    return section


def infrastructure(session: Session, config: Config, figures: Figures) -> Infrastructure:
    status = figures.sources["aws"]
    return Infrastructure() if status.state == "off" else aws.infrastructure(session, config, figures.period, status)
