"""The passes that shorten the history. A cut is remembered and made again, so that it costs the cache only once."""

from metrics_agent_runtime import shapes, text
from metrics_agent_runtime.context import Context, Exchange
from metrics_agent_runtime.conversation import Conversation

_WHOLE_RESULTS = 6
_SHORT_RESULT_TOKENS = 300
# Cutting this far below the budget leaves room for enough cached requests to pay for the cut.
_REFILL = 3


def repeat_cuts(context: Context, conversation: Conversation) -> None:
    anchors = [exchange.anchor for exchange in context.exchanges]
    if conversation.kept_from and conversation.kept_from in anchors:
        _drop_before(context, anchors.index(conversation.kept_from))
    for exchange in context.exchanges:
        exchange.messages = [
            shapes.with_results(message, {key: _shortened(message.results[key]) for key in keys})
            if (keys := conversation.shortened.intersection(message.results)) and not message.attachments
            else message
            for message in exchange.messages
        ]


def cut(context: Context, conversation: Conversation, depth: int, *, is_warm: bool) -> bool:
    """Turns beyond the depth go while the cache is cold anyway. Returns whether the budget forced a cut."""
    if not is_warm:
        _keep_last(context, conversation, depth)
    budget = conversation.token_budget
    if context.message_tokens <= budget:
        return False
    results = [(key, result) for message in context.messages for key, result in message.results.items()]
    long = {key: text.tokens(result) for key, result in results[:-_WHOLE_RESULTS] if key not in conversation.shortened}
    long = {
        key: tokens
        for key, tokens in long.items()
        if tokens > 2 * _SHORT_RESULT_TOKENS and key not in conversation.answers
    }
    # What cannot be cut may fill the budget by itself, and nibbling at each request would never let the cache warm.
    if is_warm and sum(long.values()) + sum(each.tokens for each in context.exchanges[2:-2]) < budget / _REFILL:
        return True
    conversation.shortened |= set(long)
    repeat_cuts(context, Conversation(shortened=set(long)))
    kept = min(depth, len(context.exchanges))
    while kept > 1 and sum(each.tokens for each in context.exchanges[-kept:]) > (
        budget / _REFILL if is_warm and kept > 2 else budget
    ):
        kept -= 1
    _keep_last(context, conversation, kept)
    return True


def _keep_last(context: Context, conversation: Conversation, count: int) -> None:
    first = len(context.exchanges) - count
    if first > 0 and context.exchanges[first].anchor:
        conversation.kept_from = context.exchanges[first].anchor
        _drop_before(context, first)


def _drop_before(context: Context, first: int) -> None:
    """System messages stay, and so does the user's first, which often holds the task."""
    opening = next(exchange for exchange in context.exchanges if exchange.anchor)
    remains = [
        Exchange(
            each.anchor if each is opening else None,
            [
                message
                for message in each.messages
                if message.is_system or (each is opening and message is each.messages[0])
            ],
            each.note if each is opening else None,
        )
        for each in context.exchanges[:first]
    ]
    context.exchanges[:first] = [exchange for exchange in remains if exchange.messages]


def _shortened(result: str) -> str:
    head = text.cut(result, _SHORT_RESULT_TOKENS * 2 // 3)
    tail = text.cut(result[::-1], _SHORT_RESULT_TOKENS // 3)[::-1]
    return f"{head}\n[This old result was shortened. Call the tool again for all of it.]\n{tail}"
