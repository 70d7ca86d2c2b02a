import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crossrec.data.item_index import UNKNOWN, ItemIndex

ids = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=3) | st.text("ab", min_size=1)
catalogs = st.dictionaries(st.sampled_from("xyz"), st.lists(ids, min_size=1, unique=True))


@given(catalogs, st.lists(st.tuples(st.sampled_from("wxyz"), ids)))
def test_the_index_behaves_like_a_dict(catalog, others):
    keys = [(domain, item_id) for domain, item_ids in catalog.items() for item_id in item_ids]
    index, asked = ItemIndex.of(catalog), keys + others
    found = index.find([domain for domain, _ in asked], [item_id for _, item_id in asked])
    assert found.tolist() == [keys.index(key) if key in keys else UNKNOWN for key in asked]
    assert index.ids(np.arange(len(keys))) == [item_id for _, item_id in keys]


def test_items_are_matched_between_two_indexes_by_domain_and_id():
    old, new = ItemIndex.of({"films": ["1", "3"]}), ItemIndex.of({"books": ["1"], "films": ["1", "2", "3"]})
    assert new.numbers_in(old).tolist() == [UNKNOWN, 0, UNKNOWN, 1]
