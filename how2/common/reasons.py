"""Every reason for which a video or a sentence is left out or flagged, with what to do about it.

The terminal, the report and docs/reasons.md all take their words from this table.
"""

from typing import NamedTuple


class Reason(NamedTuple):
    """What a reason means, as a short phrase, and its remedy, as a sentence."""

    explanation: str
    remedy: str = ""


_LATER = "The next run tries again."
_SIGN_IN = "Run again with `--cookies FILE --retry-failed`."
_ANOTHER_COPY = "Get another copy of the file."
_UPGRADE = 'If it lasts, run `pip install -U "yt-dlp[default,deno,curl-cffi]"`.'
_LISTEN = "Listen to it in `how2 report`."

REASONS = {
    # Any stage.
    "error": Reason("A fault in how2, not in the video", f"Please report it, with its log. {_LATER}"),
    "crashed": Reason("The worker crashed", f"{_LATER} A lower `-j` leaves each worker more memory."),
    "out_of_memory": Reason("The worker ran out of memory", "Run again with a lower `-j`."),
    "timeout": Reason("Took too long", "Raise the `timeout` setting."),
    # Downloads.
    "offline": Reason("Not downloaded, because of --offline", "Run again with `--online`."),
    "unreachable": Reason("The site cannot be reached", "Check the network and any proxy."),
    "private_address": Reason(
        "A recipe's URL leads to a private address",
        "If you trust the recipe, run with `--allow-private-urls`.",
    ),
    "throttled": Reason("The site limited the rate of downloads", "Run again later, or raise `--pace`."),
    "bot_check": Reason("The site took the download for a bot", "Run again later, or with `--cookies FILE`."),
    "forbidden": Reason("The site refused the download", _UPGRADE),
    "no_format": Reason("No format that can be downloaded", _UPGRADE),
    "server_error": Reason("The site failed or broke the connection", _LATER),
    "download_failed": Reason("The download failed", f"{_LATER} `how2 -v` shows what yt-dlp says."),
    "subtitles_withheld": Reason("The site may have held back the subtitles", f"{_LATER} {_UPGRADE}"),
    "list_cut_short": Reason("The rest of a playlist could not be listed", _LATER),
    "live": Reason("Premiere or live stream", "Run again when it has ended."),
    "drm": Reason("Copy-protected"),
    "private": Reason("Private video", _SIGN_IN),
    "age_restricted": Reason("Age-restricted", _SIGN_IN),
    "members_only": Reason("For members only", _SIGN_IN),
    "geo_blocked": Reason("Blocked in this country"),
    "terminated": Reason("Its account was closed"),
    "copyright": Reason("Taken down for copyright"),
    "removed": Reason("Removed from the site"),
    "unavailable": Reason("No longer on the site"),
    "not_archived": Reason("Not in the Wayback Machine"),
    "unsupported_url": Reason("Unsupported URL", "Give the URL of a video, a playlist or a channel."),
    "license": Reason("Not under an accepted licence", "Add its licence with `--license`."),
    # Files.
    "missing_file": Reason("The file does not exist", "Correct the list that names it."),
    "unreadable": Reason("Unreadable media", _ANOTHER_COPY),
    "truncated": Reason("The file is cut short", _ANOTHER_COPY),
    "no_audio": Reason("No sound track", "Get a copy that has sound."),
    "no_picture": Reason("No frame can be decoded", _ANOTHER_COPY),
    "too_long": Reason("Longer than 24 hours", "Split the file."),
    "unreadable_details": Reason("Unreadable description or info file", "Mend or delete that file."),
    # Text.
    "no_subtitles": Reason(
        "No subtitles",
        "Put subtitles or a transcript beside the video, under its name, or run with `--transcribe`.",
    ),
    "empty_subtitles": Reason("No spoken words in the subtitles", "Get other subtitles."),
    "html_subtitles": Reason("A web page in place of subtitles", "Download the subtitles again."),
    "unreadable_subtitles": Reason("Unreadable subtitles", "Mend the file, or save it as WebVTT or SubRip."),
    "subtitles_too_large": Reason("Subtitles over 20 MB", "Split the video and its subtitles."),
    "not_a_transcript": Reason("The text file is not a transcript", "Rename it, or replace it with one."),
    "wrong_language": Reason("In another language", "Use another work folder, with its `--language`."),
    "mixed_languages": Reason(
        "Some speech is in another language, and was not transcribed",
        "For that speech, use another work folder, with its `--language`.",
    ),
    "no_speech": Reason(
        "No speech to transcribe", "If there is some, give the video subtitles or a transcript."
    ),
    "unusable_translation": Reason("A translation's track cannot be used", "Mend or remove that file."),
    "unconfirmed_translation": Reason(
        "A translation's track gives no safe pair without the model",
        "Pair with the model, if it knows both languages, or use `how2 translate`.",
    ),
    "correction_not_found": Reason("A correction fits no sentence", "Mend or delete its row in the table."),
    # How2 and other recipes.
    "no_media": Reason("No copy has the video", "Name a folder that has it with `--from`."),
    "sentences_cut_out": Reason(
        "Some sentences are cut, muted or replaced in the copy", "Name a whole copy with `--from`."
    ),
    "no_text": Reason(
        "The text is lacking",
        "Name a copy that has it with `--from`. `--transcribe` adds machine text.",
    ),
    "no_translation": Reason(
        "Some of a recipe's translations are lacking", "Name a copy that has their subtitles with `--from`."
    ),
    "no_offsets": Reason(
        "Official sentences cannot be located in the subtitles",
        "Run with `--online`, or name the release with `--from`.",
    ),
    "subtitles_changed": Reason("The subtitles have changed since 2018", "Name an older copy with `--from`."),
    "damaged_copy": Reason("A copy's features are damaged", "Name another copy with `--from`."),
    "timeline_mismatch": Reason(
        "Speech is not at the times of How2 or the recipe",
        "For How2, `--shift-times` fits them to a trimmed or padded video.",
    ),
    # Alignment.
    "not_aligned": Reason("No sentence was found in the audio", "Check that the text is this video's."),
    "too_much_text": Reason("More text than can be spoken", "Check that the text is this video's."),
    "low_score": Reason("Alignment score too low", f"{_LISTEN} `--min-score` sets the threshold."),
    "doubtful_text": Reason(
        "Machine text that is likely wrong",
        "Try a larger `--asr-model`. `--min-confidence` and `--min-machine-score` set the thresholds.",
    ),
    "unheard_words": Reason("Written words that are not heard", "`--max-unheard` sets the limit."),
    "untranscribed_speech": Reason("Speech that has no text", "`--max-untranscribed` sets the limit."),
    "long_pause": Reason("A long pause", "`--max-pause` sets the limit."),
    "clip_too_short": Reason("Too short", "`--min-duration` sets the limit."),
    "clip_too_long": Reason("Too long", "Raise `--max-duration`, or split sentences with `--max-seconds`."),
    "incomplete": Reason("The text hides a spoken word", "Correct it, or run with `--keep-incomplete`."),
    "filtered_out": Reason("No sentence passes the filters", "Loosen the filters of `how2 align`."),
    "not_found": Reason("Not found in the audio", _LISTEN),
    "no_words": Reason("Nothing that can be read out"),
    # Clips and features.
    "media_too_short": Reason("Sentences start after the end of the media", _ANOTHER_COPY),
    "low_sample_rate": Reason(
        "The source has a lower sample rate than was asked for",
        "Its clips keep that rate. For one rate throughout, lower `--sample-rate` or exclude the video.",
    ),
    "too_long_for_wav": Reason(
        "Too long for a WAV file at this rate", "Lower `--sample-rate`, or split the file."
    ),
    "damaged_clip": Reason("A clip is missing or damaged", "Run `how2 cut`."),
    "too_short": Reason("Clips shorter than one 25 ms frame"),
    "no_voice": Reason("No voice is heard", "Its sentences keep the speakers that the text gives."),
    # The dataset.
    "excluded": Reason("On an exclusion list", "Take it off the list, or `--forget` the list."),
    "fails_keep": Reason(
        "Does not meet the condition of --keep or the config",
        "Change it, or give `--forget keep` or `--forget require`.",
    ),
    "beyond_best_hours": Reason("Not among the best-aligned hours", "Raise `--best-hours`."),
    "no_kept_sentences": Reason("No kept sentences"),
    "between_sentences": Reason("Pauses, music and speech between sentences"),
    "waiting": Reason("Waiting for the next run", "Run `how2 run`."),
}


def describe(reason: str) -> Reason:
    """Return a reason's explanation and remedy. One that a user's own stage gave explains itself."""
    return REASONS.get(reason) or Reason(reason.replace("_", " ").capitalize())
