"""The reasons for a loss, in words, where their names do not say enough."""

_LABELS = {
    "between_sentences": "Pauses, music and speech between sentences",
    "beyond_best_hours": "Not among the best-aligned hours",
    "bot_check": "The site took the download for a bot",
    "copyright": "Taken down for copyright",
    "crashed": "The worker crashed",
    "error": "Unexpected error",
    "excluded": "On an exclusion list",
    "forbidden": "The site refused the download",
    "geo_blocked": "Blocked in this country",
    "html_subtitles": "A web page in place of subtitles",
    "license": "Not under an accepted licence",
    "live": "Live stream",
    "low_score": "Alignment score too low",
    "no_format": "No format that can be downloaded",
    "no_offsets": "Official sentences cannot be located in the subtitles",
    "not_aligned": "No sentence was found in the audio",
    "not_archived": "Not in the Wayback Machine",
    "not_found": "Not found in the audio",
    "offline": "Not downloaded, because of --offline",
    "terminated": "Its account was closed",
    "text_mismatch": "The subtitles do not match the audio",
    "throttled": "The site limited the rate of downloads",
    "timeline_mismatch": "Speech is not at its official times",
    "timeout": "Took too long",
    "truncated": "The file is cut short",
    "unreadable": "Unreadable media",
    "unsupported_url": "Unsupported URL",
    "waiting": "Waiting for the next run",
}


def label(reason: str) -> str:
    return _LABELS.get(reason, reason.replace("_", " ").capitalize())
