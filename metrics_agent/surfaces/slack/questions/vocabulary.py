"""The words that the bot knows. Patterns match whole words, in lower case and without apostrophes."""

_MONEY = "(?:costs?|spend|spending|bills?|money|expenses|tokens|usage|burn)"
_PEOPLE = "(?:me|us|you|(?:a )?humans?|a person|people|someone|somebody)"

# What a question can mention. The first that matches takes its words, so the more specific come first.
TOPICS = {
    "help": "what can (?:you|i) (?:do|ask|answer)|what do you (?:do|know)|how do (?:i use (?:you|this)|you work)|commands",
    "backtest": r"backtests?|(?:accurate|accuracy|reliable|trust|good|wrong|off|right"
    r"|well)(?: \w+){0,4} (?:forecasts?|projections?|predictions?)"
    r"|(?:forecasts?|projections?|predictions?)(?: \w+){0,2} (?:accurate|accuracy|reliable|wrong|right(?! now)"
    r"|any good|hold up)|past forecasts",
    "limits": "(?:rate|plan|usage|subscription|weekly|session|hour|hourly)[ -](?:limits?|caps?|windows?|allowance)|rate[ -]limited"
    "|quotas?|throttled|throttling|(?:max|pro) plan|subscriptions?|allowance|plans?",
    "forecast": "forecasts?|forecasted|projected|projections?|predict|predicted|predictions?|on (?:track|pace"
    "|course)|run rate|burn rate"
    "|end of (?:the )?(?:month|§)|month[ -]end|eom|at this (?:rate|pace)|heading|headed|end up|expected|expect",
    "budget": "budgets?|(?:spend|spending|cost|monthly|daily) (?:limits?|caps?)|overspending|overspent|headroom"
    f"|{_MONEY}(?: \\w+){{0,3}} (?:left|remaining)|left to spend",
    "limit": "limits?|caps?",
    "runtime": "runtime|middleware",
    "skills": "skills?(?: injections?)?",
    "savings": "savings?|save|saved|cheaper|economi[sz]e|optimi[sz]e|optimi[sz]ations?|overpaying|wast(?:e|ing)|wasteful"
    f"|(?:cut|cutting|reduce|reducing|lower|lowering|trim|shrink|bring down)(?: \\w+){{0,3}} {_MONEY}|(?:spend|pay) less|cut back"
    f"|(?:bring|get|keep) (?:the |our )?{_MONEY} down",
    "change": "change|switch|switched|switching|tweak|migration|(?<=we )(?:changed|moved|upgraded|enabled"
    "|turned (?:on|off))|before and after|rollout",
    "worked": "pay off|paid off|(?:make|made) (?:a|any) difference|effect|impact|helped|worked|improved?",
    "smells": "smells?|smelly|anti-?patterns?|loops?|looping|looped|thrashing|runaways?|r[ua]n(?:ning)? away"
    "|retry storms?|in circles|spinning"
    "|misbehav(?:ing|ed?)|off the rails|(?:bad|wasteful) (?:habits|patterns|behaviou?r)",
    "efficiency": "efficiency|efficient|efficiently|inefficient|scores?|scored|scoring",
    "alerts": "alerts?|alerting|alarms?|warnings?|firing|fired|silenced|silences|muted|anomal(?:y|ies)|incidents?|red flags",
    "waiting": f"(?:waiting|waits?|blocked|stuck) (?:on|for) (?:{_PEOPLE}|(?:my |our |an? )?(?:input|answers?"
    f"|approval|decisions?))(?: input)?"
    f"|(?:needs?|needing|requires?) (?:{_PEOPLE}|(?:my |our |your )?(?:attention|input|decision|approval))(?: attention| input)?"
    "|(?:am i|anyone) needed|need to (?:do|look at|answer)|waiting",
    "bottleneck": r"bottlenecks?|(?:holding|holds|slowing)(?: \w+){0,2} (?:up|down|back)|overloaded|workload|load"
    r"|degraded|got(?:ten)? worse",
    "blocked": "blocked|blockers?|blocks|blocking|held up",
    "stalled": "stalled|stalling|stale|idle|not moving|(?:hasnt|havent) moved|gone quiet",
    "stuck": "stuck",
    "ready": "ready|queue|queued|backlog|up next",
    "in_flight": "in[ _-]flight|unfinished|(?:not|hasnt|havent) (?:yet )?(?:shipped|landed|merged)",
    "in_progress": "in[ -]progress|underway|wip|being worked on",
    "abandoned": "abandoned|abandon|wasted|thrown away|thr[eo]w away|(?:never|didnt|did not) (?:ship|shipped|land|landed|merged?)"
    "|discarded|scrapped|dropped|went nowhere",
    "unattributed": r"unattributed|unaccounted|untracked|(?:not|isnt|cant|cannot|wasnt)(?: be)? (?:tied|linked"
    r"|attributed)(?: to (?:a|any) task)?",
    "shipped": "shipped|ship|shipping|landed|land|merged|merge|delivered|deliver|completed|complete|finished|finish|done|closed"
    "|accomplish(?:ed)?|achieved?|released|went out|throughput|velocity",
    "ledger": "ledger|outcomes?|roi|surviv(?:es?|ed|al|ing)|lasted|churn|(?:get|got|getting) for",
    "monthly": "monthly|finance|accounting|statement",
    "weekly": "weekly",
    "daily": "daily",
    "full": "full|detailed|whole|complete",
    "report": "reports?|digest|summary|summari[sz]e|recap|overview|rundown|roundup|metrics|standup|happened|catch (?:me|us) up"
    "|update|news|whats new|did i miss|highlights|briefing|brief me|tldr|stats|statistics|wrap[ -]?up",
    "health": "health|healthy|unhealthy|status|ok|okay|alright|all right|all good|fine|on fire|broken|going on|smoothly|green"
    "|how (?:are|is|s) (?:things|everything|it going|we doing|the swarm|the fleet)|hows (?:everything|it going|the swarm|the fleet)",
    "wrong": "wrong|should (?:i |we )?know|problems?|trouble|badly|bad|worry|worried|weird",
    "tokens": "tokens?|usage|cache|cached|caching|(?:model|api|llm) calls",
    "money": r"spend|spent|spending|spends|spenders?|costs?|costing|costly|costliest|expensive|pricey|priciest"
    r"|price|cheapest|bills?|billed"
    r"|money|dollars?|usd|\$+|paid|pay|paying|burn|burned|burnt|burning|expenses?|expenditure|damage|charges?|charged|spiked?|tab",
    "how_much": "how much",
    "why": "why|explain|drove|driving|caused?|behind|how come",
    "compare": "compared?|comparison|versus|vs|against|than|trend|trends|trending|over time",
    "future": "will|going to|gonna|likely",
    "run_out": "run(?:ning)? out|resets?",
    "best": "best|worst",
    "active": "working on|worked on|active|running|busy|busiest|doing|up to",
    "calls": "calls",
    "work": "tasks?|epics?|tickets?|issues?|beads|commits?|prs?|pull requests?|features?",
}
# Other words for the keys of `spend`.
KEYS = {
    "model": "models?|llms?",
    "project": "projects?|repos?|repository|repositories|codebases?",
    "person": "persons?|people|who|whos|whose|users?|developers?|devs?|engineers?|teammates?|(?:team )?members?|authors?|everyone",
    "agent": "agents?|bots?|workers?",
    "branch": "branch|branches",
    "session": "sessions?|conversations?|runs",
    "day": "days?",
    "month": "months?",
}
# Verbs that ask for a change, where they open a clause.
WRITES = (
    "set|silence|unsilence|mute|unmute|snooze|close|reopen|delete|remove|create|add|raise|increase|decrease|bump"
    "|double|assign|reassign"
    "|kill|stop|pause|(?<!do i )(?<!can i )(?<!how to )resume|restart|start|cancel|(?:send"
    "|post)(?= .* to (?!me))|email|export|schedule|ack|acknowledge|dismiss|clear|resolve|unblock|mark"
    "|change|switch|move|fix|reset|lift|disable|enable|turn|deploy|merge|ship|approve|write|file|make|remind"
    "|notify|ping|cap|limit|block"
    r"|abandon|finish|rename|edit|forward|alert me|warn|run(?! rate| out| down)|update(?! me| us| on| please|$)"
    r"|(?:lower|reduce|cut)(?: \w+){0,2} (?:budget|limit|cap|threshold)"
)
# What may stand before such a verb.
OPENERS = (
    "hey|hi|hello|please|pls|can|could|would|will|you|u|just|go|ahead|lets|kindly|now|ok|i|we|want|need"
    "|to|like|id|how (?:do|can) (?:i|we)"
)
# Words that narrow a question in a way that no view can.
NARROWING = "not|no|except|excluding|exclude|without|besides|isnt|arent|wasnt|werent|didnt|never|before|after|until|tomorrow|next|mine"
# The bot does not know which person the asker is.
OWN = (
    "(?<=did )i(?= (?:spend|use|ship|cost))|i(?= (?:spent|spending|used|shipped))"
    "|my(?= (?:own|spend|spending|costs?|sessions?|tasks?|usage|last))"
)
# Words that say nothing about which view is meant.
_PLAIN = """
    send post resume mix window windows invoice
    a able about above account accounts across actual actually add adding adds advice advise afternoon again ago
    ahead ai all allowed along already also altogether always am amount amounts an analysis and another any anybody
    anyone anyones anything anyway anywhere apart appreciate approaching are area around as asap ask at ate atm
    attention available average avg away back ballpark based basically be because been behaving being below between
    beyond big bigger biggest bit blow blowing blown boss both bother bottom break breakdown breaking brief bring
    btw buddy burst but buy by called came can care case catch caught cc chance cheap check checked checking cheers
    close closer clue code coding come comes comfortable coming concern concerned concerning concerns consume
    consumed consuming consumption context contributed could count cover crazy created curious current currently cut
    daily data deal dear definitely detail details detected did difference different difficult dig direction display
    do does doesnt doing dont down driven driver drivers drop due during each easy eat eating effort efforts either
    else enabled end enough entire entry especially estimate even evening event events ever every everybody
    everything exactly example exceed exceeded exceeding exec extra eye fact fair far faring fast feel fetch few
    figure figures final finally find first fit flagged fleet fly folk folks for forgot found friend from front
    further fyi gap gave general get gets getting gimme give given glance go goal goes going gone good got grab
    grand great group grouped guess guy guys had hand handle handy hanging happen happening happy hard has have
    having he head headline heaviest heavy hello help helpful here hey hi high higher highest highlight history hit
    hits hitting hmm hog hogging holding honest hours how howd hows huge hurt hurting i id idea ideas if ill im
    important in including increase increased info information injected input insane inside insight insights instead
    interested interesting into invoked involved is it item items its itself ive jump jumped just keep key kind
    kindly know landscape large largest last late lately latest lay lead leaderboard leadership leading lean least
    left lemme less let lets level like line list listed little live loaded loads log long longest look looked
    looking looks lot lots love low lowdown lower lowest made main major make making manager many massive mate
    matter may maybe me mean meeting mess middle might mind moment more morning most moving much must my myself near
    nearing need needs new newest nice normal notable noteworthy nothing now number numbers obvious of off offender
    offenders often oh on once one ones only open opportunities or org other our ours out output outstanding over
    overall pace part particular paste pattern patterns pct peak peek pending per percent percentage percentile
    perform performance performing period pick picked picture place please plenty pls plus plz point poor poorly
    popular possible possibly prefer present pretty print probably produce produced productive progress provide pull
    pulse put question quick quickly quite rack racked ran rank ranked ranking ranks rate rates ratio re reach
    reached read readout real really reason recent recently recommend recommendations regarding remain remaining
    remains remind responsible rest result results right rise rising risk rn room rough roughly round run s safe
    same say scale sec see seeing seem seems seen sense serious shall shape share she shift shoot short shot should
    show showing shown side sign signs simple since sit sitrep sitting situation size skim slice sliced small
    smallest snapshot so some someone something soon sorry sort sorted specific specifically split spot spotted
    spread stand standing standings start started state stay steep still story straight strange stuff such suddenly
    suggest suggestions sum super supposed sure swarm system systems table take talk tally team tell tend terms
    thank thanks that thats the their them then there theres these they thing things think thinking this those
    though through thx tia till time timeline times tips to together told too took top total totals touch toward
    towards track tracked tracking trigger triggered truly try turn ty type typical u um under understand unit
    unusual up upcoming ur urgent us use used useful uses using usual value various verdict versus very via view
    visibility volume walk wanna want wanted was watch way ways we well went were weve what whatd whatever whats
    when whens where wheres whether which while whole wise with within wonder wondering work works worse worth would
    wouldnt wow yeah yep yes yet yo you your §
"""
PLAIN = frozenset(_PLAIN.split())
