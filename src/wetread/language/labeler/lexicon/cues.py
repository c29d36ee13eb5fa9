"""The words that deny, hedge, size and join findings, as patterns for `terms.expand_patterns`."""

from wetread.language.labeler.lexicon.terms import TermKind

_SEEN = (
    "seen|identified|visualized|visualised|visible|present|evident|appreciated|demonstrated|detected"
    "|noted|apparent|observed|appreciable|discernible|detectable|perceptible|found|redemonstrated|shown"
    "|confirmed|substantiated|corroborated|reproduced"
)
_CLEARLY = "[clearly|definitely|definitively|well|currently|convincingly|confidently|readily|now|again]"
_FULLY = "[entirely|completely|definitely|definitively|totally|fully|confidently|reliably|absolutely]"
_MUCH = (
    "[acute|significant|appreciable|substantial|relevant|definite|real|marked|major|gross|obvious|further]"
)
_CHANGE = (
    "change|increase|decrease|progression|worsening|improvement|difference|resolution|growth|reduction"
    "|expansion|alteration"
)
_ELSEWHERE = "previously|before|on-___|in-___|" + "|".join(
    f"{preposition}-{view}"
    for preposition in ("on", "in", "on-the", "in-the")
    for view in ("prior", "previous", "lateral", "frontal", "comparison", "earlier")
)
_DAY = "|".join(map(str, range(1, 32)))
_IT_HAS = ". it|this|these|they has|have [now|since] [completely]"

CUES = {
    # Pseudo-cues: phrases that contain a cue, but neither negate nor hedge.
    TermKind.WORD: f"""
        not only, with and|or without, without contrast, e.g., i.e., dr., approx., a.m., p.m., in|of|from may,
        not [well|clearly|definitely] {_SEEN} {_ELSEWHERE}, that|which was|were not [well|clearly] {_SEEN},
        end|portion|aspect|side-port [is|are] not [well|clearly] {_SEEN}, drainage|lymphedema,
        clearing of the lung, no larger|smaller|worse|better, age indeterminate, no doubt,
        tip [is|are] not [well|clearly] {_SEEN}, previously {_SEEN}, may {_DAY}, since may, area,
        evid|sig|pl|pulm|rt|lt|bilat|sm|mod|ant|lat|incl|esp|cf ., is|are|was|were|been excluded from,
        no|without [relevant|recent] [prior|previous] comparison,
        no|without [relevant|recent] prior|previous|old|earlier study|exam|examination|film|radiograph|image,
        no|without [relevant|recent] prior|previous imaging|available,
        not [well|fully|adequately|optimally] evaluated|assessed|characterized|rotated""",
    TermKind.LARGE: """
        enlarged|enlarging|widened|wide|dilated|large|big|increased [in-size],
        above|beyond|exceed [the] [upper] [limit] [of] normal""",
    TermKind.ENLARGEMENT: "enlargement|widening [of|in], increase in [the] size|width [of]",
    TermKind.BORDERLINE: """
        borderline [enlarged|enlargement|size] [of], prominent, prominence [of],
        [upper-limit|upper-limit-of] normal or|to [mildly|slightly|minimally] enlarged""",
    TermKind.NORMAL: """
        normal|unremarkable [size|sized|appearing|appearance|caliber|contour|width] [of], upper limit,
        normal size and configuration|contour|shape [of], normal and stable|unchanged,
        interstitial marking|pattern is|are [within] normal|unremarkable, normal interstitial marking|pattern,
        wnl|nonenlarged|non-enlarged|clear|nad, not [significantly|grossly] enlarged|widened|dilated""",
    TermKind.DETAIL: f"""
        small|tiny|trace|minimal|mild|mildly|moderately|slight|stable|unchanged|persistent|persisting,
        only|just|continued|improved|improving|resolving|decreased|decreasing, placement|insertion of,
        no|without|not-been|not-been-any|not-been-a|without-any {_MUCH} [interval] {_CHANGE},
        no|without evidence of [significant] [interval] {_CHANGE},
        no|without [evidence-of] kink|kinking|migration|malposition,
        to|until [complete|radiographic] resolution|clearing, until resolved|cleared|clear,
        should|may|can|could|must|to be removed|withdrawn|pulled, recommend|suggest removal,
        removed and [subsequently] replaced|reinserted,
        not [significantly|substantially|appreciably] changed|improved|increased|worsened,
        not [yet|completely|fully|entirely] [been] resolved|cleared|removed,
        partially|partly|nearly|almost|incompletely|largely|mostly [completely] resolved|cleared,
        slightly|somewhat|all-but resolved|cleared,
        partial|incomplete|near|almost|near-complete|almost-complete [interval] resolution|clearing,
        slight|some|continued|further|mild|minimal|ongoing|gradual [interval] resolution|clearing, persist""",
    TermKind.MODIFIER: """
        the|a|an|left|right|bilateral|bibasilar|bibasal|moderate|severe|marked|patchy|chronic|old,
        healed|residual|new|worsening|nondisplaced|non-displaced""",
    TermKind.PRE_NEGATION: """
        no|not|nothing|without|nor|neither|nil|never, w/o, no evidence|sign [of],
        no significant|definite|appreciable|visible,
        negative|neg|-ve for, free|clear|devoid of, rather than, unlikely to, fail|failed to, no longer,
        absence|lack|resolution|clearance|clearing|disappearance of,
        mimic|mimicking|simulate|simulating|masquerading, mistaken for, pseudo|spurious|factitious,
        give|giving|create|creating the|a [false] appearance|impression|illusion of""",
    TermKind.POST_NEGATION: f"""
        not|no-longer {_CLEARLY} {_SEEN},
        cannot|can-not be {_SEEN}, none|negative, not suspected|likely, ruled out,
        is|are|was|were|been|can-be excluded, can be ruled out, there is|are none,
        {_IT_HAS} resolved|cleared""",
    TermKind.NEGATIVE_ANSWER: "n|0|false|neg|excluded",
    TermKind.NOT_APPLICABLE: f"""
        n/a, : not assessed|evaluated|applicable|reported|stated, may|might not be {_SEEN},
        cannot|can-not|could-not be {_FULLY} assessed|evaluated|determined""",
    TermKind.RESOLVED: "resolved|absent|cleared|disappeared|gone|unlikely|subsided",
    TermKind.REMOVED: f"""
        removed|removal|discontinued|explanted, taken|pulled out, no longer in place|situ|position,
        {_IT_HAS} been removed""",
    TermKind.WITHDRAWN: "withdrawn|pulled, is|are [now] out",
    TermKind.PRE_HEDGE: """
        may|might|could|maybe|perhaps|possibly|probably|presumed|presumably|questionably|query|either,
        resembling|suggest|suggesting|suggestive|suggestion|suspect|favor|favour|favoring|favouring|question,
        suspicious|concerning|worrisome|concern|suspicion|equivocal for|of,
        possibility of, can represent|reflect,
        correlate|correlation [clinically] for,
        correlate|correlation [clinically] with [clinical] sign|symptom,
        consider|potential|potentially|presumptive, thought|felt|believed to,
        unclear|uncertain|not-clear|not-certain|cannot-determine|cannot-tell|cannot-say if|whether [there]""",
    TermKind.DIFFERENTIAL: "differential|consideration|possibility|ddx",
    TermKind.POST_HEDGE: f"""
        be {_FULLY} excluded|ruled-out, not excludable, if any|present, to be considered,
        likely|probably|possibly present,
        may|might|could [also] be {_SEEN}, may|might|could [also] exist|coexist|have-this-appearance,
        is|are|remain|be [also] a|another possibility|consideration|concern, is|are suggested|questioned,
        should|could|may|must [also] be considered, is|are [also] in|within the differential,
        is|are [also] possible|suspected|questionable|equivocal""",
    TermKind.HEDGE: """
        possible|probable|likely|suspected|questionable|equivocal|indeterminate|doubtful|uncertain,
        favored|favoured, ?, poss|prob|susp [.], little if any""",
    TermKind.HYPOTHETICAL: """
        if|whether [there], rule out, r/o, to [help] exclude, risk of, in case of, should there be,
        evaluate|evaluation|eval|assess|assessment|screening|evaluated|assessed|monitor|review for,
        sensitive|sensitivity|insensitive for|in|to, detection of, may|might|could|can obscure|hide|mask,
        to ensure|document|confirm|assess|evaluate, limit|limiting|preclude evaluation|assessment of""",
    TermKind.UNSTATED: "not assessed|evaluated|looked-for :",
    TermKind.INCONCLUSIVE: """
        not|neither suspected but-not|nor excluded|ruled-out [:],
        inconclusive|nondiagnostic|non-diagnostic study|exam,
        uninterpretable, report|result|read|interpretation [is] pending""",
    TermKind.HISTORY: "history|hx of, h/o",
    TermKind.PRONOUN: "one",
    TermKind.PERSISTENCE: """
        and|but persist|remain on|at|in,
        and|but the left|right persist|remain|is-unchanged|is-stable|is-larger|is-smaller""",
    TermKind.DEVICE_PART: "tip of",
    TermKind.VERB: f"""
        is|are|was|were|has|have|be|been|appear|remain|seem|show|demonstrate|reveal|measure,
        is|are {_SEEN}, seen|identified|noted, terminate|terminating, in place|situ""",
    TermKind.AND: "and, as well as",
    TermKind.OR: "or, and/or, /",
    TermKind.VERSUS: "versus, vs [.], v ., [is] more likely than",
    TermKind.WITH: "with|after|following|since|post|obscure|obscuring, s/p, w/",
    TermKind.CAUSE: """
        consistent|compatible|in-keeping with, c/w, due|secondary|related|attributable to,
        represent|representing|reflect|reflecting|indicating|causing""",
    TermKind.COLON: ":, =, -, \u2013, \u2014",
    TermKind.STOP: """
        ., ;, !, but|however|although|though|whereas|while|except|besides|despite|there,
        apart|aside from, other than, or [significant] [interval] change in, because|exception of, owing to,
        and with, and [interval|subsequent] placement|insertion|development of""",
}
