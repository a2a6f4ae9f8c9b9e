import numpy as np

from hyperpersona_dgl.features.constructs import Measure
from hyperpersona_dgl.features.items import ConstructItems
from hyperpersona_dgl.features.persistence import serialize_measure, serialize_topics
from hyperpersona_dgl.features.topics import TopicFit, Topics


def test_serialize_topics_uses_stored_keys():
    topics = Topics(position_weights=np.zeros((21, 4)), centroids=np.ones((2, 4)))
    definition = serialize_topics(TopicFit(topics, np.array([0.5, 1.0])), seed=3)
    assert definition.name == "topics"
    assert definition.settings == {"seed": 3, "stability": [0.5, 1.0]}
    assert {key: array.shape for key, array in definition.arrays.items()} == {"by_place": (21, 4), "centres": (2, 4)}


def test_serialize_measure_uses_stored_keys():
    definition = serialize_measure("mood", Measure(ConstructItems(["Sad", "Glad"], np.array([1, -1])), np.eye(2)))
    assert definition.settings == {"texts": ["Sad", "Glad"], "signs": [1, -1], "background_count": 0}
    assert list(definition.arrays) == ["vectors"]
