"""Texts that teach only sentences and entities: tables, forms, amounts, and abbreviations before a stop.

Edited prose has few of them, so they are made from its entities and sentences.
"""

import random
import string

from editing import followed_by, plain_words, without_syntax
from layouts import Stock, Text, entities_in
from sentences import Sentence, Word

_CODES = ["USD", "EUR", "GBP", "CHF", "JPY", "CAD", "AUD", "INR", "CNY", "SEK", "NOK", "DKK", "PLN", "BRL"]
_CODES += ["MXN", "ZAR", "NZD", "SGD", "HKD", "AED", "KRW", "CZK"]
_CURRENCIES = ["dollars", "euros", "euro", "yen", "francs", "rupees", "pesos", "yuan", "kronor", "roubles"]
_CURRENCIES += ["pounds sterling", "US dollars", "Swiss francs", "cents", "pence", "rand", "dirhams"]
_SYMBOLS = "$£€¥"
_DATE_FORMS = [
    "{m:02}/{d:02}/{y}",
    "{d:02}/{m:02}/{y}",
    "{m}/{d}/{y}",
    "{m}/{d}/{yy:02}",
    "{y}-{m:02}-{d:02}",
]
_DATE_FORMS += ["{y}-{m:02}-{d:02}", "{d:02}.{m:02}.{y}", "{d:02}-{m:02}-{y}", "{y}/{m:02}/{d:02}"]
_HEADERS = {
    "PERSON": ["Name", "Customer", "Author", "Contact", "From", "To", "Owner", "Employee", "Patient", "Cc"],
    "GPE": ["City", "Country", "Location", "Office", "Place", "State", "Destination", "Town"],
    "ORG": ["Company", "Employer", "Supplier", "Client", "Organization", "Vendor", "Publisher"],
    "DATE": ["Date", "Due", "Born", "Start date", "Sent", "Issued", "Date of birth", "Expires", "Updated"],
    "MONEY": ["Amount", "Price", "Total", "Balance", "Salary", "Fee", "Cost", "Revenue"],
    "CARDINAL": ["Quantity", "Count", "Qty", "Units", "Score"],
    "PERCENT": ["Share", "Rate", "Growth", "Discount"],
    "phrase": ["Subject", "Item", "Description", "Notes", "Status", "Title", "Department", "Role"],
    "code": ["Phone", "Tel", "ID", "Reference", "Account", "Fax", "Invoice no."],
}
_COLUMN_WEIGHTS = [5, 4, 3, 3, 3, 1, 1, 3, 1.5]
# Nouns that are followed by a letter, as in "plan A".
_LETTERED = ["plan", "type", "grade", "appendix", "exhibit", "section", "group", "class", "block", "option"]
_LETTERED += [
    "schedule",
    "model",
    "row",
    "terminal",
    "platform",
    "zone",
    "building",
    "team",
    "series",
    "wing",
]
_SHORTENED = {
    "ORG": ["Inc.", "Inc.", "Ltd.", "Corp.", "Co.", "Bros.", "L.P.", "S.A."],
    "GPE": ["U.S.", "U.S.", "U.K.", "U.S.A.", "D.C.", "L.A.", "U.A.E.", "N.Y.", "Calif.", "Fla."],
    "FAC": ["St.", "St.", "Ave.", "Rd.", "Blvd.", "Dr."],
    "PERSON": ["Jr.", "Sr."],
}


def _money(rng: random.Random) -> list[Word]:
    amount = round(10 ** rng.uniform(0.3, 6), rng.choice([0, 0, -1]) if rng.random() < 0.7 else 2) or 5
    number = rng.choice(["{:,.0f}", "{:.0f}", "{:,.2f}"]).format(amount)
    if rng.random() < 0.15:
        number = f"{rng.uniform(1, 90):.{rng.randint(0, 1)}f} {rng.choice(['million', 'billion'])}"
    code, name = rng.choice(_CODES[:3] * 5 + _CODES), rng.choice(_CURRENCIES[:2] * 3 + _CURRENCIES)
    forms = [f"{code} {number}", f"{number} {code}", f"{number} {name}", f"{number} {rng.choice(_SYMBOLS)}"]
    return plain_words(rng.choices(forms, [4, 2, 4, 0.5])[0], "MONEY")


def _date(rng: random.Random) -> list[Word]:
    year, day, month = rng.randint(1930, 2035), rng.randint(1, 28), rng.randint(1, 12)
    return plain_words(rng.choice(_DATE_FORMS).format(y=year, yy=year % 100, d=day, m=month), "DATE")


def _cell(stock: Stock, kind: str, rng: random.Random) -> list[Word]:
    if kind == "code":
        pattern = rng.choice(["###-###-####", "(###) ###-####", "+## ### #######", "AB-#####", "########"])
        return plain_words("".join(rng.choice(string.digits) if mark == "#" else mark for mark in pattern))
    if kind == "MONEY" and rng.random() < 0.4:
        # OntoNotes leaves the symbol out of a plain amount.
        return [*plain_words(rng.choice(_SYMBOLS)), *plain_words(f"{rng.uniform(1, 9000):,.2f}", "MONEY")]
    if kind == "MONEY" or (kind == "DATE" and rng.random() < 0.7):
        return _money(rng) if kind == "MONEY" else _date(rng)
    if kind in ("CARDINAL", "PERCENT"):
        return plain_words(str(rng.randint(1, 99)) + "%" * (kind == "PERCENT"), kind)
    while len((piece := rng.choice(stock.entities.get(kind) or stock.noun_phrases)).words) > 4:
        pass
    return followed_by(without_syntax(piece.words), "")


def table(stock: Stock, rng: random.Random) -> Text:
    """Return the rows of a table, each as a sentence."""
    kinds = rng.choices(list(_HEADERS), _COLUMN_WEIGHTS, k=rng.randint(2, 4))
    rows = [[_cell(stock, kind, rng) for kind in kinds] for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.5:
        rows.insert(0, [plain_words(rng.choice(_HEADERS[kind])) for kind in kinds])
    style = rng.choices(["\t", "   ", "|", ","], [5, 2, 3, 1])[0]
    text = []
    for row in rows:
        words = plain_words("| ") * (style == "|")
        for cell in row:
            if style.isspace():
                words += followed_by(cell, style)
            else:
                words += [*followed_by(cell, " " * (style == "|")), *plain_words(f"{style} ")]
        text.append(Sentence(words[:-1] if style == "," else words).followed_by("\n"))
    return text


def form(stock: Stock, rng: random.Random) -> Text:
    """Return lines with a key and a value, as in a form or the header of a mail."""
    gap, case = rng.choice([" "] * 5 + ["\t", "  "]), rng.choice([str, str, str, str.upper])
    text = []
    for kind in rng.choices(list(_HEADERS), _COLUMN_WEIGHTS, k=rng.randint(1, 5)):
        key = followed_by(plain_words(case(rng.choice(_HEADERS[kind])) + ":"), gap)
        text.append(Sentence([*key, *_cell(stock, kind, rng)]).followed_by("\n"))
    return text


def amounts(stock: Stock, rng: random.Random) -> Text:
    """Return a sentence whose sum of money, or whose date, is written in another way."""
    wanted = rng.choice(["MONEY", "DATE"])
    while True:
        words = without_syntax(rng.choice(stock.sentences).words)
        for start, end, label in entities_in(words):
            is_day = 2 <= end - start <= 4 and any(word.text.isdigit() for word in words[start:end])
            if label == wanted and (label == "MONEY" or (is_day and words[start - 1].text == "on")):
                start -= start > 0 and words[start - 1].text in _SYMBOLS
                new = followed_by(_money(rng) if label == "MONEY" else _date(rng), words[end - 1].after)
                return [Sentence([*words[:start], *new, *words[end:]])]


def shortened_ending(stock: Stock, rng: random.Random) -> Text:
    """Return a sentence whose full stop also ends an abbreviation or a letter, and the sentence after it."""
    wanted = rng.choices(["letter", "GPE", "ORG", "FAC", "PERSON", "TIME"], [4, 3, 3, 1.5, 0.5, 1])[0]
    while True:
        *words, stop = rng.choice(stock.sentences).words
        start, end, label = [(0, 0, ""), *entities_in(words)][-1]
        label = label if end == len(words) else "letter" if words[-1].tag == "NN" else ""
        if stop.text == "." and label == (wanted if wanted != "FAC" else "GPE"):
            break
    words = without_syntax(words)
    if wanted == "letter":
        noun = rng.choice(_LETTERED) if rng.random() < 0.5 else words[-1].text
        words[-1:] = Word(noun, " ", "O"), Word(rng.choice("AAABBBCCCDDEFGKXYZ") + ".", "", "O")
    elif wanted == "TIME":
        words[start:] = plain_words(f"{rng.randint(1, 12)} {rng.choice('ap')}.m.", "TIME")
    elif wanted == "GPE":
        words[start:] = [Word("the", " ", "O"), Word(rng.choice(_SHORTENED["GPE"]), "", "B-GPE")]
    else:
        name = [word._replace(entity=word.entity[:2] + wanted) for word in words[start:]]
        words[start:] = [*followed_by(name, " "), Word(rng.choice(_SHORTENED[wanted]), "", f"I-{wanted}")]
    if rng.random() < 0.3:  # as the treebanks and, for some words, spaCy's tokenizer have it
        words[-1:] = words[-1]._replace(text=words[-1].text[:-1]), Word(".", "", "O")
    return [
        Sentence(words).followed_by(" "),
        rng.choice(stock.short if rng.random() < 0.7 else stock.sentences),
    ]


def shortened_before_a_noun(stock: Stock, rng: random.Random) -> Text:
    """Return such an ending before a common noun, whose capital makes it look like part of a name."""
    while (following := rng.choice(stock.sentences)).words[0].tag not in ("NN", "NNS", "JJ", "VBG"):
        pass
    return [shortened_ending(stock, rng)[0], following]
