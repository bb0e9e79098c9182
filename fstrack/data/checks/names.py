"""What the name of a column says about its role."""

import re
import unicodedata
from functools import lru_cache

from fstrack.data.table import UNNAMED

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")

_RECORD_NOUNS = (
    "row|record|case|sample|subject|patient|customer|client|user|member|employee|student|account|serial|order"
)
_IDENTIFIER = re.compile(
    rf"(?:.* )?(?:id|uuid|guid)|id .*|pid|index|idx|rownames?|row names?|row|serial|index level \d+"
    rf"|(?:{_RECORD_NOUNS}) ?(?:id|no|nr|num|number|key|index)|.*(?:序号|编号)"
)

_ENTITY_NOUNS = (
    "patient|pat|pt|subject|subj|participant|respondent|volunteer|person|individual|donor|proband|child|student|pupil"
    "|customer|cust|client|user|member|employee|account|acct|household|speaker|player|athlete|driver|author|writer"
    "|animal|mouse|rat|cow|specimen|lesion|device|machine|sensor|vehicle|session|visitor|borrower|policyholder"
    "|paciente|paziente|patiente|pacjent|sujeto|sujet|soggetto|sujeito|participante|teilnehmer|versuchsperson|persona"
    "|personne|pessoa|kunden?|klant|kund|klient|cliente|usuario|usuário|utilisateur|utente|benutzer|nutzer|patienten"
    "|gerät|geraet|appareil|dispositivo|hasta|müşteri|пациента?|клиента?|пользовател[ья]"
    "|患者|病人|受试者|被験者|客户|顾客|顧客|用户|会员|会員|设备|ユーザー?|환자|고객|사용자"
)
_KEY_WORDS = (
    "id|uuid|guid|no|nr|num|number|nummer|numero|número|numéro|key|code|codigo|código|codice|name|ref|hash"
    "|serial|serial no|serial number|sn|номер|код|编号|号|番号|번호"
)
_KEY_PREFIXES = "id|nr|numero|número|numéro|code|cod|codigo|código|codice|номер|код"  # "number of" is a count
_ENTITY = re.compile(
    rf"(?:(?:{_KEY_PREFIXES}) ?(?:d[eou]l? )?)?(?:{_ENTITY_NOUNS})|(?:.* )?(?:{_ENTITY_NOUNS}) ?(?:{_KEY_WORDS})"
    r"|(?:.* )?serial(?: ?(?:no|nr|num|number))?|seriennummer|mrn|usubjid|ptid|imei"
)
# An identifier of one of these is a code for a category, which inference data share with the training data.
_CATEGORY_NOUNS = (
    "city|town|state|country|county|region|district|province|zone|neighbou?rhood|zip|zipcode|postcode|postal"
    "|category|type|class|kind|status|source|channel|segment|brand|colou?r|department|dept|occupation|job|industry"
    "|language|currency|level|grade|plan|tier|genre|species|breed|make|model|method|reason|disposition|education"
    "|stadt|ville|ciudad|cidade|città|land|pays|país|城市|地区"
)
_CATEGORY = re.compile(rf"(?:.* )?(?:{_CATEGORY_NOUNS})(?: (?:{_KEY_WORDS}))?")
_MEASUREMENT = re.compile(
    r"\b(?:year|yr|month|week|weekday|day|hour|time|date|season|age|count|total|amount|price|cost|income"
    r"|salary|score|size|height|weight|length|duration|population|balance|rate|quantity|area|volume|width"
    r"|depth|distance|speed|temperature|pressure|bp|bmi|cholesterol|glucose|dose|cm|mm|kg)s?\b"
    r"|^(?:n|num|number of) "
)

_WEIGHT = re.compile(
    r"(?:sample|sampling|row|case|class|instance|observation|obs|record|example|survey|frequency|freq)"
    r" ?(?:weights?|wgt|wt)|[afip]weights?"
)

_BIRTH = re.compile(
    r"birth|\b(?:dob|d o b|born|b ?day|bdate|dn|ddn|geb|fnac)\b|brth|geburt|geboren|geboorte|naiss|nacim|nascim|nascita"
    r"|födelse|fødsel|syntym|urodz|narozen|szület|doğum|dogum|lahir|рожд|出生|生日|生年|誕生|생년|생일|ميلاد"
)
_TIME = re.compile(
    r"\b(?:date|time|t|ts|dt|ds|epoch|unix|day|week|month|period|step)\b"
    r"|\b(?:datum|zeit|fecha|data|yyyymm(?:dd)?|ymd)\b"
    r"|timestamp|timestep|datetime|date$| at$|日期|时间|日付|дата"
)
_EVENT_TIME = re.compile(
    r"^(?:date|time|date ?time|day|week|month|period|ds|dt|ts|index|datum|fecha|data|日期|时间|日付|дата)$|timestamp"
    r"|\b(?:sale|sold|order|transaction|trade|purchase|invoice|event|visit|observ|measure|record|report|creat|sampl)"
)
_TIME_STEP = re.compile(r"(?:t|time|day|week|month|period|step|time ?step)(?: (?:index|idx|no|num|number|id))?")


@lru_cache(maxsize=1 << 15)
def normalize_name(name: str) -> str:
    """Return `name` in lower case, with one space between words."""
    return _WORD_BREAK.sub(" ", name).strip().lower()


def has_identifier_name(name: str) -> bool:
    return name.startswith(f"{UNNAMED}0") or bool(_IDENTIFIER.fullmatch(normalize_name(name)))


def has_entity_name(name: str) -> bool:
    """Return True for a name such as `patient_id`, `subject` or `device serial`."""
    return bool(_ENTITY.fullmatch(normalize_name(unicodedata.normalize("NFKC", name))))


def has_category_name(name: str) -> bool:
    """Return True for a name such as `city` or `product_type_id`."""
    return bool(_CATEGORY.fullmatch(normalize_name(name)))


def has_measurement_name(name: str) -> bool:
    """Return True for a name such as `year`, `income` or `visit_count`."""
    return bool(_MEASUREMENT.search(normalize_name(name)))


def has_weight_name(name: str) -> bool:
    """Return True for a name such as `sample_weight`, but not for `weight`, which is usually a measurement."""
    return bool(_WEIGHT.fullmatch(normalize_name(name)))


def has_birth_name(name: str) -> bool:
    return bool(_BIRTH.search(normalize_name(name)))


def has_time_name(name: str) -> bool:
    return bool(_TIME.search(normalize_name(name)))


def has_event_time_name(name: str) -> bool:
    """Return True if `name` denotes the time at which a row was recorded, such as `date` or `order_date`."""
    return bool(_EVENT_TIME.search(normalize_name(name)))


def has_time_step_name(name: str) -> bool:
    return bool(_TIME_STEP.fullmatch(normalize_name(name)))
