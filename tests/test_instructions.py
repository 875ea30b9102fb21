import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly import Client, Guidance
from autofly.checkpoint import Checkpoint
from autofly.control import HOVER
from autofly.dialog import handover
from autofly.errors import InputError
from autofly.instructions import FOLLOW_GUIDANCE, is_stop_command, parse_instruction
from autofly.model.naming import COLOUR_WORDS, Name
from autofly.model.prompt import Prompts
from autofly.wire import Card, Destination
from autofly.world import language, targets
from support.commands import free_port, refusal
from support.stand_ins import CAMERA


def split_cases(text):
    return [case.strip() for case in text.split("|")]


STOP_COMMANDS = split_cases(
    """stop | hover | hold position | do not move | abort | STOP!!! | Stop. | halt | freeze | wait | pause | hold
    | don't move | don\u2019t move! | please stop | stop now | stop at once | stop right there | stop moving | stooop
    | stop flying | stop the drone | stop the mission | abort mission | abort the flight | cancel | cancel that
    | emergency stop | e-stop | full stop | come to a stop | come to a complete halt | hit the brakes | hover in place
    | hover here | hover at 2 m | hover for 10 seconds | hover at this height | hold your position | hold still
    | hold on | stay | stay put | stay where you are | stand still | stand by | remain in place | maintain position
    | keep still | end the mission | don't go anywhere | do not fly | do not go any further | no more
    | never mind | that's enough
    | stop following the red car | stop flying to the orange bus | stop, there is a person | there is a dog ahead, stop
    | go to the red car, no, stop! | go to the red car stop | wait for the bus | wait, then go to the car
    | do not take off
    | stop before you hit the tree | stop the car | don't move, the red car is coming | please do not move an inch"""
)
REJECTED = split_cases(
    """stay away from the orange bus | go to anything but the orange bus | avoid the orange bus | avoid the trees
    | do not go to the orange bus | don't ever fly to the bus | under no circumstances go to the bus | not the bus
    | fly away from the orange bus | keep your distance from the bus | keep off the grass | stay out of the tent
    | go anywhere except the bus | find something other than the orange bus | anything but the bus | leave the bus
    | never approach the red car | flee from the dog | back away from the car | retreat from the car | no bus
    | don't go to the bus or the car | avoid the bus, the car and the tent | neither the bus nor the car
    | the orange bus is not the target | you must not fly to the bus | I do not really want you to go to the bus
    | go back | come back | return home | go home | land | land now | turn left | turn around | climb | go up | descend
    | fly backwards | fly north | move left 2 m | go down | take off | hello | thanks | please | the | yes | no
    | good morning | what is the weather | how are you | 42 | don't stop | refrain from going to the bus
    | fly to any object except the orange bus | any car but the red one | find a bus that isn't orange | go opposite"""
)
TARGETS = {
    "stop at the red car": Name("red", "car"),
    "hover over the ice cream truck": Name(None, "ice cream truck"),
    "go to the bus stop": Name(None, "bus stop"),
    "the stop sign": Name(None, "stop sign"),
    "find the emergency exit": Name(None, "emergency exit"),
    "fly to the fire escape": Name(None, "fire escape"),
    "go to the no entry sign": Name(None, "no entry sign"),
    "fly to the tent and hold position": Name(None, "tent"),
    "go to the car without stopping": Name(None, "car"),
    "don't stop until you reach the red car": Name("red", "car"),
    "stay away from the orange bus and go to the red car": Name("red", "car"),
    "not the bus but the car": Name(None, "car"),
    "go to the house at the far end": Name(None, "house"),
    "fly to the person holding an umbrella": Name(None, "person with umbrella"),
}
MOTIONS = ["fly forward", "go", "keep going", "go straight ahead", "fly through the trees", FOLLOW_GUIDANCE]


@pytest.mark.parametrize("text", STOP_COMMANDS)
def test_stop_command_is_recognized(text):
    assert is_stop_command(text)


@pytest.mark.parametrize("text", REJECTED)
def test_instruction_without_target_or_supported_motion_is_rejected(text):
    with pytest.raises(InputError, match="names no target"):
        parse_instruction(text)


@pytest.mark.parametrize(("text", "expected"), TARGETS.items())
def test_stop_words_and_negations_do_not_hide_a_target(text, expected):
    parsed = parse_instruction(text)
    assert (parsed.kind, parsed.model_text, parsed.target.name) == ("target", text, expected)


@pytest.mark.parametrize("text", [*MOTIONS, "move forward and avoid the trees"])
def test_forward_motion_reaches_the_model_unchanged(text):
    parsed = parse_instruction(text)
    assert (parsed.kind, parsed.model_text) == ("motion", text)


@pytest.mark.parametrize("text", ["fly forward but stay away from the orange bus", "go ahead, avoiding the bus"])
def test_avoided_object_is_hidden_from_the_model(text):
    assert parse_instruction(text).model_text == FOLLOW_GUIDANCE


@pytest.fixture(scope="module", params=["nano", "small"])
def prompts(request):
    checkpoint = Checkpoint.open(request.param)
    return Prompts(checkpoint.config, checkpoint.tokenizer())


def test_generated_benchmark_instructions_are_all_accepted(prompts, rng):
    for target in (*targets.SEEN, *targets.OPEN) * 20:
        text = language.instruction(rng, target.colour, target.category)
        parsed = parse_instruction(text)
        assert (parsed.kind, parsed.model_text) == ("target", text)
        prompts.validate_for_flight(text)


@pytest.mark.parametrize(
    "text",
    split_cases("blorp the wibble flurm | blorp wibble | tell me a joke | go bananas | the orange bus is dangerous"),
)
def test_arbitrary_words_are_not_a_target(prompts, text):
    with pytest.raises(InputError, match="recognizes no target"):
        prompts.validate_for_flight(text)


@pytest.mark.parametrize("text", ["car", "traffic cone", "the tent", "examine the red car", "fly to the gazebo"])
def test_short_or_unusual_phrasing_is_a_target(prompts, text):
    prompts.validate_for_flight(text)
    assert parse_instruction(text).kind == "target"


@given(
    st.sampled_from(["avoid", "stay away from", "do not go to", "never fly to", "go to anything but", "keep clear of"]),
    st.sampled_from(["", *COLOUR_WORDS]),
    st.sampled_from([word for words in language.CATEGORY_WORDS.values() for word in words]),
    st.sampled_from(["{}", "please {}", "{}!", "drone, {} now"]),
)
def test_excluded_object_is_never_the_target(prefix, color, noun, template):
    with pytest.raises(InputError):
        parse_instruction(template.format(f"{prefix} the {color} {noun}"))


@given(st.text(max_size=40), st.sampled_from(["stop", "abort", "halt", "hold position", "do not move"]))
def test_stop_command_in_its_own_sentence_always_stops(text, command):
    assert is_stop_command(f"{command}! {text}")


@pytest.mark.parametrize("interface", ["policy", "client"])
def test_stop_gives_zero_velocity_and_a_rejection_raises(interface, frames, request):
    policy = request.getfixturevalue(interface)
    guidance = Guidance(0.0, 40.0)
    assert policy.act(frames[0], "fly forward", guidance).forward > 0.5
    assert policy.act(frames[0], "hold position", guidance) == HOVER
    policy.submit(frames[0], "stop", guidance)
    assert policy.poll(5).action == HOVER
    for text in ("stay away from the orange bus", "blorp the wibble flurm"):
        with pytest.raises(InputError, match="no target"):
            policy.act(frames[0], text, guidance)
    assert policy.act(frames[0], "fly forward", guidance).forward > 0.5


@pytest.mark.parametrize("description", ["the one on the left", "the stop", "anything but the bus", None])
def test_destination_that_names_no_target_follows_the_guidance(description):
    card = Card(checkpoint="any", camera=CAMERA, real_depth=True, open_vocabulary=True)
    text, stand_off = handover.mission(Destination(47.0, 8.0, 4.0, description), card)
    assert (parse_instruction(text).kind, stand_off is None) == ("motion", False)


def test_stop_needs_no_server():
    with Client(f"tcp://127.0.0.1:{free_port()}", timeout=0.1) as client:
        assert client.act(np.zeros((9, 16, 3), np.uint8), "stop") == HOVER


def test_fly_rejects_an_instruction_before_it_opens_any_device():
    assert "names no target" in refusal("fly", "go to anything but the orange bus", f"--airsim=127.0.0.1:{free_port()}")
