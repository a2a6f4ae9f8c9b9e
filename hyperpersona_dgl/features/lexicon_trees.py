"""Read dictionaries of nested categories: YAML, as quanteda writes it, and WordStat's .cat files."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.features.lexicon_builder import Entries, Entry
from hyperpersona_dgl.features.lexicon_tables import parse_weight
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count, quote_value

logger = logging.getLogger(__name__)

_WORDSTAT_WEIGHT = re.compile(r" \((-?\d{1,9}(?:[.,]\d{1,9})?)\)$")
_WORDSTAT_RULE = re.compile(r"^@|\w[?#\[]|[?#\]]\w")  # a proximity rule, or a wildcard other than *


class _Leaf(NamedTuple):
    """A term, and the names of the categories that enclose it, from the outermost."""

    line_number: int
    path: tuple[str, ...]
    term: str
    weight: float = 1.0


def parse_yaml(text: str, source_name: str, default_category: str) -> Entries:
    """Parse nested mappings whose values are lists of terms, or the weight of each term.

    Every scalar is read as text, so that the terms "no" and "null" stay words.
    """
    import yaml

    try:
        root = yaml.compose(text, yaml.BaseLoader)
        leaves = list(_iter_yaml_leaves(root, (), set(), source_name)) if root else []
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        detail = " ".join(str(error).replace('in "<unicode string>",', "at").split())[:300]
        raise InputError(
            f"{source_name} is not valid YAML: {detail}. Put a term that starts with * in quotes."
        ) from None
    return _build_entries([leaf._replace(path=leaf.path or (default_category,)) for leaf in leaves], source_name)


def _iter_yaml_leaves(node: Any, path: tuple[str, ...], visited_ids: set[int], source_name: str) -> Iterator[_Leaf]:
    """Yield the terms below a node. A node that is visited twice is an alias, which could expand without limit."""
    line_number = node.start_mark.line + 1
    if id(node) in visited_ids:
        raise InputError(f"{source_name}, line {line_number}: an alias repeats this. Write out its terms instead.")
    visited_ids.add(id(node))
    if node.id == "scalar":
        if node.value.strip():
            yield _Leaf(line_number, path, node.value)
        return
    if node.id == "sequence":
        for child in node.value:
            yield from _iter_yaml_leaves(child, path, visited_ids, source_name)
        return
    for key, child in node.value:
        if key.id != "scalar":
            raise InputError(f"{source_name}, line {key.start_mark.line + 1}: a category's name must be text.")
        if child.id == "scalar" and child.value[-1:].isdigit() and not math.isnan(parse_weight(child.value)):
            yield _Leaf(key.start_mark.line + 1, path, key.value, parse_weight(child.value))
        else:
            yield from _iter_yaml_leaves(child, (*path, key.value), visited_ids, source_name)


def parse_wordstat(lines: Iterable[str], source_name: str) -> Entries:
    """Parse indented categories, with terms such as `FEEL_BAD* (1)`. Rules are left out, with a warning."""
    numbered_lines = [(number, line.rstrip()) for number, line in enumerate(lines, start=1) if line.strip()]
    has_weights = any(_WORDSTAT_WEIGHT.search(line) for _, line in numbered_lines)
    parents: dict[int, str] = {}  # by indentation
    leaves = []
    rules = []
    for (number, line), (_, next_line) in pairwise([*numbered_lines, (0, "")]):
        depth = _count_indentation(line)
        parents = {parent_depth: name for parent_depth, name in parents.items() if parent_depth < depth}
        weight = _WORDSTAT_WEIGHT.search(line)
        text = _WORDSTAT_WEIGHT.sub("", line).strip()
        if _count_indentation(next_line) > depth or (not weight and (has_weights or not parents)):
            parents[depth] = text
        elif not parents:
            raise InputError(f"{source_name}, line {number}: {quote_value(text)} has no category. Indent it below one.")
        elif _WORDSTAT_RULE.search(text):
            rules.append(text)
        else:
            term = text.replace("_", " ")
            leaves.append(_Leaf(number, tuple(parents.values()), term, parse_weight(weight[1]) if weight else 1.0))
    if rules:
        logger.warning(
            f"{source_name}: left out {pluralize_count(len(rules), 'term')} with a rule or a wildcard other than * "
            f"({format_list(rules)})."
        )
    return _build_entries(leaves, source_name)


def _count_indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _build_entries(leaves: list[_Leaf], source_name: str) -> Entries:
    """Name each category by its own name if that is unique, and otherwise by its path, as in `mood.good`."""
    name_counts = Counter(path[-1] for path in {leaf.path for leaf in leaves})
    entries = []
    for leaf in leaves:
        category = leaf.path[-1] if name_counts[leaf.path[-1]] == 1 else ".".join(leaf.path)
        entries.append(Entry(f"{source_name}, line {leaf.line_number}", leaf.term, category, leaf.weight))
    return Entries(entries, kind="members" if all(leaf.weight == 1 for leaf in leaves) else "weights")
