import pytest

from how2.common.errors import How2Error
from how2.tools.topics.lda import default_count, find_topics
from how2.tools.topics.vocabulary import count_words
from tests.corpora import THEMES, talks


def texts(count):
    return {talk.id: " ".join(line.text for line in talk.lines) for talk in talks(count)}


@pytest.mark.parametrize(("videos", "topics"), [(1, 1), (2, 2), (6, 5), (25, 10), (150, 22), (13_168, 22)])
def test_a_small_corpus_gets_fewer_topics_than_the_paper(videos, topics):
    assert default_count(videos) == topics


def test_planted_themes_are_found_with_their_videos():
    found = find_topics(texts(40), count=4)

    for number, words in enumerate(THEMES.values()):
        (topic,) = [topic for topic in found if set(topic.words) == set(words.split())]
        assert list(topic.videos) == [f"video{n:05}" for n in range(number, 40, 4)]
        assert min(topic.videos.values()) > 0.9


def test_spare_topics_neither_mix_themes_nor_stay_empty():
    found = find_topics(texts(40))

    assert sum(len(topic.videos) for topic in found) == 40
    for topic in found:
        assert topic.words
        assert any(set(topic.words) <= set(words.split()) for words in THEMES.values())


def test_the_same_text_gives_the_same_topics():
    assert find_topics(texts(30)) == find_topics(texts(30))


def test_a_video_without_content_words_has_no_topic():
    (topic,) = find_topics({"knots": "Tie the rope.", "chatter": "Okay, so that's it!"})

    assert (sorted(topic.words), topic.videos) == (["rope", "tie"], {"knots": 1.0})


@pytest.mark.parametrize("corpus", [{}, {"a": "And so on.", "b": "1, 2, 3"}])
def test_no_words_give_no_topics(corpus):
    assert find_topics(corpus) == []


def test_more_topics_than_videos_are_refused():
    with pytest.raises(How2Error, match="at most 3 topics"):
        find_topics(texts(3), count=4)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Onions! We’re chopping the onions, so chop an ONION; chop 2.", {"onions": 3, "chop": 3}),
        ("en", "The chef's knife doesn't cut; chefs can't.", {"chef": 2, "knife": 1, "cut": 1}),
        ("pt", "Cebolas, também cebola, para cebola.", {"cebola": 3}),
        ("pt-BR", "Cebolas, também cebola, para cebola.", {"cebola": 3}),
        ("en-US", "Okay, chop the onions; chop.", {"onions": 1, "chop": 2}),
        ("tr", "Ispanak, ıspanak. İncir, incir.", {"ıspanak": 2, "incir": 2}),
        ("fr", "L'oignon avec les oignons.", {"oignon": 2}),
        ("hi", "प्याज और प्याज।", {"प्याज": 2}),
        ("mi", "Tapahia te riki.", {"tapahia": 1, "riki": 1}),
    ],
)
def test_a_words_forms_count_as_its_most_frequent_one(language, text, expected):
    counts, words = count_words([text], language)

    assert dict(zip(words, counts.toarray()[0], strict=True)) == expected


def test_the_real_val_text_gives_recognisable_topics(shared):
    videos = {}
    for line in (shared / "data/how2-copy/data/val/text.id.en").read_text().splitlines():
        videos[line[:11]] = f"{videos.get(line[:11], '')} {line.split(maxsplit=1)[1]}"

    found = find_topics(videos)

    assert len(found) == 22
    homes = set()
    for subject in ("clay wheel", "onion garlic", "glass ice", "hair braid", "paint brush", "ball court"):
        homes |= {n for n, topic in enumerate(found) if set(subject.split()) <= set(topic.words)}
    assert len(homes) == 6
