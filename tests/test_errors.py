import pilus


def test_a_message_that_quotes_a_huge_word_keeps_its_place_and_cure():
    message = str(pilus.InputError(f"a.bed, line 3: {'x' * 200_000} is unknown; rename it"))
    assert len(message) < 1500
    assert message.startswith("a.bed, line 3: x")
    assert message.endswith("x is unknown; rename it")
