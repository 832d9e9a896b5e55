"""Charges the runtime for the requests that its cuts cause: searches for hidden tools, and reads of cleared results."""

from collections.abc import Mapping, Sequence

from metrics_agent_runtime.conversation import Conversation
from metrics_agent_runtime.history import Gaps
from metrics_agent_runtime.ledger import Bill
from metrics_agent_runtime.search_tool import SEARCH_TOOL
from metrics_agent_runtime.shapes import Call
from metrics_agent_runtime.tool_calls import use_of


def charge_detours(
    conversation: Conversation,
    bill: Bill,
    calls: Sequence[Call],
    gaps: Gaps,
    hidden_tools: Mapping[str, int],
    *,
    is_shadow: bool,
) -> int:
    """Charge the bill for what its response shows was missing, and return the number of results needed again.

    A model that saw everything, as in shadow mode, makes no detour. It is charged one where it edits or searches a
    cleared file, or calls a hidden tool.
    """
    cuts, ledger = conversation.cuts, conversation.ledger
    uses = [(call, use_of(call.name, call.arguments)) for call in calls]
    made = [
        (call, use) for call, use in uses if not is_shadow and (call.name == SEARCH_TOOL or use.signature in gaps.calls)
    ]
    cuts.wanted_again |= {use.signature for _, use in uses} & gaps.calls
    cuts.detours |= {(call.id, use.signature) for call, use in made}
    if made and len(made) == len(calls):
        ledger.charge_detour(bill, 0, was_made=True)
    worked_on = [path for _, use in uses for path in (*use.edits, *(use.others if is_shadow else ()))]
    unread = {path: tokens for path, tokens in gaps.among(worked_on).items() if path not in cuts.charged_reads}
    if unread:
        cuts.charged_reads |= unread
        ledger.charge_detour(bill, sum(unread.values()), was_made=False)
    for name in {call.name for call in calls} & hidden_tools.keys():
        ledger.charge_detour(bill, hidden_tools[name], was_made=False)
    return len(unread) + sum(call.name != SEARCH_TOOL for call, _ in made)
