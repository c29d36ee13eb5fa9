"""The words for findings and for parts of the chest, as patterns for `terms.expand_patterns`."""

_CANCER = "cancer|carcinoma|tumor|neoplasm|malignancy"

FINDINGS = {
    "Enlarged Cardiomediastinum": "mediastinal mass|adenopathy|lymphadenopathy|hematoma|fullness",
    "Cardiomegaly": "cardiomegaly|megalocardia, increase in [the] heart|cardiac size",
    "Lung Opacity": """
        opacity|opacification|opacified|infiltrate|infiltration|haziness|shadowing|scar|scarring|groundglass,
        ground glass, reticulation|honeycombing, reticulonodular|reticular-nodular|interstitial-nodular,
        white out, whiteout, ggo|ild, retrocardiac|perihilar density, area|focus of [increased] density,
        airspace|air-space|alveolar|interstitial|parenchymal disease|process|abnormality|density,
        interstitial [lung] marking|pattern|prominence|disease|change|thickening, prominent interstitium,
        reticular marking|pattern|change, increased|coarse|coarsened [lung|pulmonary] marking,
        increased|patchy|hazy|streaky|vague|focal|linear|bandlike|ill-defined|basilar|bibasilar density,
        [pulmonary|lung|interstitial] fibrosis, fibrotic""",
    "Lung Lesion": f"""
        nodule|mass|spn, lung|pulmonary|parenchymal metastasis|metastases|metastatic-disease,
        lung|pulmonary|bronchogenic|bronchial|endobronchial|lobe|hilar|perihilar|apical|pancoast {_CANCER},
        {_CANCER}|metastasis|metastases|metastatic-disease in|of|to [the|both] [left|right] lung,
        lung|pulmonary|cavitary|cavitating|spiculated|coin|lobe|parenchymal|nodular lesion""",
    "Edema": "[pulmonary|interstitial|alveolar] edema, edematous lung",
    "Consolidation": "consolidation|consolidative|consolidated|consolidating",
    "Pneumonia": "pneumonia|bronchopneumonia|pneumonic|pna|lrti, chest|lung|pulmonary infection",
    "Atelectasis": "atelectasis|atelectases|atelectatic|atx|collapse|collapsed",
    "Pneumothorax": """
        pneumothorax|pneumothoraces|pneumothoraxes|ptx, pleural air|gas [collection],
        air|gas in|within [the] [left|right] pleural""",
    "Pleural Effusion": """
        [pleural] effusion, pleural|subpulmonic fluid, pleural eff|collection,
        hydrothorax|hemothorax|chylothorax,
        fluid in|within [the] [left|right] pleural, pleural and|or pericardial effusion|fluid""",
    "Pleural Other": """
        pleural|fissural|pleuroparenchymal|pleural-parenchymal thickening|scar|scarring|fibrosis,
        pleural plaque|calcification|reaction, fibrothorax, apical|biapical [pleural] cap|capping,
        pleura is|are thickened, thickened pleura|fissure,
        thickening of|in|along the [minor|major] pleura|fissure""",
    "Fracture": "fracture|fractured|fx, broken rib",
    "Support Devices": """
        tube|catheter|drain|picc|ett|ngt|ogt|cvc|cvl|pacemaker|pacer|ppm|icd|aicd|defibrillator|device|lvad,
        iabp|tracheostomy|port|portacath|mediport|port-a-cath|tip|stimulator|neurostimulator|cannula|pigtail,
        central|venous|jugular|ij|subclavian|picc|pic|arterial|dialysis|midline|hickman|support|cvp line,
        line end|terminate|terminating,
        line and|or|/ tube, tube and|or|/ line, swan ganz, balloon pump, loop recorder,
        pacing wire|lead, cardiac|pulse generator, prosthetic [aortic|mitral|heart|cardiac] valve,
        valve prosthesis|prostheses|replacement, support apparatus|hardware, intubated|dobbhoff|dobhoff,
        cannulae|ecmo|impella, jugular|ij|introducer|venous sheath, pacing system, ng|et|og in situ|place""",
}

# An abnormality outside the 14 observations, which makes "No Finding" absent. Age-related changes do not.
OTHER = "another abnormality"
OTHERS = """
    pneumomediastinum|pneumopericardium|pneumoperitoneum, free [intraperitoneal|subdiaphragmatic] air|gas,
    pericardial effusion|fluid|mass, effusion|fluid in|of|within [the] pericardium|pericardial,
    emphysema|emphysematous|copd|bulla|bullae|bullous|bronchiectasis|bronchitis|bronchiolitis|cuffing,
    hyperinflation|hyperinflated|hyperexpansion|hyperexpanded, chronic obstructive, cystic fibrosis,
    congestion|congested|cephalization|cephalisation, pulmonary [arterial|venous] hypertension,
    aspiration|ards|contusion|hemorrhage|abscess|cavitation|sarcoidosis, active tuberculosis|tb, volume loss,
    blunting|blunted|adenopathy|lymphadenopathy|hernia|aneurysm|dissection|dislocation, foreign body,
    abnormal|abnormality, hilar enlargement, enlarged [left|right] hilum|hila, hilum|hila is|are enlarged,
    tracheal deviation,
    lytic|destructive|blastic [bone|bony|osseous|rib] lesion, mediastinal shift,
    bone|bony|osseous|skeletal|rib metastasis|metastases|metastatic-disease|tumor"""

# Words that are safe to spell-correct: no other word is within an edit distance of 1.
CORRECTABLE_WORDS = (
    "atelectasis",
    "cardiomegaly",
    "consolidation",
    "effusion",
    "pneumonia",
    "pneumothorax",
    "evidence",
    "excluded",
    "negative",
    "possible",
    "without",
)

# Phrases that assert two observations.
COMPOUNDS = {
    ("Pneumothorax", "Pleural Effusion"): "hydropneumothorax|hemopneumothorax|hydropneumothoraces",
}

# Phrases that imply their first observation, unless the clause names another cause.
HINTS = {
    ("Pneumonia",): "infection|infectious|pneumonitis",
    ("Edema",): """
        [congestive] heart|cardiac failure, chf|ccf|lvf, left ventricular failure, fluid|volume overload,
        kerley [b] [line]""",
    ("Pleural Effusion",): "empyema",
    ("Lung Lesion",): "tumor|neoplasm|carcinoma|malignancy|metastasis|metastases, metastatic disease",
    ("Lung Lesion", OTHER): "lesion|cavity|cancer",
    ("Lung Opacity",): "density|shadow|focus",
    ("Lung Lesion", "Lung Opacity"): """
        nodular|masslike|mass-like opacity|opacification|density|focus|foci|shadow, nodularity""",
}

# Conditions outside the 14 observations. Most contain a finding's name, and the longest match wins.
OTHER_CONDITIONS = """
    joint|suprapatellar|knee|shoulder|elbow effusion|fluid, mass effect, body mass,
    mass|nodule in|of the [left|right] neck|breast|thyroid|liver|abdomen,
    breast|thyroid|neck|abdominal|hepatic|liver|renal|adrenal|chest-wall|axillary mass|nodule|tumor|carcinoma,
    acute [cardiopulmonary|intrathoracic] process|disease|abnormality|finding, chest|thoracic|pleural cavity,
    old|remote|healed|status-post|from-prior|from-previous pneumonia, surgical|skin|thoracotomy scar,
    sequela|sequelae of [prior|previous] pneumonia, tuberculosis|tuberculous infection,
    soft-tissue|subcutaneous|leg|ankle|pedal|peripheral|extremity|laryngeal|cerebral edema,
    vertebral|body|compression|wedge collapse, collapse of [a|the] [thoracic|lumbar] vertebra|vertebral,
    collapsed vertebra|vertebral, urinary [tract] infection,
    granulomatous|old|prior|previous|remote|healed|non [histoplasmosis] infection|infectious,
        sequela|sequelae of [prior|previous] infection, scapular|scapula|rib|spleen|liver tip,
        tip of [the] [left|right] scapula, compression|wedge deformity,
        fractured|broken [sternotomy|sternal] wire|lead, wire|lead fracture,
    wire|lead is|are [again] fractured, wire|lead is|are intact without fracture,
    fracture of [the] [superior|inferior|upper|lower|first|second|third] sternotomy|sternal-wire|wire|lead,
    nipple|artifact|artefact|granuloma|granulomatous|crowding|summation|overlapping|spurring,
    calcified|calcific|metallic density|focus,
    telemetry, bone island, hernia|aneurysm repair, needle|pleural aspiration"""

SITES = {
    ("Cardiomegaly",): """
        heart|cardiac|cardiopericardial [size|silhouette|shadow|contour], cardiothoracic ratio|index, ctr""",
    (
        "Enlarged Cardiomediastinum",
    ): "[superior|upper] mediastinum|mediastinal [size|silhouette|shadow|contour|width], vascular pedicle",
    ("Enlarged Cardiomediastinum", "Cardiomegaly"): """
        cardiomediastinum|cardiomediastinal|cardio-mediastinal [size|silhouette|shadow|contour],
        cardiothymic [size|silhouette|shadow|contour]""",
    (): """
        [pulmonary] artery|vein|vessel|vasculature|vascularity|vascular, [thoracic] aorta|aortic,
        hilum|hila|hilar|lung|pleura|trachea|ventricle|atrium, mediastinal and|or hilar lymph|node,
        bone|bony|osseous|skeletal|spine|rib|joint|thyroid|liver|spleen|abdomen|diaphragm|hemidiaphragm,
        [mediastinal] [lymph] node, mediastinal lymph|fat|clip|calcification, heart border,
        interstitium, cardiac apex|monitor|lead|surgery, fat pad, soft tissue,
        costophrenic angle|sulcus|sulci|recess, apex|apices|carina""",
}
