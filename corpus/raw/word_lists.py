"""The English words that decide whether a full stop or a line end closes a sentence."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Capitalized and before a name. Those in `STREETS` also follow one.
TITLES = _words(
    "adm amb assoc asst atty brig capt cdr cmdr col comdr cpl cpt det dr drs fr ft gen gov hon "
    "insp lieut lt maj messrs mlle mme mr mrs ms msgr mt mts mx pres prof profs pvt rep reps rev "
    "revd sen sens sgt sra srta st ste supt"
)
STREETS = _words("dr st")
# These never end a sentence.
LINKS = _words("approx ca cf e.g eg esp excl i.e ie incl viz vs")
# Abbreviations only before a number, since many are also words.
NUMBERED = _words(
    "abs apt art ch chap chaps chr col eq eqn eqns eqs est ex exp ext fig figs jan mar max min no "
    "nos nr op p par para pg pl pop pp pt ref refs rm sec sect sep ser suppl tab tbl tel ver vol "
    "vols"
)
# These close a phrase, so a capital after them most often starts a sentence.
CLOSING = _words(
    "a.d a.m b.c cu doz etc fl ft gal hr hrs ibid lb lbs mi min mins mo mos mph oz p.m pkg pt qt "
    "resp sec secs sq tbs tbsp tsp wk wks wt yd yds yr yrs"
)
SPOONS = _words("tbs tbsp tsp")  # a name may follow, as in "2 tbsp. Dijon mustard"
# These also stand inside names and dates, so only a word from `OPENERS` starts a sentence.
INNER = _words(
    "al ala apr ariz assn aug ave avg bldg blvd bros calif co colo conn corp dec dept dist div eds "
    "esq feb fla fri govt hwy inc inst intl jr jul jun ln ltd mfg mich minn misc natl nov oct okla "
    "rd sept sp spp sr subsp tenn thu thur thurs tue tues univ var vt wis wyo"
)
# The same, but only when capitalized: each is also a word, or a name.
INNER_CAPITALIZED = _words("fig figs ga ill ky md mon neb nev ore pa sat tex va wed")
# After these, a single capital is a label and not an initial.
LABELLED = _words(
    "appendix class exhibit figure grade group hepatitis option panel part plan point protein "
    "section size table type unit vitamin"
)
CALENDAR = _words(
    "monday tuesday wednesday thursday friday saturday sunday january february march april may "
    "june july august september october november december eastern central pacific"
)
SAYING = _words(
    "added answered asked asks called cried exclaimed muttered replied said say says screamed "
    "shouted whispered wondered yelled"
)
GREETINGS = _words("dear hello hi")

PRONOUNS = _words("he her him i it me she them they us we you")
AUXILIARIES = _words(
    "am are be been can could did do does had has have is might must should was were would"
)
# A line that ends in one of these goes on.
DANGLING = _words(
    "a about after among an and as at because before between but by during for from if in into "
    "its like my near nor of on onto or our per than that the their through to toward towards "
    "under until upon via when where whether which while who whose with within without your his"
)
# Capitalized, these start a sentence far more often than they continue a name.
OPENERS = (
    PRONOUNS
    | AUXILIARIES
    | DANGLING
    | _words(
        "again all also although another any anyway both each even every everyone everything "
        "finally furthermore here how however indeed instead just later let many maybe meanwhile "
        "moreover most much neither nevertheless next no nobody none not nothing now oh once one "
        "only other others otherwise our perhaps please several since so some someone something "
        "sometimes soon still such thank thanks then there therefore these this those though thus "
        "today tomorrow unfortunately unless well what why yes yesterday yet"
    )
)
# Even in small letters, these start a sentence more often than they follow an abbreviation.
CLAUSE_OPENERS = (OPENERS - DANGLING - AUXILIARIES) | _words(
    "a an and because but if its my our the their when your"
)
