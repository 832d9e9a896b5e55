"""The knowledge base: its size, growth and use, and the facts that need a curator."""

from collections import Counter
from datetime import datetime
from statistics import fmean

from metrics_agent.collection.log import CollectionLog
from metrics_agent.config.loading import Config
from metrics_agent.metrics.arithmetic import rounded
from metrics_agent.metrics.queries import sql
from metrics_agent.periods import Window
from metrics_agent.warehouse.session import Row, Session
from reports.model import FactRef, Knowledge

MAX_NAMED_FACTS = 200


def knowledge(session: Session, config: Config, week: Window, instant: datetime, *, week_is_known: bool) -> Knowledge:
    log = CollectionLog(session, config.repo.key, "knowledge")
    first, last = log.first_success(), log.last_success()
    if first is None or last is None:
        return Knowledge()
    # Facts carry their dates, so a later collection also tells which of them existed at the instant.
    earlier, later = log.around(instant)
    facts = session.rows(
        sql("facts"),
        repo=config.repo.key,
        collected_at=(later or earlier or last).collected_at,
        first_collected_at=first.collected_at,
        start=week.start,
        end=week.end,
        instant=instant,
        zone=config.zone.key,
    )
    added = [fact for fact in facts if fact["added_at"] and week.start <= fact["added_at"] < week.end]
    outdated = [fact for fact in facts if fact["outdated_reports"]]
    confidences = [fact["confidence_pct"] for fact in facts if fact["confidence_pct"] is not None]
    # Few swarms ever raise usageCount. Where none is raised, every fact would look unused.
    tracks_usage = any(fact["usage_count"] for fact in facts)
    unused = [
        fact for fact in facts if not fact["usage_count"] and not (fact["added_at"] and fact["added_at"] >= week.start)
    ]
    has_two_snapshots = first.collected_at < min(last.collected_at, week.end)
    return Knowledge(
        total_facts=len(facts),
        facts_by_type=_by_type(facts),
        facts_added_this_week=len(added) if week_is_known else None,
        facts_added_by_type=_by_type(added) if week_is_known else None,
        facts_used_this_week=sum(fact["uses"] for fact in facts)
        if tracks_usage and has_two_snapshots and week_is_known
        else None,
        average_confidence=rounded(fmean(confidences)) if confidences else None,
        outdated_reports=sum(fact["outdated_reports"] for fact in facts),
        outdated_fact_count=len(outdated),
        outdated_facts=_named(outdated),
        unused_fact_count=len(unused) if tracks_usage else None,
        unused_facts=_named(unused) if tracks_usage else [],
    )


def _by_type(facts: list[Row]) -> dict[str, int]:
    return dict(Counter(sorted(fact["type"] for fact in facts)).most_common())


def _named(facts: list[Row]) -> list[FactRef]:
    return [FactRef(**{name: fact[name] for name in FactRef.__struct_fields__}) for fact in facts[:MAX_NAMED_FACTS]]
