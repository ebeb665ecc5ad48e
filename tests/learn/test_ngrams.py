import numpy as np
import pytest

from rvhd.errors import RvhdError
from rvhd.learn import Hardware
from rvhd.learn.guest import kernel_path
from rvhd.learn.ngrams import classify_texts
from rvhd.simulator import Machine, load_program


def test_the_example_names_its_languages(capfd):
    machine = Machine(load_program(kernel_path("ngrams.s")))
    assert machine.run(10_000_000).exit_code == 0
    found = [line.partition(":")[0] for line in capfd.readouterr().out.splitlines()]
    assert found == ["English", "German", "Spanish", "Spanish", "English", "German"]
    assert {"hv.permute.p", "hv.bind.p", "hv.bundle.p"} <= set(machine.report().by_instruction)


def walk(step, length, random):
    """Each letter is as frequent for any step, so only their order tells the texts apart."""
    return "".join(chr(97 + k) for k in np.cumsum(random.choice([step, 3], length)) % 7)


@pytest.mark.parametrize(("dim", "n", "scalar"), [(2048, 3, False), (1056, 4, True)])
def test_order_tells_texts_apart(dim, n, scalar):
    random = np.random.default_rng(0)
    known = {"up": walk(1, 400, random), "down": walk(-1, 400, random)}
    texts = [walk(step, 60, random) for step in (1, -1, -1, 1)]
    result = classify_texts(known, texts, dim=dim, n=n, hardware=Hardware(scalar=scalar))
    assert result.matches_numpy
    assert result.predictions == result.float_predictions == ["up", "down", "down", "up"]


@pytest.mark.parametrize("scalar", [False, True])
def test_saturating_counters_match_numpy(scalar):
    known = {"a": "a" * 40_000 + "b" * 32_769, "b": "b"}
    result = classify_texts(known, ["B"], dim=32, n=1, hardware=Hardware(scalar=scalar))
    assert result.matches_numpy
    np.testing.assert_array_equal(result.profiles[0], result.profiles[1])


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize("back", [32_700, 32_767, 32_768, 32_769, 32_800])
def test_counters_that_saturate_and_return_to_about_zero_match_numpy(back, n):
    noise = walk(1, 3000, np.random.default_rng(back))
    known = {"a": "a" * 33_000 + noise + "b" * back, "b": noise + "b" * 40_000 + "a" * back}
    assert classify_texts(known, ["abba"], dim=96, n=n).matches_numpy


def test_a_text_without_an_ngram_is_refused():
    with pytest.raises(RvhdError, match="the text 'ab' is shorter than one 3-gram"):
        classify_texts({"a": "aaaa", "b": "bbbb"}, ["ab"])
