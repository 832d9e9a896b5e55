"""Finds all that a question mentions, and the words that nothing accounts for."""

import re
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from itertools import pairwise

from metrics_agent.surfaces.slack.questions import times
from metrics_agent.surfaces.slack.questions.times import NUMBER, Period
from metrics_agent.surfaces.slack.questions.vocabulary import (
    KEYS,
    NARROWING,
    NO_FIGURE,
    OPENERS,
    OWN,
    PLAIN,
    TOPICS,
    WRITES,
)

_SESSION_ID = r"(?=[a-f-]*\d)(?=[\d-]*[a-f])[0-9a-f]{6,}(?:-[0-9a-f]+)*|(?<=session )(?=\S*\d)[\w-]{2,}"
# Names of models and agents' programs look like ids, but are filters.
_PRODUCT = r"(?:claude|gpt|gemini|opus|sonnet|haiku|codex|llama|o\d)\b"
_TASK_ID = rf"(?!{_PRODUCT})(?:[\w/.-]+:)?[a-z][\w.]*(?:-\w+)*-(?:[a-z]*\d[\w.]*|[a-z]{{3,4}}(?:\.\d+)*)"
_AGENT_NAME = r"[a-z][\w-]*-agent|[\w-]+(?:/[\w-]+)+"
_JUDGES_A_CHANGE = r"\b(?:did|has) (?!we |i |you )(?:\S+ )+(?:help|helped|work|pay off)(?: at all)?(?: ,|$)"
_BEFORE_A_FILTER = frozenset(
    ["for", "on", "in", "by", "of", "from", "about", "with", "per", "at", "did", "does", "has", "is"]
)
# In "spend on planning" and "for this repo", even an everyday word picks out a part of the whole.
_A_PART = (
    r"¤ on (?:the |our )?(?!(?:the|our|an?|each|every\w*|all|average|ai|team|work|things|stuff|what|which|it)\b)([a-z]+)"
    r"|(?:for|on|in) (this|that|my|the main) ¤"
)
_ARTICLES = frozenset(["the", "a", "an", "our", "your", "that", "this"])


@dataclass
class Clues:
    today: date
    # Without agents' logs there is no ledger.
    has_logs: bool = True
    topics: set[str] = field(default_factory=set)
    # The keys of `spend` that it names in any way, and those that it asks to group by.
    nouns: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    # By kind: task, session, agent, profile or limit.
    names: dict[str, str] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)
    # Why no command will do, whatever else the question says.
    objection: str = ""

    def has(self, *topics: str) -> bool:
        return not self.topics.isdisjoint(topics)

    def says(self, pattern: str) -> bool:
        return _whole(pattern).search(" ".join(self.words)) is not None

    @property
    def period(self) -> Period | None:
        return self.periods[0] if self.periods else None


def clues_in(words: list[str], today: date, *, has_logs: bool) -> Clues:
    """Return the clues in a question's words, which are as typed, with a comma for each break between clauses."""
    typed = {word.lower(): word for word in words}
    clues = Clues(today, has_logs, words=[_corrected(word, is_first=at == 0) for at, word in enumerate(words)])
    text = " ".join(clues.words)
    if re.search(rf"(?:^|, |\b(?:and|then) )(?:(?:{OPENERS}) )*(?:{WRITES})(?!\S)(?! (?:status|check|usage)\b)", text):
        clues.objection = "I only read, and cannot change or send anything."
    if clues.says(NO_FIGURE):
        clues.objection = "I have no figure that answers that."
    try:
        text, clues.periods = times.take_periods(text, today)
    except (ValueError, OverflowError):
        clues.objection = "I could not read that date."
    # A first name may also be a known word, as Bill and Will are.
    person = re.search(r"\b(?:did|does|has|is) ([A-Z][a-z]+) (?:spen[dt]|use|ship|do)", " ".join(words))
    if person and person[1].lower() not in times.WORDS:
        clues.objection = f"I do not know how to apply “{person[1]}”."
    if clues.periods and (re.search(_JUDGES_A_CHANGE, text) or clues.says(r"cheaper (?:\S+ )*(?:since|after)")):
        clues.topics |= {"change", "worked"}
    text = _take_names(text, clues, typed)
    # A budget that something eats is only money.
    text = re.sub(
        r"\b(?:eats?|eating|ate|burn(?:s|ing|ed)|drain(?:s|ing))(?: up| through)? (?:the|our) budget", "cost", text
    )
    clues.keys = _grouping(text)
    for topic, pattern in TOPICS.items():
        text, count = _whole(pattern).subn("¤" if topic in ("money", "tokens", "budget", "work") else "·", text)
        clues.topics |= {topic} if count else set()
    places = {key: found.start() for key, pattern in KEYS.items() if (found := _whole(pattern).search(text))}
    clues.nouns = sorted(places, key=places.__getitem__)
    text = _whole("|".join(KEYS.values())).sub("¤", text)
    if not clues.objection and (left := _unexplained(text, clues, typed)):
        clues.objection = f"I do not know how to apply “{typed.get(left, left)[:40]}”."
    return clues


def is_keyword(word: str) -> bool:
    """Tell whether a word means something in a question, and so is unlikely to be a name."""
    return len(word) > 2 and _corrected(word.lower(), is_first=True) in _known()


@cache
def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")


@cache
def _known() -> tuple[str, ...]:
    """Return the words that a typo may stand for, the telling ones first."""
    patterns = " ".join([*TOPICS.values(), *KEYS.values()]).replace("\\w", "")
    spelled = [
        form
        for word in re.findall(r"[a-z]{3,}\??", patterns)
        for form in ([word[:-1], word[:-2]] if word.endswith("?") else [word])
    ]
    return tuple(dict.fromkeys([*times.WORDS, *spelled, *sorted(PLAIN)]))


def _is_plain(word: str) -> bool:
    """Tell whether the word, in any of its forms, says nothing about which view is meant."""
    stem = re.sub(r"(?:ing|e?d|e?s|er|est)$", "", word)
    forms = (stem, stem + "e", re.sub(r"(.)\1$", r"\1", stem)) if 2 < len(stem) < len(word) else ()
    return not PLAIN.isdisjoint((word, *forms))


def _corrected(word: str, *, is_first: bool) -> str:
    """Return the word in lower case, or the known word that it is one slip away from. A capitalised name is left."""
    lower = word.lower()
    is_name = (word.istitle() and not is_first and len(word) < 7) or (word.isupper() and len(word) < 4)
    if (
        is_name
        or lower.endswith("days")
        or not lower.isalpha()
        or len(lower) < 3
        or lower in _known()
        or _is_plain(lower)
    ):
        return lower
    if _whole("|".join([WRITES, NARROWING, *TOPICS.values(), "jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec"])).match(
        lower
    ):
        return lower
    return next((known for known in _known() if _is_slip(lower, known)), lower)


def _is_slip(typed: str, word: str) -> bool:
    """Tell whether two letters were swapped, or one was left out, added or mistyped. Short words allow less."""
    at = next(
        (at for at, pair in enumerate(zip(typed, word, strict=False)) if pair[0] != pair[1]), min(len(typed), len(word))
    )
    rest, wanted = typed[at:], word[at:]
    if len(rest) > 1 and rest[1] + rest[0] + rest[2:] == wanted:
        return True
    if at == 0 or (len(typed) < 4 and word not in ("what", "show", "much", "last", "this", "week")):
        return False
    is_doubled = rest[:1] == typed[at - 1] and rest[1:] == wanted
    return rest == wanted[1:] or is_doubled or (len(typed) > 5 and rest[1:] in (wanted, wanted[1:]))


def _take_names(text: str, clues: Clues, typed: dict[str, str]) -> str:
    """Move ids, names and a number of rows from the text to the clues."""

    def take(kind: str, pattern: str) -> None:
        nonlocal text
        for found in list(_whole(pattern).finditer(text)):
            name = found[found.lastindex or 0]
            is_words = all(part in _known() or part in PLAIN for part in name.split("-"))
            if kind != "limit" and is_words and not name.endswith("-agent"):
                continue
            if clues.names.setdefault(kind, typed.get(name, name)) != typed.get(name, name):
                clues.objection = f"I can look at one {kind} at a time."
            start, end = found.span(found.lastindex or 0)
            text = text[:start] + "·".ljust(end - start) + text[end:]

    take(
        "limit",
        rf"(?:top|last|latest|first) (?!a )({NUMBER})|(?!a |one )({NUMBER}) (?:most|costliest|priciest|biggest|largest|worst|latest)",
    )
    take("profile", r"profile ([\w-]+)")
    take("profile", r"([\w-]+) profile")
    take("session", _SESSION_ID)
    take("agent", _AGENT_NAME)
    take("task", _TASK_ID)
    take("agent", rf"(?<!by )(?<!per )agent (?!{_PRODUCT})([a-z][\w-]+)(?<!ing)(?<!ed)")
    take("agent", rf"the (?!{_PRODUCT})([a-z][\w-]+) agent")
    text = re.sub(r"\bprofile\b", "·", text) if "profile" in clues.names else text
    # What is still hyphenated, such as "per-model", is ordinary words.
    return " ".join(re.sub(r"(?<=[a-z])-(?=[a-z])", " ", text).split())


def _grouping(text: str) -> list[str]:
    """Return the keys in phrases such as "by model and day", "which project" and "who", in their order."""
    any_key = "|".join(KEYS.values())
    between = "(?:(?:the|our|of|each|every|most|expensive|costliest|biggest|·) )*"
    leads = (
        "by|per|each|every|which|what|across|between|among|top|expensive|costliest|priciest|biggest|cheapest|compare"
        "|rank|heaviest|largest|highest"
    )
    phrases = (
        rf"(?:{leads}) {between}(?:{any_key})(?: (?:(?:and|then|by|per|x|,) )*(?:{any_key}))*"
        rf"|(?:{any_key}) (?:breakdown|split|wise|mix|level|leaderboard|ranking)|(?:model|project|repo|branch) (?:costs?|spend)"
        "|month (?:over|on|to) month|who|whos|spenders?|daily|monthly"
    )
    others = {"day": "|daily", "month": "|monthly", "person": "|spenders?"}
    words = " ".join(_whole(phrases).findall(text)).split()
    keys = (key for word in words for key in KEYS if re.fullmatch(KEYS[key] + others.get(key, ""), word))
    return list(dict.fromkeys(keys))


def _unexplained(text: str, clues: Clues, typed: dict[str, str]) -> str:
    """Return the first word that may narrow the question, such as a name, since to pass over it would be to guess."""
    if clues.has("change") and clues.periods:
        # What the change was is for the asker to know.
        return ""
    # A plan's limits are the asker's own anyway.
    own = None if clues.has("limits", "limit") else _whole(OWN).search(" ".join(clues.words))
    if clues.has("limits", "limit", "budget", "forecast") and not clues.periods:
        # In "how long until it resets", these lead to no time.
        text = re.sub(r"\b(?:before|until)\b", "", text)
    if clues.has("skills"):
        # That view lists the unused ones too.
        text = re.sub(r"\b(?:never|not|unused)\b", "", text)
    if found := _whole(NARROWING).search(text) or own:
        return found[0]
    if clues.has("money") and (found := _whole(_A_PART).search(text)):
        return found[1] or found[2]
    words = [word for word in text.split() if word not in _ARTICLES]
    for before, word in pairwise(["", *words]):
        # A name may be an everyday word too, as Drew and Rose are.
        if (
            before in _BEFORE_A_FILTER
            and len(word) > 2
            and typed.get(word, "").istitle()
            and typed.get(before) == before
        ):
            return word
        if before in ("by", "per") and word not in ("·", "¤", "§", ",", "far", "end", "total", "way", "how", "much"):
            return word
        if (
            _is_plain(word)
            or word in ("·", "¤", ",")
            or (word == "week" and not clues.has("money", "how_much", "tokens"))
        ):
            continue
        if re.match(_PRODUCT, word):
            # These two views show every program and model by name.
            if clues.has("limits", "limit", "savings"):
                continue
            return word
        # An adverb only colours a question. Any other word may be what the question is about.
        if not word.endswith("ly") or before in _BEFORE_A_FILTER or typed.get(word, word) != word:
            return word
    return ""
