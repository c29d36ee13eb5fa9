"""Body regions: the terms that name them, and which other words of a caption can occur in each."""

from collections import Counter
from collections.abc import Iterable, Sequence

# The order matters: a phrase such as "femoral head" is claimed before "head" is looked for.
REGION_PATTERNS = {
    "lower limb": r"femoral (?:head|neck|shaft|condyle|fracture)|(?:head|neck) of the (?:\w+ )?femur|femur"
    r"|knees?\b|tibia"
    r"|fibula|patell|ankle|foot\b|feet\b|(?:fore|hind|mid)foot|thigh|legs?\b|calf\b|calcane|talus|talar"
    r"|metatars"
    r"|toes?\b|hallux|menisc|cruciate|achilles|poplite|lower (?:limb|extremit)|heel\b",
    "upper limb": r"(?:humeral|radial) (?:head|neck|shaft)|humer|shoulder|elbow|wrist|hands?\b|fingers?\b"
    r"|thumb|forearm"
    r"|arms?\b|ulna|distal radius|scaphoid|(?:meta)?carpal|glenoid|rotator cuff|supraspinatus|acromi"
    r"|olecranon"
    r"|median nerve|upper (?:limb|extremit)",
    "spine": r"(?:cervical|thoracic|dorsal|lumbar|thoraco-?lumbar|lumbo-?sacral) "
    r"(?:spin|vertebr|cord|dis[ck]|mri?\b|curve)\w*"
    r"|spine\b|spinal\b|vertebra(?!l arter)(?!l angio)|spondyl|scolio|kypho|intervertebral"
    r"|dis[ck] herniation|pedicle screw"
    r"|lumbar\b|l[1-5]\b|c[3-7]\b|odontoid|myelogra",
    "breast": r"breasts?\b|mammogra|nipple|retroareolar",
    "pelvis": r"(?:bladder neck)|(?<!renal )pelvi[cs]\b|hips?\b|acetabul|(?<!gall )(?<!gall-)bladder\b"
    r"|uter(?:us|ine)"
    r"|ovar(?:y|ies|ian)|adnex|prostat|rect(?:um|al)\b|sacroiliac|sacrum|sacral|pubi[cs]|endometri"
    r"|(?:trans)?vagina|cervix"
    r"|scrot|testi[cs]|perine|inguinal|iliac (?:bone|wing|crest)|anal\b|gluteal",
    "abdomen": r"(?:pancreatic (?:head|neck))|(?:head|neck) of (?:the )?pancreas|abdom"
    r"|(?:intra|trans)-?abdom|liver|(?:intra)?hepat"
    r"|splee?n|pancrea|kidney|(?:ad|peri|supra)?renal|(?:hydro)?nephr|gall[- ]?bladder|gallstone"
    r"|bil(?:e|iary)\b|cholangio"
    r"|stomach|gastric|duoden|jejun|ileum|ileal|bowel|intestin|colon(?:ic)?\b|appendi[xc]|ca?ecum|mesenter"
    r"|(?:retro|pneumo|intra)?peritone|portal vein|ascites|omentum|omental|ureter|co?eliac|ercp\b|mrcp\b",
    "chest": r"(?:left|right) ventric(?:le|ular)|(?:inter)?ventricular sept|chest"
    r"|(?:hemi|pneumo|hemo)?thorax|(?:intra|trans)?thoracic"
    r"|lungs?\b|pulmonary|pleura|(?:pneumo)?mediastin|heart\b|cardiac|cardiomegaly|(?:peri|myo)cardi"
    r"|echocardiogra|coronary"
    r"|atri(?:um|al)\b|mitral|tricuspid|aortic (?:arch|valve|root)|ascending aorta|bronch|hilar|ribs?\b"
    r"|stern(?:um|al)\b"
    r"|(?:upper|middle|lower) lobes?|cxr\b|parasternal|four[- ]chamber|anterior descending|o?esophag",
    "neck": r"neck\b|thyroid|parathyroid|laryn|vocal|(?:retro|para|hypo)pharyn|hyoid"
    r"|cervical (?:lymph|mass|ct)|jugular"
    r"|common carotid|carotid bifurcation|supraclavicular|submandibular",
    "head": r"head\b|brain|(?:intra)?cerebr|cerebell|(?:intra)?cranial|cranium|skull"
    r"|(?:frontal|temporal|parietal|occipital) (?:lobe|bone|region|sinus)"
    r"|pituitary|sella|thalam|pons\b|pontine|basal ganglia|corpus callosum|white matter"
    r"|(?:lateral|third|fourth) ventricle"
    r"|subdural|subarachnoid|hydrocephal|orbit|eye\b|optic|facial|face\b|maxill|mandib|jaws?\b|t(?:oo|ee)th"
    r"|dental|molar"
    r"|incisor|canine\b|periapical|root canal|panoramic|\w*pantomogra|cephalo(?:gram|metric)|(?:para)?nasal"
    r"|nasopharyn|sphenoid"
    r"|ethmoid|mastoid|parotid|temporomandib|cochle|tongue",
}

# Pairs of different regions that one figure can show.
_ADJACENT_REGIONS = {
    frozenset(pair)
    for pair in (
        *(
            ("head", "neck"),
            ("neck", "chest"),
            ("chest", "breast"),
            ("chest", "abdomen"),
            ("abdomen", "pelvis"),
        ),
        *(("pelvis", "lower limb"), ("chest", "upper limb"), ("neck", "upper limb")),
        *(("spine", region) for region in ("head", "neck", "chest", "abdomen", "pelvis")),
    )
}
_MAX_REGIONS_PER_CAPTION = 2
_MIN_RELATIVE_FREQUENCY = 0.2


def can_share_figure(regions: Iterable[str]) -> bool:
    """Check whether one figure can show all of some body regions.

    Args:
        regions: Keys of `REGION_PATTERNS`.

    Returns:
        True if the regions are connected through adjacent ones, with the spine not counting as a link.
    """
    remaining = set(regions)
    if "spine" in remaining and len(remaining) > 1:
        remaining.remove("spine")
        if not any(frozenset(("spine", region)) in _ADJACENT_REGIONS for region in remaining):
            return False
    frontier = [remaining.pop()] if remaining else []
    while frontier:
        region = frontier.pop()
        neighbors = {other for other in remaining if frozenset((region, other)) in _ADJACENT_REGIONS}
        remaining -= neighbors
        frontier += neighbors
    return not remaining


def learn_region_masks(
    token_lists: Sequence[Sequence[int]], region_sets: Sequence[frozenset[str]], vocabulary_size: int
) -> list[int]:
    """Derive from training captions the regions in which each word may be used.

    A word belongs to a region if its frequency in that region's captions is at least a fifth of its highest
    frequency in any region. So "showing" belongs to all regions, and "patella" to the lower limb alone. A
    word that is at least as frequent in the captions that name no region belongs to all.

    Args:
        token_lists: The token ids of each caption.
        region_sets: The regions that each caption names.
        vocabulary_size: The number of tokens.

    Returns:
        A bit mask per token, whose bit `i` stands for the `i`th key of `REGION_PATTERNS`.
    """
    caption_counts: Counter[str | None] = Counter()
    token_counts: Counter[tuple[int, str | None]] = Counter()
    for token_ids, regions in zip(token_lists, region_sets, strict=True):
        if len(regions) <= _MAX_REGIONS_PER_CAPTION:
            groups: list[str | None] = list(regions) or [None]
            caption_counts.update(groups)
            token_counts.update((token_id, group) for token_id in set(token_ids) for group in groups)
    masks = []
    for token_id in range(vocabulary_size):
        *frequencies, regionless_frequency = (
            token_counts[token_id, group] / max(caption_counts[group], 1)
            for group in (*REGION_PATTERNS, None)
        )
        is_general = regionless_frequency >= max(frequencies)
        threshold = 0 if is_general else _MIN_RELATIVE_FREQUENCY * max(frequencies)
        masks.append(sum(1 << bit for bit, frequency in enumerate(frequencies) if frequency >= threshold))
    return masks
