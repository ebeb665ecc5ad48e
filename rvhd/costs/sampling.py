"""When toggles are counted, and how each site's activity is estimated from those samples."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from operator import sub
from typing import Literal, NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa import LANE_WIDTHS
from rvhd.system.tally import Site, Tally, column_sums
from rvhd.system.toggles import FIRST_STREAM, PER_WIDTH, Activity

#: Count toggles in windows, everywhere, or not at all.
EnergyLevel = Literal["sampled", "data", "counts"]
#: For each site, weighted sums in the order of an activity.
Samples = dict[Site, Activity]

NEVER = 1 << 62
#: Instructions before a window that are followed but not counted, to give the first a predecessor.
_WARM_UP = 16


class Sampling(NamedTuple):
    """After the first `whole` instructions, a window now and then."""

    whole: int = 1 << 15
    window: int = 256
    #: Windows lie apart by the instructions so far over `density`, but on average at most `gap`.
    density: int = 32
    gap: int = 1 << 24
    #: About how many 64-byte pieces of a longer vector are looked at.
    chunks: int = 8

    def stretches(self) -> Iterator[tuple[int, int | None]]:
        """Where each ends, and its weight: None if it is skipped."""
        done = self.whole
        yield done, 1
        for number in count() if self.window else ():
            weight = max(min(done // self.density, self.gap) // self.window, 2)
            # A window falls anywhere in the stretch that it stands for, lest it follow a loop.
            room = (weight - 1) * self.window - _WARM_UP
            start = done + (number * 0x9E3779B9 % (1 << 32) * room >> 32)
            yield start, None
            yield start + _WARM_UP, 0
            yield start + _WARM_UP + self.window, weight
            done += weight * self.window
        yield NEVER, None


SAMPLINGS = {
    "sampled": Sampling(),
    "data": Sampling(whole=NEVER, chunks=NEVER),
    "counts": Sampling(whole=0, window=0),
}


def sampling_of(energy: EnergyLevel | Sampling) -> Sampling:
    if isinstance(energy, Sampling):
        return energy
    if energy not in SAMPLINGS:
        raise RvhdError(f"energy must be one of {', '.join(SAMPLINGS)}, not {energy!r}")
    return SAMPLINGS[energy]


def estimate(tally: Tally, samples: Mapping[Site, Activity]) -> None:
    """Give each site the activity that its samples' mean implies for its exact counts.

    A site that no window met takes the mean of the same instruction elsewhere, if there is one.
    """
    unmet = {site[1] for site in tally if site not in samples}
    alike = defaultdict(list)
    for (_, instruction), sums in samples.items():
        if instruction in unmet:
            alike[instruction].append(sums)
    usual = {instruction: column_sums(rows) for instruction, rows in alike.items()}
    for site, events in tally.items():
        sums = events.activity = samples.get(site) or usual.get(site[1], ())
        if not sums or (sums[0] == events.count and len(sums) <= FIRST_STREAM):
            continue
        scale = events.count / sums[0]
        activity = [events.count, *map(scale.__mul__, sums[1:FIRST_STREAM])]
        if len(sums) > FIRST_STREAM and site[1] and (stream := site[1].effects.stream):
            for index, lanes in enumerate(LANE_WIDTHS):
                seen, *part = sums[FIRST_STREAM + index * PER_WIDTH :][:PER_WIDTH]
                beats = events.lines(stream.widest, lanes) if seen else 0
                activity += [beats, *[total * beats / (seen or 1) for total in part]]
        events.activity = tuple(activity)


def pooled(parts: Iterable[Samples]) -> Samples:
    rows = defaultdict(list)
    for samples in parts:
        for site, sums in samples.items():
            rows[site].append(sums)
    return {site: column_sums(sums) for site, sums in rows.items()}


def samples_between(earlier: Samples, later: Samples) -> Samples:
    """A site that has no sample in between keeps all that it has."""
    return {
        site: tuple(map(sub, sums, earlier[site])) if earlier.get(site, sums)[0] < sums[0] else sums
        for site, sums in later.items()
    }
