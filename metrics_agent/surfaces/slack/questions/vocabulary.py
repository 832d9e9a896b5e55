"""The words that the bot knows. Patterns match whole words, in lower case and without apostrophes."""

_MONEY = "(?:costs?|spend|spending|bills?|money|expenses|tokens|usage|burn)"
_PEOPLE = "(?:me|us|you|(?:a )?humans?|a person|people|someone|somebody)"

# What a question can mention. The first that matches takes its words, so the more specific come first.
TOPICS = {
    "help": "what else can (?:you|i) (?:do|ask)|what can you (?:help|tell)(?: me)?(?: with| about)?$"
    r"|what (?:\w+ ){1,4}can i ask|what (?:\w+ ){0,3}questions|what are you (?:for|able to do)"
    "|how does this (?:bot )?work|who are you|what can (?:you|i) (?:do|ask|answer)|what do you (?:do|know)"
    "|how do (?:i use (?:you|this)|you work)|commands",
    "backtest": "backtests?"
    r"|(?:accurate|accuracy|reliable|trust|good|wrong|off|right|well|close|believe|rely)(?: \w+){0,4} (?:forecasts?"
    "|projections?|predictions?|estimates)"
    r"|(?:forecasts?|projections?|predictions?)(?: \w+){0,2} (?:accurate|accuracy|reliable|wrong"
    "|right(?! now)|any good|h[oe]ld up|errors?|track record|trustworthy|off)|(?:past|previous|earlier) forecasts",
    "limits": r"usage(?: \w+){0,3} (?:left|remaining)|use (?:claude|codex) again|maxed out|max(?:ing)? out|cut off"
    "|locked out|(?:my|our|claude|codex) plans?|plan usage"
    "|(?:rate|plan|usage|subscription|weekly|session|hour|hourly)[ -](?:limits?|caps?|windows?|allowance)"
    "|rate[ -]limited|quotas?|throttled|throttling|(?:max|pro) plan|subscriptions?|allowance",
    "forecast": "when (?:do|will|would) we (?:hit|reach|exceed|cross|blow)(?= (?:the|our) budget)"
    "|(?:at|on) (?:the|this|our)(?: current)? (?:rate|pace|trend)|estimated?"
    "|if (?:this|we) keeps?(?: this)? (?:up|going)|outlook|overshoot|overrun|extrapolate|trajectory|runway"
    "|forecasting|project (?:our|the|§)|(?<=will § )(?:land|end|finish|close)"
    "|(?<=will we )(?:land|end|finish|close)|(?:finish|close) § at|forecasts?|forecasted|projected|projections?"
    "|predict|predicted|predictions?|on (?:track|pace|course)|run rate|burn rate|end of (?:the )?(?:month|§)"
    "|month[ -]end(?! report| summary| statement| numbers| close)|eom|at this (?:rate|pace)|heading|headed|end up"
    "|expected|expect",
    "budget": "(?:can|may) we still spend|(?:allowed|able) to spend|overspend|overbudget|allocation|afford|budgets?"
    "|(?:spend|spending|cost|monthly|daily) (?:limits?|caps?)|overspending|overspent"
    rf"|{_MONEY}(?: \w+){{0,3}} (?:left|remaining)|left to spend",
    "limit": "limits?|caps?",
    "headroom": "headroom",
    "runtime": "runtime|middleware",
    "skills": "skills?(?: injections?)?",
    "savings": "for less|under control|do about (?:the|our) (?:bill|costs?|spend|spending)|frugal|thrifty"
    r"|unnecessar(?:y|ily)|overkill|(?:spend|pay) \d+ less|low hanging fruit|quick wins?"
    "|(?:paying|spending) too much|overpay|leaking|leaks?|cost (?:cutting|reductions?)"
    "|compact(?:ing|ion)?(?: earlier| sooner)?|cache (?:rebuilds?|expiry|ttl)"
    "|(?:costs?|bill|spend) (?:smaller|lower)|savings?|save|saved|cheaper|economi[sz]e|optimi[sz]e"
    "|optimi[sz]ations?|overpaying|(?<!of )wast(?:e|ing)(?! patterns?)|wasteful(?! habits| patterns| behavio)"
    "|fat to trim|(?:cut|cutting|reduce|reducing|lower|lowering|trim|shrink|slash|decrease|minimi[sz]e|curb"
    rf"|rein in|bring down)(?: \w+){{0,3}} {_MONEY}|(?:spend|pay) less|cut back"
    f"|(?:bring|get|keep) (?:the |our )?{_MONEY} down",
    "change": "change|switch|switched|switching|tweak|migration"
    "|(?<=we )(?:changed|moved|upgraded|enabled|turned (?:on|off))|before and after|rollout",
    "worked": "good (?:idea|call|move)|worth it|effective|move the needle|pay off|paid off"
    "|(?:make|made) (?:a|any) difference|effect|impact|helped|worked(?! on)|improved?",
    "smells": "anything (?:dumb|stupid|silly)|(?:huge|bloated|oversized) contexts?"
    "|(?:burning|wasting) tokens(?: for nothing)?|repeat(?:s|ing|ed)?(?: itself| themselves)?"
    "|re ?read(?:s|ing)?(?: the same)?(?: files?)?|retrying|retries|flailing|rogue|haywire|out of control"
    "|bloat(?:ed)?|(?:signs?|patterns?) of waste|waste patterns?|smells?|smelly|anti-?patterns?|loops?|looping"
    "|looped|thrashing|runaways?|r[ua]n(?:ning)? away|retry storms?|in circles|spinning|misbehav(?:ing|ed?)"
    "|off the rails|(?:bad|wasteful) (?:habits|patterns|behaviour|behavior)",
    "efficiency": "inefficiency|inefficiencies|grades?|efficiency|efficient|efficiently|inefficient|scores?|scored"
    "|scoring",
    "alerts": "(?:anything|been|was) (?:triggered|flagged)|paged?|tripped|snoozed|go(?:ne|ing) off|went off|alerts?"
    "|alerting|alarms?|warnings?|firing|fired|silenced|silences|muted|anomal(?:y|ies)|incidents?|red flags",
    "waiting": "need (?:anything|something) from (?:me|us)|human (?:decision|review|approval)s?"
    "|need to (?:deal with|handle|act on|decide|approve)|depend(?:s|ing)? on (?:me|us)"
    "|(?:my|human) (?:attention|input|help)|on my plate|(?:do i|i) owe"
    "|(?:should|must|do) i (?:need to |have to )?(?:look at|do|focus on|tackle|unblock)"
    "|(?:awaiting|pending|needs?) (?:a |my |our |human )?(?:reply|review|answer|approval|decision|input|sign off)"
    "|for me to (?:do|answer|decide|approve)|action items|need from (?:me|us)"
    "|(?:waiting|blocked) (?:on|for) (?:my|a) (?:review|reply)"
    f"|(?:waiting|waits?|blocked|stuck) (?:on|for) (?:{_PEOPLE}|(?:my |our |an? )?(?:input|answers?"
    "|approval|decisions?))(?: input)?"
    f"|(?:needs?|needing|requires?) (?:{_PEOPLE}|(?:my |our |your )?(?:attention|input|decision"
    "|approval))(?: attention| input)?|(?:am i|anyone) needed|need to (?:do|look at|answer)|waiting",
    "bottleneck": "logjams?|congestion|slowdowns?|nothing (?:is )?(?:getting done|moving|shipping)|so slow"
    "|(?:stopping|preventing|hindering) (?:progress|us|work)|backed up|piling up|choke ?points?|in (?:the|our) way"
    r"|hold ?ups?|bottlenecks?|(?:holding|holds|slowing)(?: \w+){0,2} (?:up|down|back)|overloaded|workload|load"
    "|degraded|got(?:ten)? worse",
    "blocked": "unblocking|unblocked|(?:cant|cannot) be (?:started|worked on)|dependenc(?:y|ies)"
    "|(?:cant|cannot) (?:move|proceed|start|progress)|impediments?|roadblocks?|on hold|blocked|blockers?|blocks"
    "|blocking|held up",
    "stalled": "stagnant|dormant|not progressing|no progress|(?:hasnt|havent) changed|untouched|stalled|stalling"
    "|stale|idle|not moving|(?:hasnt|havent) moved|gone quiet",
    "stuck": "jammed|wedged|frozen|hung|stuck",
    "ready": "whats next|ready|queue|queued|backlog|up next",
    "in_flight": "unmerged|unshipped|(?:yet|waiting) to (?:ship|land|merge)"
    "|(?:not|isnt|arent) (?:yet )?(?:finished|merged)|half done|in[ _-]flight|unfinished"
    "|(?:not|hasnt|havent) (?:yet )?(?:shipped|landed|merged)",
    "in_progress": "in[ -]progress|underway|wip|being worked on",
    "abandoned": "thrown? out|threw out|never finish(?:ed)?|g[ai]ve(?:n)? up(?: on)?|binned|ditched|shelved"
    "|throwaway|tossed|dead ends?|never (?:got |been )(?:merged|shipped)"
    "|(?:never|didnt) ma[dk]e it(?: (?:in)?to main)?|abandoned|abandon|wasted|thrown away|thr[eo]w away"
    "|(?:never|didnt|did not) (?:ship|shipped|land|landed|merged?)|discarded|scrapped|dropped|went nowhere",
    "unattributed": "(?:no|without an?) (?:task|ticket)(?: attached)?|unassigned (?=spend|cost)|unallocated"
    "|cant (?:we )?attribute"
    "|(?:not|isnt|cant|cannot|wasnt)(?: be)? (?:tied|linked|attributed|attached|traced|matched"
    "|mapped|assigned) to (?:a |any )?(?:task|ticket|work)s?|unattributed|unaccounted|untracked"
    "|(?:not|isnt|cant|cannot|wasnt)(?: be)? (?:tied|linked|attributed)(?: to (?:a|any) task)?",
    "shipped": "(?:made it|pushed|went|got|go) (?:in)?to (?:main|master)|(?:hit|reached) (?:main|master)"
    "|out the door|went live|wrap(?:ped)? up(?= §)|knock(?:ed)? out|merges|deliverables|accomplishments|shipped"
    "|ship|shipping|landed|land|merged|merge|delivered|deliver|completed|complete|finished|finish|done|closed"
    "|accomplish(?:ed)?|achieved?|released|went out|throughput|velocity",
    "ledger": "code (?:is |was )?(?:still (?:there|around|in)|kept|stuck around)|money worth|moneys worth"
    "|value for money|return on|bang for (?:the|our) buck|unit costs?|reverted|rework|ledger|outcomes?|roi"
    "|surviv(?:es?|ed|al|ing)|lasted|code churn|(?:get|got|getting) for",
    "monthly": "cfo|accountants?|month end|monthly|finance|accounting|statement",
    "weekly": "weekly",
    "daily": "daily",
    "full": "full|detailed|whole|complete",
    "report": "been happening|what(?: has|s)? changed|roll ?up|productive|productivity|scorecard|whats the latest$"
    "|(?:tell|show) my (?:boss|manager|lead)|tl , dr|big picture|how (?:did|have) we do(?:ne)?|up to speed"
    "|fill (?:me|us) in|went down(?= §)|in review|debrief|sitrep|lowdown|synopsis|gist|one pager|catch ?up"
    "|write ?up|reports?|digest|summary|summari[sz]e|recap|overview|rundown|roundup|metrics|standup|happened"
    "|catch (?:me|us) up|update|news|whats new|did i miss|highlights|briefing|brief me|tldr|stats|statistics"
    "|wrap[ -]?up",
    "health": "whats happening|fires?|urgent|amiss|in good shape|(?:where|how) do (?:things|we) stand"
    "|state of (?:things|play|the swarm|the fleet)|health|healthy|unhealthy|status|ok|okay|alright|all right"
    "|all good|fine|on fire|broken|going on|smoothly|green"
    "|how (?:are|is|s) (?:things|everything|it going|we doing|the swarm|the fleet)"
    "|hows (?:everything|it going|the swarm|the fleet)",
    "wrong": "suspicious|fishy|sketchy|alarming|worrying|concerning|(?:any|there) issues|concerns?|risks?|at risk"
    "|wrong|should (?:i |we )?know|problems?|trouble|badly|bad|worry|worried|weird",
    "tokens": "tokens?|usage|cache|cached|caching|(?:model|api|llm) calls",
    "money": "burns|running total|(?<=§ )total|total(?= (?:for|in) §)|(?:llm|ai|api) (?:spend|spending|costs?|bill)"
    "|outlay|actuals|chargeback|showback|cash|bucks|price tag|set us back|run us|billing|pricier|costlier|dearest"
    "|opex|spend|spent|spending|spends|spenders?|costs?|costing|costly|costliest|expensive|pricey|priciest|price"
    r"|cheapest|bills?|billed|money|dollars?|usd|\$+|paid|pay|paying|burn|burned|burnt|burning|expenses?|expenditure"
    "|damage|charges?|charged|spiked?|tab",
    "how_much": "how much",
    "why": "why|explain|drove|driving|caused?|behind|how come",
    "compare": "compared?|comparison|versus|vs|against|than|trend|trends|trending|over time",
    "future": "will|going to|gonna|likely",
    "run_out": "refresh(?:es)?|renews?|exhaust(?:ed)?|run dry|run(?:ning)? out|resets?",
    "best": "best|worst",
    "active": "online|alive|at work|working on|worked on|working|active|running|busy|busiest|doing|up to",
    "calls": "calls",
    "work": "tasks?|epics?|tickets?|issues?|beads|commits?|prs?|pull requests?|features?",
}
# Other words for the keys of `spend`.
KEYS = {
    "model": "models?|llms?",
    "project": "projects?|repos?|repository|repositories|codebases?",
    "person": "(?<=per )(?:head|seat)|employees?|individuals?|contributors?|staff|humans?|seats?|persons?|people"
    "|who|whos|whose|users?|developers?|devs?|engineers?|teammates?|(?:team )?members?|authors?|everyone",
    "agent": "(?:coding )?(?:agents?|assistants?)|clients?|harness(?:es)?|bots?|workers?",
    "branch": "branch|branches",
    "session": "sessions?|conversations?|runs",
    "day": "days?",
    "month": "months?",
}
# Verbs that ask for a change, where they open a clause.
WRITES = (
    "set|silence|unsilence|mute|unmute|snooze|close|reopen|delete|remove|create|add|raise|increase|decrease|bump"
    "|double|assign|reassign|kill|stop(?! wasting| overspending| overpaying| burning)|pause"
    "|(?<!do i )(?<!can i )(?<!how to )resume|restart|start|cancel|(?:send|post)(?= .* to (?!me))|email|export"
    "|schedule|ack|acknowledge|dismiss|clear|resolve|unblock|mark|change|switch|move|fix|reset|lift|disable|enable"
    "|turn|deploy|merge|ship|approve|write(?! up)|file|make(?! it to| .* (?:smaller|lower|cheaper))"
    "|give(?! me| us| an? | the )|remind(?! me (?:what|how))|notify|ping|cap|limit|block|drop|halve|put|shut"
    "|get rid|terminate|abort|halt|suppress|wipe|purge|archive|configure|install|revert|undo|prioriti[sz]e|claim"
    "|retry|rerun|launch|spawn|adjust|extend|freeze|throttle|invite|book|order|translate|abandon|finish|rename|edit"
    "|forward|alert me|warn|run(?! rate| out| down)|update(?! me| us| on| please|$)"
    r"|(?:lower|reduce|cut)(?: \w+){0,2} (?:budget|limit|cap|threshold)"
)
# What may stand before such a verb.
OPENERS = (
    "hey|hi|hello|please|pls|can|could|would|will|you|u|just|go|ahead|lets|kindly|now|ok|i|we|want|need"
    "|to|like|id|should|must|maybe|how (?:do|can) (?:i|we)"
)
# Words that narrow a question in a way that no view can.
NARROWING = (
    "not|no|except|excluding|exclude|without|besides|isnt|arent|wasnt|werent|didnt|never|before|after|until"
    "|tomorrow|next|mine|(?:first|second|third|final|other|rest|half)(?: week| half)? of §|hourly|quarterly|yearly"
    "|annually|early|(?<=§ )(?:morning|afternoon|evening)|(?:high|low|top) priority"
)
# The bot does not know which person the asker is.
OWN = (
    "(?<=did )i(?= (?:spend|use|ship|cost))|i(?= (?:spent|spending|used|shipped))"
    "|my(?= (?:own|spend|spending|costs?|sessions?|tasks?|usage|last))"
)
# Questions of a kind that no figure answers.
NO_FIGURE = (
    r"what time|what (?:is|are) an? \w+$|what does (?:\w+ ){1,3}mean"
    r"|how (?:is|are) (?:\w+ ){1,3}(?:calculated|computed)|who (?:set|made|created|changed|owns|silenced|muted)"
    "|(?:when|where) is (?:the )?standup|gets? paid|(?:mon|tues|wednes|thurs|fri|satur|sun)days|weekends|weekdays"
    "|your (?:weekend|day|week)|how much time|how long (?:do|does|did)|(?:did|does) (?:that|it|this|those) cost$"
    "|(?:get|have|need|want) (?:a )?(?:bigger|higher|larger|more|new) (?:budget|limit|quota)"
)
# Words that say nothing about which view is meant, in any of their forms. A word that is nowhere here makes the bot unsure,
# so leave out any that could name a project or a part of the work.
_PLAIN = """
    a able abnormal about above absurd acceptable accord according account accounts accrued accumulate achieve
    across act action actionable actively activity actual actually add adding address adds advice advise affect
    afraid afternoon again agentic aggregate ago ah aha ahead ai alarming all allocate allowed almost along already
    also although altogether always am amid among amongst amount amounted amounts an analyse analysis analyze and
    another answer any anybody anyhow anymore anyone anyones anything anytime anyway anywhere apart apparent appear
    appreciate approach approaching approx approximate are area arise around arrange arrive as asap ask aspect
    assemble assess assist assume at ate atm attached attempt attend attention attribute automated available average
    avg avoid aware away awesome awful back bad balance balloon ballooned ballpark barely based basic basically bc
    be became because become been began begin begun behave behaving behavior behaviour being believe below benefit
    better between beyond big bigger biggest bit blew blow blowing blown blowup boost boss both bother bottom bought
    breach breached breaching break breakdown breaking brief bring broke brought btw bucket buddy buffer built bulk
    bunch burst busier business bust but buy by cached calculate call called came can capable capacity care carry
    case catch categorize caught cause cc certain chance chart cheap check checked checking cheers chew chief choose
    chose chosen chunk circumstance clean clear climb climbed clock close closer closest clue code coding collect
    combined come comes comfortable coming common commonest company comparing compile comprise compute concern
    concerned concerning concerns concise conclusion concrete condition confident confirm consequence considerable
    consist constitute consume consumed consumer consumers consuming consumption contain context continue contribute
    contributed contributor control cool cope could count couple cover coz crazy created creep crew critical cross
    crossed culprit cumulative curiosity curious current currently cushion cut cuz daily damn danger data date deal
    dear decent decline dedicate definitely degree demand describe deserve detail details detect detected develop
    devote devour did differ difference different difficult dig dip direction discover display distribute
    distribution dive divide do does doesnt doing dominate dont doubled down draft drain drawn drew drill driven
    driver drivers drop due dumb dump dunno during each earlier earn easiest easy eat eaten eating effort efforts
    either element elevated else emerge enabled end enormous enough enquire entire entry enumerate especially
    essential estimate evaluate even evening event events ever every everybody everything evidence evolution evolve
    exact exactly examine example exceed exceeded exceeding exceeds excessive exec execs executive exist existing
    expand experiencing explanation explode exploded explore extent extra eye fact factor fair fairly fall fallen
    falling far fare faring fast feasible feel feeling fell felt fetch few figure figures fill final finally find
    finding findings first fishy fit flag flagged flags fleet fluctuate fly focus folk folks follow for forget
    forgot forward found fraction frequent frequently fresh friend friendly from front funny further fyi gain gang
    gap gather gave general generate genuine get gets getting giant gimme give given glad glance glimpse global go
    goal gobble goes going gone good goodness got gotta grab grand graph great greetings grew gross group grouped
    grow growing grown growth guess guidance guy guys guzzle habit had hand handle handy hang hanging happen
    happening happy hard hardly has hasnt have havent having head headline heads hear heard heavier heaviest heavy
    heck hefty held hell hello help helpful helping here hey heya hi hidden high higher highest highlight hint
    historically history hit hits hitting hiya hm hmm hog hogging hold holding honest hope hoping hours hover how
    howd howdy however howre hows huge huh hungry hurt hurting i id idea ideas identify if ill im immediate imo
    important in include including increase increased incur incurred indicate indication info inform information
    inject injected injecting injection input insane inside insight insights inspect instant instead interest
    interested interesting into invest investigate invoice invoked involve involved is it itd item itemize itemized
    items its itself ive jump jumped just keep kept key kind kinda kindly knew know known knows landscape large
    largest last lately latest lay lead leaderboard leadership leading lean leap learn least leave leaving led left
    legit lemme less lesson let lets level lever levers lie like likelihood likely line linger list listed listing
    little live lmk load loaded loads log long longest look looked looking looks lose losing lost lot lots love low
    lowdown lower lowest lurk mad made magnitude main maintain major majority make making manage managed manager
    managers managing manner many margin massive mate matter matters may maybe me mean means meant meanwhile measure
    median mention mess met might mind minor miss misses mix modest moment more morning most mostly move moving much
    must my myself nah name near nearby nearest nearing nearly neat necessary need needed needless needs net new
    newest nice nonetheless nope normal notable note noteworthy nothing notice noticeable noticed noticing now
    nowadays number numbers nuts observe obvious obviously occur odd odds of off offender offenders offer often oh
    omg on once one ones ongoing only onto oops open opportunities opportunity option options or org organisation
    organization organize origin other otherwise our ours ourselves out outline output outrageous outspend
    outstanding over overall overboard overdue pace painful part particular pass paste pattern patterns pct peak
    peek pending per percent percentage percentile perform performance performing perhaps period persist pick picked
    picture piece pile pit place plain play please plenty plot pls plus plz point poor poorly popular portion
    position possibility possible possibly post potential pour practical practice precise prefer prepare preparing
    present presently pretty prevent primary principal print probably produce produced productive progress proper
    proportion propose provide provided pull pulse push put quantify quantity question quick quickly quite rack
    racked racking ran rank ranked ranking ranks rapid rate rates rather ratio raw re reach reached react read
    readable readout reads real realistic realize really reason reasonable reasons recall recent recently reckon
    recommend recommendation recommendations recommended recurring regarding regardless regular relate relative
    relevant remain remaining remains remarkable remember remind reply represent request require respective respond
    responsible rest result results resume retro return reveal ridiculous right ringing rise risen rising risk rn
    rolling room root rose rough roughly round run s safe same sank saw say scale scary sec see seeing seem seemed
    seems seen segment segmented send sense sensible sent separate serious several shall shape share sharp shed
    shift shoot short shortly shot should show showing shown shrank shrink side sign significant signs silly simple
    simply since single sink sit sitrep sitting situation size sketchy skim skyrocket skyrocketed slice sliced
    slightly slow small smaller smallest smart snapshot so soar soared sole solve some somebody somehow someone
    something sometime somewhat somewhere soon sooner sorry sort sorta sorted sound sounds source space spare
    specific specifically speed spit split spot spotted spread stacked stage stakeholders stand standard standing
    standings stands start started state statistic stay staying steep step steps still stood stop story straight
    strange strategy streamline struggling study stuff stupid substantial such suck sudden suddenly suggest
    suggested suggestion suggestions sum summed sunk sup super suppose supposed sure surface surge surged surpass
    surprise surprises surprising suspect suspicious swallow swarm swing symptom system systems table tackle tag
    take takeaway taken takes taking talk tally tbh team tell telling tend tenth term terms terrible thank thanks
    that thatd thats the their them themselves then there therefore therere theres these they thing things think
    thinking this tho those though thought thoughts threw through throughout thru thus thx tia tidy tied tight
    tighten till time timeline times tiny tip tips to together told too took top tot total totals touch toward
    towards trace track tracked tracking trailing trick trigger triggered triggering true truly try trying tune turn
    twice ty typical u ugh um unacknowledged unanswered uncover under understand understood unexpected unit
    unnecessary unresolved unusual unusually up upcoming upon ur urgent us use used useful uses using usual value
    various vary verdict verify versus very via view visibility visible volume walk wanna want wanted wants warrant
    was watch way ways we wed well went were weve what whatd whatever whatre whats whatve when whenever whens where
    wheres wherever whether which whichever while whilst whoa whoever whole whom whopping widespread wild wildly win
    window windows wins wise wish with within won wonder wondered wondering work works worrying worse worth
    worthwhile would wouldnt wow writes written wrote wtf ya yall ye yea yeah yep yes yet yield yikes yo you your
    youre yourself youve §
"""
PLAIN = frozenset(_PLAIN.split())
