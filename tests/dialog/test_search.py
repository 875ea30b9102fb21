import json
import math
import subprocess

import pytest
from shapely.geometry import Point, shape

from autofly.checkpoint import Checkpoint
from autofly.dialog import handover
from autofly.dialog.conversation import Dialog, Spot, answer
from autofly.dialog.geo import View
from autofly.dialog.maps import Map
from autofly.dialog.memory import Memory
from autofly.dialog.navigator import Navigator
from autofly.dialog.settings import Settings
from autofly.errors import InputError
from autofly.instructions import FOLLOW_GUIDANCE
from autofly.wire import Destination
from support import maps
from support.commands import AUTOFLY, result

START = View(0j, 40, 0.0)
SQUARES = [
    ("red", 100, 90),
    ("red", 340, 90),
    ("red", 150, 195),
    ("red", 150, 165),
    ("blue", 120, 300),
    ("red", 170, 330),
]


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    return Map(maps.write(tmp_path_factory.mktemp("maps") / "map.tif", SQUARES))


def near(view, *way):
    return abs(view.centre - maps.point(*way)) < 3


def test_a_rejected_candidate_is_left_and_the_search_goes_on(ground):
    first, second, unconfirmed = (
        Navigator(ground, maps.ByColour(rejects), settings=Settings(without=off)).follow(
            START, "the red roof at 3 o'clock"
        )
        for rejects, off in ((0, ()), (1, ()), (1, ("confirmation",)))
    )
    assert (first.status, len(first.looks), near(first.path[-1], 100, 90)) == ("found", 1, True)
    assert (len(second.looks), near(second.path[-1], 340, 90), near(second.rejected[0], 100, 90)) == (3, True, True)
    assert unconfirmed.path == first.path
    assert (first.path[-1].heading, first.path[-1].side) == (0, pytest.approx(44, abs=3))


def test_distances_landmarks_and_misses(ground):
    follow = Navigator(ground, maps.ByColour()).follow
    assert near(follow(START, "go 350 m east to the red roof").path[-1], 340, 90)
    assert near(follow(START, "it's the red roof north of the blue pond").path[-1], 170, 330)
    missed = follow(START, "the blue pond at 2 o'clock")
    assert (missed.status, near(missed.path[-1], 130, 60)) == ("not_found", True)
    assert follow(START, "you have arrived", ["the red roof"]).path[-1] == START


def test_the_grid_stays_with_the_ground(ground):
    memory = Memory(ground, Settings())
    memory.note(View(0j, 400), [[f"{row}{column}" for column in range(5)] for row in range(5)])
    grid = memory.grid(View(80j, 400, math.pi / 2))  # a cell to the east, and facing east
    assert (grid[0], grid[1]) == (["unknown"] * 5, ["04", "14", "24", "34", "44"])
    assert len({picture.size for picture in memory.pictures(START).values()}) == 4
    assert list(Memory(ground, Settings(without={"scales", "trail"})).pictures(START)) == ["main"]


def test_two_alike_are_put_to_the_person_and_no_moves_on(ground, tmp_path):
    navigator, dialog = Navigator(ground, maps.ByColour()), Dialog(start=Spot(**maps.ORIGIN._asdict()))
    asked = answer(navigator, dialog, "go south to the red roof")
    assert (asked.dialog.status, len(asked.dialog.offered)) == ("ambiguous", 2)
    with pytest.raises(InputError, match="say A or B"):
        answer(navigator, asked.dialog, "yes")
    assert answer(navigator, asked.dialog, "B.").dialog.offered == asked.dialog.offered[1:]
    (file := tmp_path / "two.geojson").write_text(json.dumps(asked.geojson()))
    with pytest.raises(InputError, match=r"ambiguous; .* --pick A or B"):
        handover.read(file, None)
    assert handover.read(file, "b").latitude == asked.dialog.offered[1].latitude

    first = answer(navigator, dialog, "go east to the red roof").dialog
    assert near(answer(navigator, first, "No").dialog.offered[0].view(ground.plane), 340, 90)
    corrected = answer(navigator, first, "That's not it, go to 10 o'clock, it's the blue one")
    assert near(corrected.dialog.offered[0].view(ground.plane), 120, 300)
    assert answer(navigator, first, "Yes please!").dialog.status == "confirmed"
    assert "141 m away at 45 degrees" in answer(navigator, first, "go 100 m north to the barn").summary()["message"]
    assert "off the map" in answer(navigator, dialog, "go 2 km north").summary()["message"]
    assert answer(navigator, first, "now turn left").dialog.start.heading == pytest.approx(math.pi / 2, abs=0.03)


def test_a_conversation_at_the_terminal_overwrites_nothing(ground, tmp_path):
    (tmp_path / "dialog.geojson").write_text("mine")
    command = [
        AUTOFLY,
        "dialog",
        "--map",
        ground.path,
        "--start",
        "48,11",
        "--heading",
        "90",
        "--perceiver",
        "none",
        "--json",
    ]
    typed = "go 100 m north\n?!\nturn right, and go 50 m to the shed\nyes\n"
    done = json.loads(subprocess.run(command, input=typed, cwd=tmp_path, capture_output=True, text=True).stdout)
    assert (done["status"], done["destination"], (tmp_path / "dialog.geojson").read_text()) == (
        "confirmed",
        "the shed",
        "mine",
    )
    outline = shape(json.loads((tmp_path / done["geojson"]).read_text())["features"][1]["geometry"])
    assert outline.centroid.distance(Point(maps.away(math.hypot(100, 50), 26.565)[::-1])) < 1e-5
    assert (outline.exterior.is_ccw, done["side"]) == (True, 40)


@pytest.mark.parametrize(
    ("description", "known"),
    {
        "the red car": True,
        "a lorry next to the pond": True,
        "the car park": False,
        "the dry river bed": False,
        "the barn and avoid the car": False,
        "the house with a car": False,
        None: False,
    }.items(),
)
def test_only_what_the_policy_knows_is_looked_for(description, known):
    place = Destination(latitude=0, longitude=0, side=40, description=description)
    text, stand_off = handover.mission(place, Checkpoint.open("nano").card())
    assert (text, stand_off) == (
        (f"fly to {description}", None)
        if known
        else (FOLLOW_GUIDANCE, pytest.approx(33.3 if description else 12, abs=0.1))
    )


@pytest.mark.parametrize(("side", "sought"), [(4, True), (40, False)])
def test_an_open_vocabulary_seeks_any_thing_but_no_place(side, sought):
    place = Destination(latitude=0, longitude=0, side=side, description="the fountain")
    text, stand_off = handover.mission(place, Checkpoint.open("small").card())
    assert (text == "fly to the fountain", stand_off is None) == (sought, sought)


def test_siglip_finds_an_object_in_the_embedded_world_and_the_drone_arrives(tmp_path):
    flown = result("dialog", "demo", cwd=tmp_path)
    assert (flown["located"], flown["successes"], (tmp_path / flown["picture"]).exists()) == (1, 1, True)
