"""Download what is left of a recipe's video: from its site, or else from the Wayback Machine."""

from dataclasses import replace

from how2.common.errors import Flag, Unusable
from how2.processing.sources.online.download import ARCHIVE, Download, Request
from how2.processing.sources.online.refusals import OFFLINE, Refused


def download_lacking(download: Download, request: Request, archive_url: str | None) -> Flag | None:
    """Download what the request asks for, and return a flag if that fails."""
    try:
        download.complete(request)
        return None
    except Unusable as error:
        return Flag(error.reason, error.detail, error.retryable)
    except Refused as refused:
        first = refused.refusal
    if first == OFFLINE:
        return None
    flag = Flag(first.reason, first.detail, not first.is_final)
    if not (first.may_be_gone and request.media and archive_url) or download.media():
        return flag
    try:
        download.complete(replace(request, url=archive_url, subtitles=False, origin=ARCHIVE, essential=False))
        # The archive has no subtitles, which the site may yet give.
        return flag if request.subtitles and flag.retryable and not download.subtitles() else None
    except Unusable as error:
        return Flag(flag.reason, f"{flag.detail} From the Wayback Machine: {error.detail}", flag.retryable)
    except Refused as refused:
        second = refused.refusal
    if second == OFFLINE:
        return flag
    if second.is_final:
        return Flag(flag.reason, f"{flag.detail} The Wayback Machine has no copy.", flag.retryable)
    return Flag(second.reason, f"{flag.detail} From the Wayback Machine: {second.detail}", retryable=True)
