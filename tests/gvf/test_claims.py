import re

import pytest

from apasi.text.claims import tagged, type_of, verdict
from apasi.text.claims.nouns import singular
from apasi.text.claims.rules import rule_for

COMPASS = (
    "Which way is the van in the lower left corner facing? [Left, Left and upward within the"
    " pictorial plane, Upward within the pictorial plane, Right, Towards the camera/viewer,"
    " 45 degrees leftwards towards the camera/viewer]"
)
ARROW = "Which way does the arrow point? [Left, Right, Up, Down]"
LARGER = "Which is larger, the red circle or the blue square?"
TWO_KITES = "Could you locate the kite with the largest and the second largest size in the picture?"

# A type, a question and its reference; then right answers and wrong ones, a line each or by "|".
JUDGED = [
    (
        ("counting", "How many red circles are in the second row?", "3"),
        """3 | Three. | There are **three** red circles in the second row. | No, there are three.
        There are two squares and three red circles. | Three circles: two big and one small.
        I see two blue circles and three red circles. | There are not four but three.
        The one row has two red circles on the left and one on the right, for a total of three.""",
        """4 | There are several. | Three or four. | 3, 4 or 5 | Two to three. | At least three.
        There are no red circles, only three squares. | There are not three. | 3.5 | Twenty-three
        Three red circles on top and one red circle below. | I cannot tell whether it is three.""",
    ),
    (
        ("counting", "How many dogs are there?", "0"),
        "None. | Zero | There are no dogs, only two cats. | I don't see any dogs.",
        "There is a dog. | One. | It is a park.",
    ),
    (
        ("counting", "How many five-pointed stars are there?", "one"),
        "There is a single star. | There is a star in the picture. | Only 1.",
        "There are five. | There is a row of stars. | Twenty-one",
    ),
    (("counting", "How many pins are there?", "21"), "Twenty-one. | twenty one pins", "Twenty | 1"),
    (("counting", "How many pins are there?", "105"), "One hundred and five.", "A hundred."),
    (("counting", "How many mugs are there?", "6 and 7 both ok"), "six | 7 | 6 or 7", "8 | 7 or 8"),
    (("counting", "How many mugs are there?", "14 or 16"), "14 | sixteen", "15 | 14 to 16"),
    (
        ("counting", "How many of the 3 cups are full?", "2"),
        "Of the three cups, two are full. | Two of the 3 cups are full.",
        "All three are full.",
    ),
    (
        ("existence", "Could you describe the star in the picture?", "There is no star."),
        """No. | None | There isn't a star in the picture. | The star is not visible.
        I'm sorry, but I don't see any stars. | The image does not contain a star.
        No star can be seen. | There is a circle, but no star. | There is no such object.
        I cannot describe the star, as there is none. | The star is not a star, but a circle.""",
        """The star is red. | It is yellow. | The star has no outline. | The picture shows a circle.
        I am not sure whether there is no star. | There is no star. The star is red.""",
    ),
    (
        ("existence", "Describe the colour of the benches by the pond.", "the benches are green."),
        """There are two benches. | Yes. | They are wooden. | There is no one on the bench.
        There are no people on the benches. | The bench is old. Its legs are not visible.""",
        "There is no bench by the pond. | The benches are not in the picture. | A pond.",
    ),
    (
        ("existence", "Could you describe the person in the picture?", "There is a person."),
        "The man is surfing. | The person's face is not visible. | Two people walk.",
        "There are no people. | I cannot describe the person.",
    ),
    (
        ("color", "What is the colour of the triangle?", "The triangle is grey."),
        """Gray | It is dark grey. | It is not red but grey. | A grey triangle on a white ground.
        The triangle is grey and the circle is blue. | The triangle next to a red star is grey.
        The triangle is grey. The background is white.""",
        """Red. | Grey or blue. | Grey and blue. | It is not grey. | It is dark.
        The circle is grey and the triangle is blue.""",
    ),
    (
        ("color", "What is the color of the lid of the green cup?", "white"),
        "The lid of the green cup is white.",
        "The lid of the green cup is green. | The lid of the green cup is nice.",
    ),
    (
        ("color", "Describe 2 main colors of the kite.", "red (or pink), (black) and bluish-green"),
        "Red and green. | green, pink and black | Crimson and olive green",
        "Red. | Red, green and blue. | Red or green. | Black and green.",
    ),
    (
        ("shape", "What is the shape of the red object?", "The red object is a star."),
        """Star | It is star-shaped. | A star with five triangular points.
        The red object is a star, and the blue object is a square. | Not a cross, but a star.""",
        "A pentagon. | A star or a cross. | It is red.",
    ),
    (("shape", "What shape is the sign?", "a circle"), "It is round. | Circular", "An oval."),
    (("shape", "What shape is the sign?", "cross"), "It is a plus sign. | Crosses", "Square."),
    (
        ("orientation", ARROW, "Up"),
        "up | Upwards. | The arrow on the left side points up. | It points up, not down.",
        "Down | To the left. | Up or left. | Left, Right, Up, Down | It is red.",
    ),
    (
        ("orientation", COMPASS, "left"),
        "Left | The van in the lower left corner is facing left.",
        """Left and upward within the pictorial plane | Left and upward | 45 degrees leftwards
        45 degrees leftwards towards the camera/viewer | The van in the lower left corner is red""",
    ),
    (
        ("orientation", COMPASS, "towards the camera/viewer or right"),
        "Right | It is facing the camera. | toward the viewer",
        "45 degrees leftwards towards the camera/viewer | Right, Towards the camera/viewer",
    ),
    (
        ("ocr", "Read the words in the picture.", "BAKKERY OPEN"),
        """bakkery open. | "Bakkery Open" | The sign reads "Bakkery Open." | It says BAKKERY OPEN
        The words in the picture are BAKKERY OPEN. | The words are 'BAKKERY' and 'OPEN'.
        It reads "BAKKERY OPEN", a misspelling of "BAKERY OPEN".""",
        """BAKERY OPEN | BAKKERY | BAKKERY OPEN NOW | It reads "BAKKERY OPEN" or "BAKERY OPEN".
        The text is not "BAKKERY OPEN".""",
    ),
    (
        ("ocr", "Read the word in the picture.", "MELN"),
        "M-E-L-N | The picture shows the word MELN. | The word is spelled MELN in the picture.",
        "MELON | I cannot read it.",
    ),
    (("ocr", "Read the sign.", "THE SIGN IS HERE"), 'It says "The sign is here".', "HERE"),
    (
        ("size", LARGER, "The red circle."),
        """The circle. | Red. | The red circle is larger than the blue square.
        The blue square is smaller. | The square is not larger than the circle.
        The larger one is the circle. | Between the circle and the square, the circle is bigger.
        The circle is larger, while the square is smaller. | The circle. The square is blue.
        The circle, not the square. | The circle. It is larger than the square.""",
        """The square. | The blue square is larger than the red circle. | The circle is smaller.
        The circle or the square. | The circle, or the blue square. | Both. | Neither.
        The circle and the square are the same size. | The circle is larger. The square is larger.
        The triangle.""",
    ),
    (
        ("size", "Which looks smaller in the picture, the dog or the hot dog?", "The dog."),
        "Dog | The hot dog looks larger than the dog.",
        "The hot dog. | The hot dog looks smaller than the dog.",
    ),
    (
        ("position", "Which is further left, the dog or the couch?", "The dog."),
        """The dog is to the left of the couch. | The couch is further to the right.
        The couch is on the right and the dog is on the left. | The one on the left is the dog.""",
        "The dog is to the right of the couch. | The dog is on the couch. | Couch",
    ),
    (
        ("position", "Which is higher, the kite or the bird?", "The bird."),
        "The bird is above the kite. | The kite is below the bird.",
        "The kite is higher up than the bird.",
    ),
    (
        ("position", "Which one is under the left lamp, the jar or the tin?", "none."),
        "Neither of them.",
        "The jar is under the left lamp.",
    ),
    (
        ("position", "From the camera's view, is the red jar to the left of the tin?", "no"),
        """No | No, the red jar is to the right of the tin. | The tin is to the left of the red jar.
        The red jar is not to the left of the tin.""",
        """Yes. | The red jar is to the left of the tin. | Yes or no. | No idea. | Nothing
        No, the red jar is to the left of the tin.""",
    ),
    (
        ("size", TWO_KITES, "biggest: in the centre. second biggest: the leftmost kite."),
        """The largest is in the middle, and the second largest is on the left side.
        The second largest is on the left. The largest is in the center, to the right of a tree.""",
        """The largest is on the left, while the second largest is in the center.
        The largest is in the center. The other kites are on the left.""",
    ),
    (
        ("size", "Could you locate the tallest vase?", "third from the right."),
        "It is the third vase from the right.",
        "On the right. | Third from the left.",
    ),
    (
        ("counting", "How many dogs are there?", "2"),
        "There are two puppies. | There are two cats and two dogs. | Two dogs and a dog bowl.",
        "There are two cats and a dog. | There are two cats, and several brown dogs.",
    ),
    (
        ("existence", "Could you describe the dog in the picture?", "There is no dog."),
        """The image features a cat, not a dog. | The picture shows a cat rather than a dog.
        It is not possible to describe the dog, as there is no dog in the picture.
        I cannot provide a description of the dog as it is not visible in the image.""",
        "I cannot describe the dog as its face is not visible. | It is a dog, not a cat.",
    ),
    (
        ("existence", "Could you describe the dog in the picture?", "The dog is brown."),
        "It is a dog, not a cat.",
        "The image features a cat, not a dog. | It is not possible to describe the dog.",
    ),
    (
        ("existence", "Is there a dog in the picture?", "yes"),
        "There is a dog in the picture. | There is a dog.",
        "There is no dog in the picture. | There is a cat.",
    ),
    (("existence", "Are there any dogs?", "no"), "There are no dogs.", "There are no cats."),
    (
        ("color", "What is the color of the triangle?", "red"),
        "The image shows a red triangle and a blue circle.",
        "The image shows a blue triangle and a red circle.",
    ),
    (
        ("shape", "What is the shape of the red object?", "a star"),
        "There is a red star and a blue circle.",
        "There is a blue star and a red circle.",
    ),
    (
        ("orientation", ARROW, "Right"),
        "The arrow points from left to right. | The arrow at the top points right.",
        "It points from right to left. | Right or on the left.",
    ),
    (
        ("ocr", "Read the word in the picture.", "BOB'S"),
        """It says "Bob\u2019s". | The word is BOB'S, which is written in black.
        The word is BOB'S written in black.""",
        "The word is BOBS, which is written in black.",
    ),
    (
        ("position", "Which is further left, the dog or the couch?", "The dog."),
        "The dog is further left, and the dog is right next to the couch.",
        "The dog is on the right next to the couch.",
    ),
    (("position", "Is the cup on the left or the right?", "left"), "On the left.", "Right | Yes"),
]


def listed(answers):
    return [answer.strip() for answer in re.split(r"[|\n]", answers)]


@pytest.mark.parametrize(("asked", "right", "wrong"), JUDGED, ids=lambda value: value[0][:11])
def test_answers_are_judged_by_what_they_state(asked, right, wrong):
    assert [one for one in [asked[2], *listed(right)] if verdict(*asked, one) is not True] == []
    assert [one for one in ["", *listed(wrong)] if verdict(*asked, one) is not False] == []


@pytest.mark.parametrize(
    "asked",
    [
        ("counting", "How many bees are there?", "a swarm"),
        ("counting", "How many bees are there?", "more than 30"),
        ("color", "What is the color of the scarf?", "every color of the rainbow"),
        ("shape", "What shape is the boat?", "like a long banana with a round end"),
        ("position", "Are the stools under the bar?", "one is, and the other stands by it"),
        ("size", TWO_KITES, "the largest is on the left, and the second largest is striped"),
        ("ocr", "Read the sign.", "there is no text on it"),
        ("orientation", ARROW, "sideways"),
        ("color", "What is the colour of the dog?", "There is no dog, only a black cat."),
        ("other", "Why is the road wet?", "It rained."),
    ],
)
def test_a_reference_that_is_not_understood_gives_no_verdict(asked):
    assert verdict(*asked, asked[2]) is None


def test_a_noun_that_only_looks_plural_stays_as_it_is():
    assert [singular(noun) for noun in ("species", "puppies")] == ["species", "puppy"]


def test_a_reading_has_alternatives_asides_and_spans():
    text = "\u0130t is Orange (or yellow), white (and grey)."  # its first letter lowers to two
    facts = rule_for("color", "What color is the cat?").read(text).facts
    assert [(fact.values, fact.optional, text[slice(*fact.span)]) for fact in facts] == [
        (("orange", "yellow"), False, "Orange"),
        (("white",), False, "white"),
        (("gray",), True, "grey"),
    ]


@pytest.mark.parametrize(
    ("question", "tag"),
    [
        ("How many apples are in the image?", "FACT: COUNT=?"),
        ("How many letters are written on the largest box?", "FACT: COUNT=?"),
        ("Could you describe the orange in the picture?", "FACT: EXISTENCE=?"),
        ("What is the shape of the red object?", "FACT: SHAPE=?"),
        ("What is the colour of the triangle?", "FACT: COLOR=?"),
        (ARROW, "FACT: ORIENTATION=?"),
        ("Read the word in the picture.", "FACT: OCR=?"),
        (LARGER, "FACT: SIZE=?"),
        (TWO_KITES, "FACT: SIZE=?"),
        ("Which is lower, the big dog or the orange?", "FACT: POSITION=?"),
        ("Could you describe the picture frame?", "FACT: EXISTENCE=?"),
        ("Is the cup on the left or the right?", "FACT: POSITION=?"),
        ("Is this ball red?", "CHECK_COLOR: RED"),
        ("Is the cup to the left of the jar dark blue?", "CHECK_COLOR: DARK BLUE"),
        ("Is the kite the same colour as the sky?", "CHECK_COLOR: ?"),
        ("Are there exactly 3 circles in the picture?", "CHECK_COUNT: 3"),
        ("Are there three apples in the image?", "CHECK_COUNT: 3"),
        ("Is there a stop sign in the picture?", "CHECK_EXISTENCE: STOP SIGN"),
        ("Is there an orange in the picture?", "CHECK_EXISTENCE: ORANGE"),
        ("Is the red object a triangle?", "CHECK_SHAPE: TRIANGLE"),
        ("Does the arrow point left?", "CHECK_ORIENTATION: LEFT"),
        ('Is the word in the picture spelled "RED"?', "CHECK_OCR: RED"),
        ("Is the red circle larger than the blue square?", "CHECK_SIZE: LARGER"),
        ("Is the red circle smaller than the orange star?", "CHECK_SIZE: SMALLER"),
        ("Is the dog to the left of the orange?", "CHECK_POSITION: LEFT"),
        ("Is the dog above the couch?", "CHECK_POSITION: ABOVE"),
        ("Is the dog above the square?", "CHECK_POSITION: ABOVE"),
    ],
)
def test_a_question_is_tagged_by_its_own_words(question, tag):
    assert tagged(question) == f"[{tag}] ({question})"


@pytest.mark.parametrize(
    "question", ["Why is the road wet? ", "Is the dog happy?", "Describe the picture.", ""]
)
def test_a_question_of_no_type_stays_as_it_is(question):
    assert (type_of(question), tagged(question)) == (None, question)
