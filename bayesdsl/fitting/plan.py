"""Reads a table, and settles which columns become which features."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from bayesdsl.arrays import Array, Indices, Mask
from bayesdsl.diagnostics import BayesError, closest, counted, listed, quoted
from bayesdsl.distributions import FAMILIES
from bayesdsl.evaluator.batch import MISSING
from bayesdsl.fitting.choosing import Choice, Profile, binary_codes
from bayesdsl.fitting.estimates import out_of_reach
from bayesdsl.fitting.levels import Found, find_levels
from bayesdsl.fitting.names import Naming, name_features
from bayesdsl.fitting.sample import Sample
from bayesdsl.model.parts import BINARY_LEVELS
from bayesdsl.syntax.scanner import normal_text
from bayesdsl.tables.cells import NUMERAL, CellReader
from bayesdsl.tables.options import Progress
from bayesdsl.tables.table import BadRows, Table, all_but

FAMILY_NAMES = ("table", *FAMILIES, "kde", "mixture")
ALL_NUMBERS = "*"
"""Stands for every column that would otherwise be normal."""

_LEVELED = ("table", "bernoulli")
_MOST_STATES = 1000
_MOST_COMPONENTS = 100
_MOST_CELLS = 100_000


@dataclass(frozen=True)
class Wishes:
    columns: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    families: Mapping[str, str] = field(default_factory=dict)
    joint: Sequence[Sequence[str]] = ()


@dataclass
class Column:
    naming: Naming
    family: str
    size: int | None = None
    """A mixture's components, or a binomial's trials."""
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.naming.name


@dataclass(frozen=True)
class Plan:
    source: str
    state_header: str
    states: tuple[str, ...]
    blocks: list[list[Column]]
    left_out: dict[str, str]
    """Why, by header."""


def make_plan(
    table: Table, state: str, wishes: Wishes, bad: BadRows, progress: Progress
) -> tuple[Plan, Sample]:
    """The rows are those with a state and no fault."""
    return _Planner(table, state, bad, progress).plan(wishes)


class _Planner:
    def __init__(self, table: Table, state: str, bad: BadRows, progress: Progress) -> None:
        self.table, self.bad, self.state = table, bad, table.find(state)
        frames, places = [], []
        for chunk in table.chunks:
            bad.add(chunk.places, chunk.problems)
            whole = all_but(chunk.problems, len(chunk))
            frames.append(chunk.cells.filter(whole) if chunk.problems else chunk.cells)
            places.append(chunk.places[whole])
            if progress:
                progress(chunk.done)
        self.frame, self.places = pl.concat(frames), np.concatenate(places)
        self.cells = CellReader(table)
        self.cells.weigh_points(self.frame.get_columns())
        self.problems: dict[int, str] = {}
        self.left_out: dict[str, str] = {}
        self.states = self._read_states()

    def _read_states(self) -> Found:
        table, header = self.table, quoted(self.table.headers[self.state])
        found = find_levels(self.frame.to_series(self.state), self.cells)
        size, labelled = len(found.levels), found.codes != MISSING
        if not size:
            raise self.bad.nothing_left("fit")
        if size == 1:
            only = quoted(found.levels[0])
            raise table.error(f"the column {header} holds only {only}; a spec needs two states")
        if size > _MOST_STATES or size > max(20, labelled.sum() / 2):
            has = f"{counted(size, 'value')} in {counted(int(labelled.sum()), 'row')}"
            raise table.error(f"the column {header} has {has}, too many to be the states")
        self._note_spellings(self.state, found)
        if not labelled.all():
            table.notes.append(f"left out {counted(int((~labelled).sum()), 'row')} with no state")
            self.frame, self.places = self.frame.filter(labelled), self.places[labelled]
        return found._replace(codes=found.codes[labelled])

    def plan(self, wishes: Wishes) -> tuple[Plan, Sample]:
        table = self.table
        families = {
            name if name == ALL_NUMBERS else self._find(name): _family(text)
            for name, text in wishes.families.items()
        }
        joint = [self._find_all(names) for names in wishes.joint if list(names) != [ALL_NUMBERS]]
        named = {*(at for at in families if isinstance(at, int)), *(at for b in joint for at in b)}
        profiles, choices = self._choose(wishes, named)
        columns = {}
        for at, naming in zip(
            choices, name_features([table.headers[at] for at in choices]), strict=True
        ):
            family, size = choices[at].family or "", None
            if family == "normal":
                family, size = families.get(ALL_NUMBERS, (family, None))
            columns[at] = Column(naming, *families.get(at, (family, size)))
        if len(joint) < len(wishes.joint):
            alone = [at for at in columns if not any(at in block for block in joint)]
            joint.append([at for at in alone if columns[at].family in ("normal", "mixture")])
        blocks = self._blocks(columns, joint, families.keys())
        values = {each.name: self._encode(at, each, profiles[at]) for at, each in columns.items()}
        for block in blocks:
            if block[0].levels and math.prod(len(each.levels) for each in block) > _MOST_CELLS:
                names = listed(quoted(each.naming.header) for each in block)
                raise table.error(f"a table of {names} would pass {_MOST_CELLS:,} cells a state")
        self.bad.add(self.places, self.problems)
        good = all_but(self.problems, len(self.places))
        if not good.any():
            raise self.bad.nothing_left("fit")
        source, header = Path(table.name).name, table.headers[self.state]
        plan = Plan(source, header, self.states.levels, blocks, self.left_out)
        return plan, Sample(values, self.states.codes, self.places).take(good)

    def _find(self, name: str) -> int:
        if (at := self.table.find(name)) == self.state:
            raise self.table.error(f"{quoted(name)} holds the state, so it cannot be a feature")
        return at

    def _find_all(self, names: Iterable[str]) -> list[int]:
        """A name may be several, split by commas, unless it is itself a header."""
        split = ([name] if name in self.table.headers else name.split(",") for name in names)
        return [self._find(name) for parts in split for name in parts]

    def _choose(
        self, wishes: Wishes, named: set[int]
    ) -> tuple[dict[int, Profile], dict[int, Choice]]:
        headers, ignored = self.table.headers, self._find_all(wishes.ignore)
        named = named | set(self._find_all(wishes.columns or ()))
        if both := named.intersection(ignored):
            raise BayesError(f"{quoted(headers[min(both)])} is both asked for and ignored")
        repeats = Counter(map(normal_text, headers))
        profiles, choices = {}, {}
        for at, header in enumerate(headers):
            if (
                at == self.state
                or at in ignored
                or (wishes.columns is not None and at not in named)
            ):
                continue
            if not header.strip() or repeats[normal_text(header)] > 1:
                why = "another column has the same name" if header.strip() else "it has no name"
                self.left_out[f"{header} (column {at + 1})".strip()] = why
                continue
            profile = Profile(header, self.frame.to_series(at), self.cells)
            choice = profile.choose(self.states.codes)
            if at in named and not choice.family:
                raise self.table.error(f"the column {quoted(header)} has no values to fit")
            if choice.objection and at not in named:
                self.left_out[header] = choice.objection
            else:
                profiles[at], choices[at] = profile, choice
        return profiles, choices

    def _blocks(
        self, columns: dict[int, Column], joint: list[list[int]], chosen: Collection[object]
    ) -> list[list[Column]]:
        """In the order of their first columns. The members of a block get one family."""
        blocks = {at: [at] for at in columns}
        for block in (block for block in joint if len(block) > 1):
            for at in block:
                if blocks.pop(at, None) != [at]:
                    header = quoted(self.table.headers[at])
                    raise BayesError(f"{header} can be in only one joint block, and only once")
            blocks[block[0]] = block
            members = [columns[at] for at in block]
            wished = [columns[at] for at in block if at in chosen] or members
            lead = min(wished, key=lambda each: (each.family in _LEVELED, each.family == "normal"))
            family = "table" if lead.family in _LEVELED else lead.family
            if family not in ("table", "normal", "mixture"):
                raise BayesError(f"a joint block is normal, a mixture or a table, not {family}")
            for each in members:
                each.family, each.size = family, lead.size
        return [[columns[at] for at in block] for _, block in sorted(blocks.items())]

    def _encode(self, at: int, column: Column, profile: Profile) -> Array:
        if column.family in _LEVELED:
            return self._encode_levels(at, column, profile.found)
        x = profile.numbers
        if refusal := profile.refusal:
            self._refuse(at, refusal.rows, refusal.reason)
        for family in ("normal", column.family):
            rows, takes = out_of_reach(family, x)
            if family == "binomial" and column.size:
                rows, takes = rows | (x > column.size), f"whole numbers from 0 to {column.size}"
            self._refuse(at, rows, partial(_cannot_take, column.family, takes, x))
        return x

    def _encode_levels(self, at: int, column: Column, found: Found) -> Indices:
        if column.family == "table":
            self._note_spellings(at, found)
            column.levels = found.levels
            return found.codes
        column.levels, codes = BINARY_LEVELS, np.array([*binary_codes(found), MISSING])[found.codes]
        self._refuse(
            at,
            (codes == MISSING) & (found.codes != MISSING),
            lambda row: f"bernoulli takes 0 or 1, not {quoted(found.levels[found.codes[row]])}",
        )
        return np.asarray(codes)

    def _refuse(self, at: int, rows: Mask, reason: Callable[[int], str]) -> None:
        header = quoted(self.table.headers[at])
        for row in np.flatnonzero(rows)[: None if self.bad.keep_going else 1].tolist():
            self.problems.setdefault(row, f"column {header}: {reason(row)}")

    def _note_spellings(self, at: int, found: Found) -> None:
        notes, where = self.table.notes, f"in the column {quoted(self.table.headers[at])}"
        if found.merged:
            pairs = listed(f"{quoted(odd)} as {quoted(level)}" for odd, level in found.merged)
            notes.append(f"{where}, read {pairs}")
        if groups := found.lookalikes():
            notes.append(
                f"{where}, {listed(map(quoted, groups[0]))} look alike, but are kept apart"
            )
        words = [level for level in found.levels if not re.match(NUMERAL, level)]
        if len(words) == 1 and len(found.levels) > 2:
            notes.append(f"{where}, {quoted(words[0])} is no number, and is taken as a level")


def _cannot_take(family: str, takes: str, x: Array, row: int) -> str:
    return f"{family} is fitted to {takes}, but this is {x[row]:.15g}"


def _family(text: str) -> tuple[str, int | None]:
    """`gamma`, `mixture:3` or `binomial:10`."""
    name, _, size = text.partition(":")
    if name not in FAMILY_NAMES:
        hint = f"the families are {listed(FAMILY_NAMES, most=30)}"
        if match := closest(name, FAMILY_NAMES):
            hint = f"did you mean {quoted(match)}?"
        raise BayesError(f"unknown family {quoted(name)}; {hint}")
    if not size:
        return name, 2 if name == "mixture" else None
    most = {"mixture": _MOST_COMPONENTS, "binomial": 10**15}.get(name, 0)
    if not re.fullmatch("[0-9]{1,16}", size) or not 1 <= int(size) <= most:
        raise BayesError(
            f"{quoted(text)} is no family; a number follows only mixture, for up to "
            f"{_MOST_COMPONENTS} normals, and binomial, for its trials"
        )
    return name, int(size)
