"""The 21 guiding templates of the APASI paper's Table 4."""

import re

from apasi.text.grammar import is_plural, is_uncountable, plural, with_article

TEMPLATES = (
    "A {} appears",
    "There is a {}",
    "There are {}",
    "{} can also be seen",
    "{} can be seen",
    "You can see a {}",
    "There are multiple {}",
    "Several {} can be observed",
    "Some {} are present",
    "Among the items, there is a {}",
    "In the image, there is a {}",
    "On the right, there is a {}",
    "On the left, a {} is present",
    "In the center, you see a {}",
    "At the top, there is a {}",
    "At the bottom, a {} is visible",
    "In the background, a {} can be seen",
    "In the foreground, there is a {}",
    "To the side, a {} is located",
    "Near the edge, a {} appears",
    "Close to the center, a {} is seen",
)
ONE = re.compile(r"\ban? \{\}")


def fill(template: str, guide: str, grammar: bool) -> str:
    """The paper fills in the bare word ("There are cup"); `grammar` makes it fit."""
    if not grammar:
        return template.replace("{}", guide)
    template = template[0].lower() + template[1:]
    if is_uncountable(guide):
        template = re.sub(r"\b(multiple|several)\b", "some", template).replace(" are ", " is ")
    elif not ONE.search(template):
        guide = plural(guide)
    elif is_plural(guide):
        template = re.sub(r"\bis ", "are ", template).replace("appears", "appear")
    else:
        guide = with_article(guide)
    text = ONE.sub("{}", template).replace("{}", guide)
    return text[0].upper() + text[1:]
