import pytest

from how2.processing.dataset.exclusions import read_exclusions


@pytest.mark.parametrize(
    "text",
    [
        "# Tie it.\nknots_1\n\n-eggs  # too loud\n",
        "knots_1;noisy\n'-eggs;music\n",
        "Note,ID\nnoisy,knots_1\nno id,\nmusic,'-eggs\n",
        "video_id\tSentence ID\nknots\tknots_1\n-eggs\t-eggs\n",
        "note,id\nid,knots_1\nnote,id\nmusic,-eggs\n",
    ],
)
def test_a_list_or_a_table_gives_the_same_ids(tmp_path, text):
    (tmp_path / "bad.csv").write_text(text)
    assert read_exclusions(tmp_path / "bad.csv") == {"knots_1", "-eggs"}
