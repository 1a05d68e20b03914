"""yt-dlp extractors for the loopback site in tests/sources/site.py."""

import os

from yt_dlp.extractor.common import InfoExtractor, SearchInfoExtractor


class StandInIE(InfoExtractor):
    _VALID_URL = r"(?P<root>http://127\.0\.0\.1:\d+)/(?P<kind>watch|archive)/(?P<id>[\w-]+)"
    _RETURN_TYPE = "video"

    def _real_extract(self, url):
        info = self._download_json(url, self._match_id(url))
        if "refusal" in info:
            self.raise_no_formats(info["refusal"], expected=True)
        # As PeerTube's and Panopto's extractors do, it lists subtitles only if they are asked for.
        return info | {"subtitles": self.extract_subtitles(info)}

    def _get_subtitles(self, info):
        return info.get("subtitles")


class StandInPlaylistIE(InfoExtractor):
    _VALID_URL = r"http://127\.0\.0\.1:\d+/playlist/(?P<id>\w+)"

    def _real_extract(self, url):
        links = self._download_json(url, self._match_id(url))
        return self.playlist_result(map(self.url_result, links), self._match_id(url))


class StandInSearchIE(SearchInfoExtractor):
    _SEARCH_KEY = "ytsearch"

    def _search_results(self, query):
        return map(
            self.url_result,
            self._download_json(os.environ["STAND_IN"] + "/search", query, query={"q": query}),
        )
