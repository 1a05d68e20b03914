"""Listing and downloading with yt-dlp, at one pace for all workers."""
