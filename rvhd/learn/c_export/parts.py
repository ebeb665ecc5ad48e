"""Which files of sources/ a model needs, in their order, and the constants that each takes.

A kind of model defines `set_feature`, which takes one scaled feature, and `classify`. The scaling
and the entry points come after those, and are the same for every kind.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rvhd.learn.c_export.literals import braced, double, record, size, table
from rvhd.learn.case_folding import foldings
from rvhd.learn.data.dataset import Array
from rvhd.learn.integer_scaling import Line, integer_scaling
from rvhd.learn.model import Model
from rvhd.learn.neural import arithmetic
from rvhd.learn.neural.model import Network
from rvhd.learn.onlinehd.model import OnlineHDModel
from rvhd.learn.onlinehd.reference import (
    SINE,
    Encoder,
    GaussianEncoder,
    OnlineHDReference,
    random_words,
)
from rvhd.learn.onlinehd.settings import LOW_BITS
from rvhd.learn.scaling import Rounding
from rvhd.learn.sequences.model import SequenceClassifier, TextClassifier, WindowClassifier
from rvhd.learn.sequences.reference import AMPLITUDE, SequenceReference, WindowSigns

#: The width of the sums of n-grams, which only a text can fill.
_SATURATING_BITS = 16
_WORD_BITS = 32


class Part(NamedTuple):
    file: str
    constants: dict[str, object]


class Plan(NamedTuple):
    #: What the header declares.
    functions: list[Part]
    source: list[Part]
    #: None for a model that takes no numbers.
    rounding: Rounding | None


def part(file: str, **constants: object) -> Part:
    return Part(file, constants)


def plan(model: Model) -> Plan:
    return PLANS[model.settings.KIND](model, model.classifier)


def _network(model: Model, network: Network) -> Plan:
    *hidden, output = network.parameters
    source = [part("network.c", columns=size(len(model.fill)))]
    for layer in hidden:
        sums = np.arange(-128, 128)
        is_relu = network.settings.activation == "relu"
        source.append(
            part(
                "hidden_layer.c",
                neurons=size(len(layer.biases)),
                hidden_shift=network.architecture.hidden_shift,
                hidden_weights=table(layer.weights),
                hidden_biases=table(layer.biases),
                activation=table(sums.clip(0) if is_relu else arithmetic.sigmoid(sums)),
            )
        )
    source.append(
        part(
            "output_layer.c",
            last_inputs=size(output.weights.shape[1]),
            output_weights=table(output.weights),
            output_biases=table(output.biases),
        )
    )
    return _for_rows(model, source, network.rounding)


def _onlinehd(model: Model, classifier: OnlineHDModel) -> Plan:
    reference, scaling = classifier.reference(), classifier.scaling
    encoder = reference.encoder
    shape = {"columns": size(len(model.fill)), "width": size(scaling.row_width)}
    if isinstance(encoder, GaussianEncoder):
        projection = part(
            "gaussian.c",
            **shape,
            seed=size(classifier.settings.encoder_seed),
            bases_seed=size(encoder.bases_seed),
            normal=table(encoder.normal.astype(np.int8)),
        )
    else:
        assert isinstance(encoder, Encoder)
        projection = part(
            "hadamard.c",
            **shape,
            repeats=size(scaling.repeats),
            block=size(encoder.block),
            signs=table(np.packbits(encoder.signs < 0, axis=1, bitorder="little")),
        )
    source = _around_encoder(classifier, reference, SINE, projection)
    return _for_rows(model, source, scaling.angle_rounding)


def _windows(model: Model, classifier: WindowClassifier) -> Plan:
    reference, channels, rows = classifier.reference(), len(model.fill), classifier.window.length
    assert isinstance(reference.signs, WindowSigns)
    records = part(
        "records.c",
        columns=size(channels),
        keys=table(_words(reference.signs.keys)),
        level_vectors=table(_words(reference.signs.levels)),
        vote_bits=channels.bit_length(),
    )
    offsets = np.resize(reference.signs.offsets, _WORD_BITS)
    source = _around_ngrams(classifier, reference, offsets, rows.bit_length() + 2, records)
    source += [*_scaling(model, classifier.rounding), part("predict_window.c", rows=size(rows))]
    functions = [
        part("window.h", rows=rows, columns=channels),
        part("numbers.h", features=rows * channels),
    ]
    return Plan(functions, source, classifier.rounding)


def _text(model: Model, classifier: TextClassifier) -> Plan:
    seed, words = classifier.settings.encoder_seed, -(-classifier.settings.dim // _WORD_BITS)
    states = np.append(np.uint32(seed), random_words(seed, 255 * words))
    entry = part(
        "predict_text.c",
        item_seeds=table(states[::words]),
        foldings=braced(record(*folding) for folding in foldings()),
    )
    offsets = np.zeros(_WORD_BITS, int)
    source = _around_ngrams(classifier, classifier.reference(), offsets, _SATURATING_BITS)
    return Plan([part("text.h")], [*source, entry], None)


def _around_ngrams(
    classifier: SequenceClassifier,
    reference: SequenceReference,
    offsets: Array,
    sum_bits: int,
    *steps: Part,
) -> list[Part]:
    """The sums start from `offsets`, which repeat with every word."""
    ngrams = part(
        "ngrams.c",
        n=classifier.settings.ngram,
        sum_bits=sum_bits,
        offsets=table(np.tile(offsets, 2)),
        offset_slices=table(_words(offsets >> np.arange(sum_bits)[:, None] & 1)[:, 0]),
    )
    signs = np.repeat([AMPLITUDE, -AMPLITUDE], len(SINE) // 2)
    return _around_encoder(classifier, reference, signs, ngrams, *steps)


def _around_encoder(
    classifier: OnlineHDModel, reference: OnlineHDReference, wave: Array, *encoder: Part
) -> list[Part]:
    settings = classifier.settings
    source = [part("onlinehd.c", dim=size(settings.dim), wave=table(wave)), *encoder]
    source += [part("query.c"), _class_vectors(reference.class_vectors, settings.bits)]
    if settings.bits == 1:
        source.append(part("score_by_agreement.c"))
    else:
        lengths = braced(map(record, map(size, reference.reciprocals), reference.shifts))
        source.append(
            part("score_by_cosine.c", fraction_bits=reference.fraction_bits, lengths=lengths)
        )
    if settings.races:
        gaps = table(np.array(reference.gaps))
        return [*source, part("race.c", part=size(reference.part), gaps=gaps)]
    return [*source, part("contest.c")]


def _class_vectors(vectors: Array, bits: int) -> Part:
    if bits <= 2:
        signs = np.sign(vectors)
        planes = [signs] if bits == 1 else [signs, vectors - 2 * signs]
        words = _words(np.stack(planes, axis=1) < 0)
        return part("vectors_of_bits.c", planes=len(planes), vectors=table(words))
    if bits == 4:
        nibbles = _padded(vectors, 2).astype(np.uint8) & 15
        return part("vectors_of_nibbles.c", vectors=table(nibbles[:, ::2] | nibbles[:, 1::2] << 4))
    if bits == 8:
        return part("vectors_of_bytes.c", vectors=table(vectors))
    radix = 1 << LOW_BITS
    if bits == 16:
        planes = [vectors]
    else:
        high = np.minimum(vectors // radix, np.iinfo(np.int16).max)
        planes = [high, vectors - radix * high]
    halves = table(np.stack(planes, axis=1))
    return part("vectors_of_halves.c", planes=len(planes), radix=radix, vectors=halves)


def _words(bits: Array) -> Array:
    """The last axis packed into words, lowest bit first."""
    return np.packbits(_padded(bits, _WORD_BITS), axis=-1, bitorder="little").view("<u4")


def _padded(values: Array, multiple: int) -> Array:
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % multiple)])


def _for_rows(model: Model, source: list[Part], rounding: Rounding) -> Plan:
    functions = [part("numbers.h", features=len(model.fill))]
    return Plan(functions, [*source, *_scaling(model, rounding), part("predict_row.c")], rounding)


def _scaling(model: Model, rounding: Rounding) -> Iterator[Part]:
    scaling = model.classifier.scaling
    columns = np.stack([scaling.low, scaling.high, scaling.centre, scaling.weight, model.fill], 1)
    in_integers = integer_scaling(scaling, model.fill, rounding)
    yield part(
        "scale_doubles.c",
        is_needed=int(in_integers is None),
        gain=double(rounding.gain),
        rounds_down=int(rounding.is_downward),
        least=double(rounding.least),
        most=double(rounding.most),
        ranges=braced(record(*map(double, column)) for column in columns.tolist()),
    )
    if in_integers is None:
        yield part("scale_floats_as_doubles.c")
        return
    corrections = in_integers.corrections
    yield part(
        "scale_floats.c",
        point=in_integers.point,
        lines=braced(map(_line, in_integers.lines)),
        correction_count=len(corrections),
        corrections=braced(record(*where, result % 2**16) for *where, result in corrections),
    )


def _line(line: Line) -> str:
    wide = (f"{value % 2**64:#018x}" for value in (line.slope, line.offset))
    results = (result % 2**16 for result in (line.below, line.above, line.missing))
    return record(line.low, line.high, *wide, *results, line.exponent)


#: By the `KIND` of a model's settings.
PLANS: dict[str, Callable[[Model, Any], Plan]] = {
    "onlinehd": _onlinehd,
    "network": _network,
    "windows": _windows,
    "text": _text,
}
