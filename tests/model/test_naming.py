import pytest
from hypothesis import given, strategies

from autofly.model.naming import COLOUR_WORDS, Name, named
from autofly.world import language, targets


@pytest.mark.parametrize(
    ("instruction", "name"),
    {
        "Fly to the RED car!": Name("red", "car"),
        "avoid the blue bus and go to the crimson fire hydrant": Name("red", "fire hydrant"),
        "don't go to the blue car, the red one": Name("red", "car"),
        "behind the trees find the gazebo that is white": Name("white", "gazebo"),
        "take the drone to the stop sign next to the bench": Name(None, "stop sign"),
        "fly over the hedge to the trash can": Name(None, "trash can"),
        "zoom to the cup of coffee": Name(None, "cup of coffee"),
        "the man with a camera to the left of the tree": Name(None, "man with camera"),
        "find the orange": Name(None, "orange"),
        "the big green thing": Name("green", None),
        "fly directly north 20 meters to the go-kart": Name(None, "go kart"),
        "search the field for a black and white dog": Name(None, "black and white dog"),
        "turn left at the tree and go to the bus stop on the right": Name(None, "bus stop"),
        "hover over the ice cream truck": Name(None, "ice cream truck"),
        "approach the person wearing a red jacket slowly": Name(None, "person with red jacket"),
        "target: lemon tree": Name(None, "lemon tree"),
        "find something red": Name("red", None),
        "fly through the trees": None,
        "move forward and avoid the trees": None,
        "fly to the waypoint": None,
    }.items(),
)
def test_the_target_is_told_from_what_else_is_named(instruction, name):
    assert named(instruction) == name


def test_the_worlds_own_sentences_are_read(rng):
    wrong = []
    for target in (*targets.SEEN, *targets.OPEN) * 4:
        name = named(text := language.instruction(rng, target.colour, target.category))
        nouns = language.CATEGORY_WORDS.get(target.category, [target.category])
        if not (name and name.colour == target.colour and name.noun.removeprefix("wooden ") in nouns):
            wrong.append(text)
    assert len(wrong) <= 3, wrong


WORDS = ["the", "red", "one", "of", "with", "stop", "painted", ",", "not", "to", "in", "car"]


@given(strategies.lists(strategies.sampled_from(WORDS) | strategies.text(max_size=4)))
def test_any_text_gives_a_name_or_none(words):
    name = named(" ".join(words))
    assert name is None or (any(name) and name.colour in (None, *COLOUR_WORDS))
