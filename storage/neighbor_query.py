"""The request for a nearest-neighbor search. It is apart from the index, because its callers must not import FAISS."""

from dataclasses import dataclass

from hyperpersona_dgl.utils.arrays import Array


@dataclass(frozen=True)
class NeighborQuery:
    """A search for the nodes nearest to one vector.

    Attributes
    ----------
    vector : ndarray of shape [width]
        The query vector, of any length.
    k : int
        The number of neighbors.
    is_diffuse : bool
        Whether the vector is the mean of many nodes. It is then about equally near to many inverted lists, and needs
        a wider search.
    excluded_doc_key : int
        The key of a document whose nodes are not returned. No document has key 0.
    excluded_node_count : int
        That document's number of nodes at the searched level.
    """

    vector: Array
    k: int
    is_diffuse: bool
    excluded_doc_key: int = 0
    excluded_node_count: int = 0
