"""How a command's typed parameters become click's options."""

from typing import Literal

import pytest
from click.testing import CliRunner

from rvhd.cli import COMMANDS, main
from rvhd.cli.options import Group, argument, command, group, option
from rvhd.cli.options.declaring import Varied


class Paint(Group):
    colour: Literal["red", "blue"] = option("--colour", default="red")
    coats: int | None = option("--coats")
    gloss: bool = option("--gloss")
    mixes: tuple[float, ...] = option("--mix")


def parsed(declared, annotation, words):
    seen = []

    @command()
    def paint(walls: tuple[str, ...] = argument(), chosen: annotation = declared):
        seen.extend((walls, chosen))

    result = CliRunner().invoke(paint, words.split(), catch_exceptions=False)
    return seen or result.stderr


def test_a_parameters_type_decides_how_it_is_read():
    walls, paint = parsed(group(), Paint, "a b --colour BLUE --coats 2 --gloss --mix 1 --mix .5")
    assert walls == ("a", "b")
    assert vars(paint) == {"colour": "blue", "coats": 2, "gloss": True, "mixes": (1.0, 0.5)}
    assert "'green' is not one of" in parsed(group(), Paint, "--colour green")


def test_options_that_are_left_out_have_their_defaults():
    defaults = {"colour": "red", "coats": None, "gloss": False, "mixes": ()}
    assert vars(parsed(group(), Paint, "")[1]) == defaults
    assert vars(parsed(group(without=list(defaults)), Paint, "")[1]) == defaults
    assert "No such option" in parsed(group(only=["coats"]), Paint, "--gloss")


def test_a_varied_group_takes_repeats_and_lists():
    declared = group(once=["gloss", "mixes"])
    paints = parsed(declared, Varied[Paint], "--coats 1 --coats 2,03 --gloss")[1]
    assert paints.given == {"colour": [("red", "red")], "coats": [("1", 1), ("2", 2), ("03", 3)]}
    assert paints.has_list and paints.one({"coats": 2}).coats == 2 and paints.one({}).gloss
    assert not parsed(declared, Varied[Paint], "--coats 1 --coats 2")[1].has_list
    assert "'x' is not a valid integer" in parsed(declared, Varied[Paint], "--coats 1,x")


@pytest.mark.parametrize("name", COMMANDS)
def test_no_two_groups_of_a_command_share_a_name(name):
    names = [param.name for param in main.get_command(None, name).params]
    assert len(set(names)) == len(names)
