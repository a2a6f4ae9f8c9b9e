"""Give every coded text a label for each code of its multi-label column, whichever batch introduced the code."""

from collections import defaultdict
from collections.abc import Mapping

from hyperpersona_dgl.corpus.types import TraitSchema
from hyperpersona_dgl.sync.reconciler import Reconciler
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count


def complete_label_groups(reconciler: Reconciler, schemas: Mapping[str, TraitSchema]) -> list[str]:
    """Label the texts of earlier batches "no" for each code that is new, and return notes that say so.

    `schemas` describes the incoming traits, which include every stored code of each incoming group.
    """
    traits_by_group = defaultdict(set)
    for trait, schema in schemas.items():
        if schema.label_group:
            traits_by_group[schema.label_group].add(trait)
    notes = []
    for traits in traits_by_group.values():
        new_traits: set[str] = set()
        text_count = 0
        for row in reconciler.index.rows:
            for answer in row.answers:
                missing_traits = traits - answer.labels.keys()
                if missing_traits and missing_traits != traits:
                    reconciler.set_labels(row, answer, dict.fromkeys(sorted(missing_traits), 0.0))
                    new_traits |= missing_traits
                    text_count += 1
        if text_count:
            notes.append(
                f"New codes: {format_list(sorted(new_traits))}. They count as not given in "
                f"{pluralize_count(text_count, 'text')} coded earlier; if they apply there, code those texts again."
            )
    return notes
