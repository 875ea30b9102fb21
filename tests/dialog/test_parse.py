import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly.dialog.parse import by_rules
from autofly.errors import InputError
from support.commands import refusal, result

FACING_EAST = {
    "turn to 3 o'clock": 180,
    "Move towards 10'o clock direction": 30,
    "TURN SIX\u2019O CLOCK": 270,
    "you have to turn to 1:30 o'clock and move forward": 135,
    "half past four": 225,
    "turn 7 hours": 300,
    "it is at your 9.": 0,
    "head south west": 225,
    "go north-northwest": 337.5,
    "fly SE": 135,
    "turn 45 degrees left": 45,
    "turn left 45 degrees": 45,
    "rotate 30° clockwise": 120,
    "fly heading 200": 200,
    "turn left": 0,
    "go slightly right": 120,
    "turn around": 270,
    "turn around, then turn left": 180,
    "turn right and then right again": 270,
    "face north, then turn 30 degrees right": 30,
    "turn right 4 o'clock": 210,
    "turn backwards and head south west": 225,
    "go north until you reach the road, then turn west": 0,
    "the building right ahead is the destination": 90,
    "the north wall of the yard at your 11 o'clock": 60,
    "fly 100 m north and then 100 m east": 45,
    "don't go north, go south to the pond": 180,
    "turn to 3 o'clock, sorry I mean 9 o'clock": 0,
    "fly heading 270 to the red barn": 270,
    "30 degrees west of north": 330,
    "turn to 200 degrees from north": 200,
    "go west from the current position to the pond": 270,
    "head north from the road": 0,
    "go 2.30 kilometers east": 90,
    "go straight, the destination is the building on your left": 90,
    "you are facing north, turn left": 270,
    "fly around the tower": None,
    "No, you can't see it. It is 15 m long.": None,
    "the shed north of the pond": None,
}


@pytest.mark.parametrize(("text", "bearing"), FACING_EAST.items())
def test_directions(text, bearing):
    found = by_rules(text, math.pi / 2).bearing
    assert (found if found is None else round(math.degrees(found), 3) % 360) == bearing


@pytest.mark.parametrize(
    ("text", "destination"),
    {
        "turn to 3 o'clock, it's the grey building past the pond": "the grey building past the pond",
        "Destination is a small shed at your ten o'clock.": "a small shed",
        "Move to 9 o'clock direction, red colored building is your destination.": "red colored building",
        "Head north until you reach an L shaped hall.": "an l shaped hall",
        "the pond at 3 o'clock": "the pond",
        "tennis court, 3 o'clock": "tennis court",
        "fly east to the north parking lot": "the north parking lot",
        "go north to the pond. It's big": "the pond",
        "go east to the barn, do not go to the pond": "the barn",
        "turn left": None,
        "it is " + "nearly " * 130: None,
        "go north to tennis court": "tennis court",
        "No, the destination is not in your view. Go south.": None,
        "Turn to 2 o'clock and move forward to reach the destination.": None,
    }.items(),
)
def test_destinations(text, destination):
    assert by_rules(text, 0).destination == destination


def test_earlier_rounds_landmarks_distances_and_arrivals():
    earlier = ["Go north. The destination is a blue roof.", "Turn left."]
    assert by_rules("Go east to the building.", 0, earlier).destination == "a blue roof"
    assert by_rules("Go east to the red barn.", 0, earlier).destination == "the red barn"
    beside = by_rules("it's the shed west of the pond", 0)
    assert (beside.landmark, beside.landmark_bearing) == ("the pond", pytest.approx(1.5 * math.pi))
    assert [by_rules(f"go {far} north", 0).distance for far in ("1,200 m", "0.3 km", "100 feet")] == [1200, 300, 30.48]
    assert [by_rules(text, 0).distance for text in ("climb to 30 m and go east", "go 1,5 km")] == [None, 1500]
    assert by_rules("you are over a road, look for the pond", 0).nearness == "unknown"
    said = ("You have arrived.", "Yes, go left.", "Once you have reached it, stop.")
    assert [by_rules(text, 0).nearness for text in said] == ["here", "in_view", "unknown"]


@given(
    st.lists(st.sampled_from([*" ".join(FACING_EAST).split(), "#", "(", "1,", "m", "destination", "İ"]), min_size=1),
    st.floats(-7, 7),
)
def test_any_words_give_a_bearing_on_the_circle_or_none(words, heading):
    bearing = by_rules("go " + " ".join(words), heading).bearing
    assert bearing is None or 0 <= bearing <= math.tau


@pytest.mark.parametrize(
    ("typeset", "typed"),
    [
        ("turn 10\u00ba right", "turn 10 degrees right"),
        ("go north\u2013east", "go northeast"),
        ("turn \u221230°", "turn -30°"),
    ],
)
def test_typography_changes_no_bearing(typeset, typed):
    assert by_rules(typeset, 1.0).bearing == by_rules(typed, 1.0).bearing != pytest.approx(1.0)


@pytest.mark.parametrize("text", ["поверни направо", "向北飞 30"])
def test_another_script_is_not_taken_for_a_destination(text):
    with pytest.raises(InputError, match="English"):
        by_rules(text, 0)


def test_most_of_what_people_typed_is_understood(data):
    turns = [by_rules(line, 0) for line in (data / "andh" / "train_instructions.txt").read_text().splitlines()[::4]]
    assert sum(turn.bearing is not None or turn.nearness == "here" for turn in turns) > 0.93 * len(turns)


def test_the_command():
    read = result("dialog", "parse", "turn to 3 o'clock, it's the pond", "--heading", 300)
    assert (read["bearing"], read["destination"]) == (30, "the pond")
    assert result("dialog", "parse", "no", "--heading", 0)["bearing"] is None
    assert "empty" in refusal("dialog", "parse", " ")
