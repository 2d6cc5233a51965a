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


def fill(template: str, guide: str, grammar: bool) -> str:
    """The paper fills in the bare word ("There are cup"); `grammar` makes it fit."""
    if not grammar:
        return template.format(guide)
    template = template[0].lower() + template[1:]
    if is_uncountable(guide):
        agreeing = re.sub("multiple|several", "some", template).replace(" are ", " is ")
        text = agreeing.replace("a {}", "{}").format(guide)
    elif "a {}" not in template:
        text = template.format(plural(guide))
    elif is_plural(guide):
        agreeing = template.replace("is ", "are ").replace("appears", "appear")
        text = agreeing.replace("a {}", guide)
    else:
        text = template.replace("a {}", with_article(guide))
    return text[0].upper() + text[1:]
