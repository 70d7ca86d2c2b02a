import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec.data.words import ItemText, Vocabulary

OTHERS = [ItemText(f"filler {n // 2}") for n in range(8)]


def cosines(texts):
    vocabulary, rows = Vocabulary.of([*texts, *OTHERS])
    dense = np.zeros((len(rows), len(vocabulary)))
    dense[np.arange(len(rows)).repeat(np.diff(rows.starts)), rows.words] = rows.weights
    return dense[1 : len(texts)] @ dense[0]


@pytest.mark.parametrize(
    "titles",
    [
        ("Café crème", "CAFE mug", "tea pot"),
        ("Война и мир", "война миров", "Анна Каренина"),
        ("紅い目覚まし時計", "青い時計", "花瓶"),
        ("นาฬิกาปลุก", "นาฬิกาแขวน", "แจกัน"),
        ("लाल किताब", "नीली किताब", "हरा कुत्ता"),
        ("ساعة حمراء", "ساعة زرقاء", "كوب شاي"),
    ],
)
def test_titles_that_share_a_word_are_alike_in_any_script(titles):
    shared, unrelated = cosines([ItemText(title) for title in titles])
    assert shared > 0.5
    assert unrelated == 0


def test_categories_and_descriptions_count_but_markup_does_not():
    texts = [
        ItemText("one", ["Garden"], "<p>Sturdy oak&nbsp;</p>"),
        ItemText("two", ["Garden"]),
        ItemText("three", [], "made of <b>oak</b>"),
        ItemText("four", [], "<p>plastic&nbsp;</p>"),
    ]
    by_category, by_description, by_markup = cosines(texts)
    assert by_category > by_description > by_markup == 0


@given(
    st.lists(
        st.builds(ItemText, st.none() | st.text(), st.lists(st.text()), st.none() | st.text(), st.none()), max_size=6
    )
)
def test_any_text_is_encoded_later_as_it_was_at_training_with_a_length_of_one_or_nothing(texts):
    vocabulary, rows = Vocabulary.of([*texts, *texts[:3], *OTHERS])
    again = vocabulary.encode(texts)
    for n in range(len(texts)):
        np.testing.assert_array_equal(again.row(n), rows.row(n))
        assert np.linalg.norm(rows.row(n)[1]) == pytest.approx(min(len(rows.row(n)[0]), 1))
