"""A table's rows reach the subjects, and its cells the values, that were meant, or it is refused."""

import pytest

import upheld

IDS = [f"img{at:02}" for at in range(30)]


def declare(book, cells, id="image", **channel):
    book.declare(
        {
            "premises": {"p": "holds"},
            "populations": {"all": {"file": cells, "id": id}},
            "channels": {"y": channel or {"type": "binary"}},
            "claims": {"c": {"that": "sum(y) <= 0"}},
        }
    )


@pytest.mark.parametrize(
    "more",
    [
        {"picture": IDS[::-1]},
        {"file": [f"{each}.png" for each in IDS[::-1]]},
        {"index": [*range(1, 30), 0]},
        {"id": IDS, "picture": IDS[::-1]},
    ],
)
def test_rows_that_may_be_in_another_order_are_not_matched_by_place(book, more):
    declare(book, {"image": IDS})
    with pytest.raises(upheld.InputError, match=f"'{[*more][-1]}' may hold ids"):
        book.observe({"y": [1] + [0] * 29, **more}, channel="y", premises="p")


@pytest.mark.parametrize(
    "more", [{}, {"picture": IDS}, {"index": [*range(30)]}, {"score": [1 / at for at in range(2, 32)]}]
)
def test_rows_with_no_sign_of_another_order_are(book, more):
    declare(book, {"image": IDS})
    book.observe({"y": [1] + [0] * 29, **more}, channel="y", premises="p")
    book.retract(channel="y", subject=IDS[0], reason="test")
    assert book.check("c").low == 0


def test_ids_under_another_header_show_in_the_smallest_table(book):
    declare(book, {"image": ["a", "b"]})
    with pytest.raises(upheld.InputError, match="'picture' may hold ids"):
        book.observe({"picture": ["b", "a"], "y": [1, 0]}, channel="y", premises="p")


def test_rows_are_not_matched_by_part_of_an_id_or_by_place_after_growth(book):
    declare(book, {"unit": [1, 1], "cycle": [1, 2]}, ["unit", "cycle"])
    with pytest.raises(upheld.InputError, match="an id is unit and cycle"):
        book.observe({"cycle": [2, 1], "y": [1, 0]}, channel="y", premises="p")
    declare(book, {"unit": [0, 1, 1], "cycle": [1, 1, 2]}, ["unit", "cycle"])
    with pytest.raises(upheld.InputError, match="several files"):
        book.observe({"y": [1, 0, 0]}, channel="y", premises="p")


@pytest.mark.parametrize(("text", "left"), [("1\n\n \n2\n", 2), ("2\n", 3), ("image\n1\n", 3), ("bad ones\n1\n2\n", 2)])
def test_a_list_of_ids_needs_no_header(book, tmp_path, text, left):
    declare(book, {"image": [0, 1, 2, 3]})
    book.observe({"y": [1] * 4}, channel="y", premises="p")
    for content, message in (
        ("0\n1\n", "a header or an id"),
        ("image\n", "lists no subjects"),
        ("11\n2\n", "'11' is no subject"),
    ):
        (tmp_path / "ids.txt").write_text(content)
        with pytest.raises(upheld.InputError, match=message):
            book.unavailable(channel="y", from_=tmp_path / "ids.txt", reason="test")
    (tmp_path / "ids.txt").write_text(text)
    book.retract(channel="y", from_=tmp_path / "ids.txt", reason="test")
    assert book.check("c").low == left


@pytest.mark.parametrize(
    ("cells", "map", "channel", "total"),
    [
        (["true", "YES", "false"], {1: 0, 0: 1}, {}, 1),
        (["1.0", "1", "0"], {"true": 0, "no": 1}, {}, 1),
        (["99.0", "99", "1"], {99: 2, 1: 99}, {"type": "number", "range": [0, 100]}, 103),
    ],
)
def test_a_map_takes_a_value_however_it_is_spelled(book, cells, map, channel, total):
    declare(book, {"image": IDS[:3]}, **channel)
    book.observe({"y": cells}, channel="y", premises="p", map=map)
    assert book.check("c").high == total


def test_a_point_elsewhere_settles_no_comma_among_semicolons(book, tmp_path):
    declare(book, {"image": IDS[:1]}, type="number", range=[0, 2000])
    (tmp_path / "t.csv").write_text("image;version;y\nimg00;1.5;1,234\n")
    with pytest.raises(upheld.InputError, match="--decimal"):
        book.observe(tmp_path / "t.csv", channel="y", premises="p")
